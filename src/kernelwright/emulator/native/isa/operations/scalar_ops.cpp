#include "isa/common/scalar_ops.h"

#include <functional>

namespace emulator {
namespace {

constexpr u8 kLogic = ScalarOp::bitwise | ScalarOp::tests_result;
constexpr u8 kSelect = ScalarOp::bitwise | ScalarOp::reads_scc;
constexpr u8 kTests = ScalarOp::tests_result;
constexpr u8 kMoves = ScalarOp::moves_bits;
constexpr u8 kShifts = kMoves | kTests;
constexpr u8 kFlags = ScalarOp::writes_scc;
constexpr u8 kCarries = ScalarOp::reads_scc | ScalarOp::writes_scc;

u64 with_carry(u64 sum, bool& scc) {
  scc = sum >> 32;
  return sum;
}

u64 with_overflow(i64 sum, bool& scc) {
  scc = sum != i32(sum);
  return sum;
}

template <typename T, template <typename> class Relation>
u64 compare(u64 a, u64 b, bool& scc) {
  return scc = Relation<T>{}(a, b);
}

template <typename T, template <typename> class Relation>
u64 first_if(u64 a, u64 b, bool& scc) {
  return compare<T, Relation>(a, b, scc) ? a : b;
}

template <int shift>
u64 shift_and_add(u64 a, u64 b, bool& scc) {
  return with_carry((a << shift) + b, scc);
}

template <typename T>
u64 extract(u64 a, u64 b, bool&) {
  return bit_field<T>(a, b & 63, b >> 16 & 127);
}

template <int bits, bool wanted>
u64 test_bit(u64 a, u64 b, bool& scc) {
  return scc = (a >> b % bits & 1) == wanted;
}

u32 magnitude(u32 value) { return i32(value) < 0 ? -value : value; }

// A name without a width stands for both its _b32 and its _b64.
constexpr ScalarOp kScalarOps[] = {
    {"s_mov", [](u64 a, u64, bool&) { return a; }, ScalarOp::bitwise},
    {"s_cselect", [](u64 a, u64 b, bool& scc) { return scc ? a : b; }, kSelect},
    {"s_cmov", [](u64 old, u64 a, bool& scc) { return scc ? a : old; }, kSelect},
    {"s_not", [](u64 a, u64, bool&) { return ~a; }, kLogic},
    {"s_and", [](u64 a, u64 b, bool&) { return a & b; }, kLogic},
    {"s_or", [](u64 a, u64 b, bool&) { return a | b; }, kLogic},
    {"s_xor", [](u64 a, u64 b, bool&) { return a ^ b; }, kLogic},
    {"s_andn1", [](u64 a, u64 b, bool&) { return ~a & b; }, kLogic},
    {"s_andn2", [](u64 a, u64 b, bool&) { return a & ~b; }, kLogic},
    {"s_orn1", [](u64 a, u64 b, bool&) { return ~a | b; }, kLogic},
    {"s_orn2", [](u64 a, u64 b, bool&) { return a | ~b; }, kLogic},
    {"s_nand", [](u64 a, u64 b, bool&) { return ~(a & b); }, kLogic},
    {"s_nor", [](u64 a, u64 b, bool&) { return ~(a | b); }, kLogic},
    {"s_xnor", [](u64 a, u64 b, bool&) { return ~(a ^ b); }, kLogic},

    {"s_add_u32", [](u64 a, u64 b, bool& scc) { return with_carry(a + b, scc); }, kFlags},
    {"s_sub_u32", [](u64 a, u64 b, bool& scc) { return with_carry(a - b, scc); }, kFlags},
    {"s_addc_u32", [](u64 a, u64 b, bool& scc) { return with_carry(a + b + scc, scc); }, kCarries},
    {"s_subb_u32", [](u64 a, u64 b, bool& scc) { return with_carry(a - b - scc, scc); }, kCarries},
    {"s_add_i32", [](u64 a, u64 b, bool& c) { return with_overflow(i64{i32(a)} + i32(b), c); },
     kFlags},
    {"s_sub_i32", [](u64 a, u64 b, bool& c) { return with_overflow(i64{i32(a)} - i32(b), c); },
     kFlags},
    {"s_lshl1_add_u32", shift_and_add<1>, kFlags},
    {"s_lshl2_add_u32", shift_and_add<2>, kFlags},
    {"s_lshl3_add_u32", shift_and_add<3>, kFlags},
    {"s_lshl4_add_u32", shift_and_add<4>, kFlags},
    {"s_mul_i32", [](u64 a, u64 b, bool&) { return a * b; }},
    {"s_mul_hi_u32", [](u64 a, u64 b, bool&) { return a * b >> 32; }},
    {"s_mul_hi_i32", [](u64 a, u64 b, bool&) -> u64 { return i64{i32(a)} * i32(b) >> 32; }},
    {"s_abs_i32", [](u64 a, u64, bool&) -> u64 { return magnitude(a); }, kTests},
    {"s_absdiff_i32", [](u64 a, u64 b, bool&) -> u64 { return magnitude(a - b); }, kTests},
    {"s_min_i32", first_if<i32, std::less>, kFlags},
    {"s_min_u32", first_if<u32, std::less>, kFlags},
    {"s_max_i32", first_if<i32, std::greater_equal>, kFlags},
    {"s_max_u32", first_if<u32, std::greater_equal>, kFlags},

    {"s_lshl_b32", [](u64 a, u64 b, bool&) { return a << b % 32; }, kShifts},
    {"s_lshl_b64", [](u64 a, u64 b, bool&) { return a << b % 64; }, kShifts},
    {"s_lshr_b32", [](u64 a, u64 b, bool&) { return a >> b % 32; }, kShifts},
    {"s_lshr_b64", [](u64 a, u64 b, bool&) { return a >> b % 64; }, kShifts},
    {"s_ashr_i32", [](u64 a, u64 b, bool&) -> u64 { return i32(a) >> b % 32; }, kShifts},
    {"s_ashr_i64", [](u64 a, u64 b, bool&) -> u64 { return i64(a) >> b % 64; }, kShifts},
    {"s_bfe_u32", extract<u32>, kShifts},
    {"s_bfe_i32", extract<i32>, kShifts},
    {"s_bfe_u64", extract<u64>, kShifts},
    {"s_bfe_i64", extract<i64>, kShifts},
    {"s_bfm_b32", [](u64 a, u64 b, bool&) { return ((u64{1} << a % 32) - 1) << b % 32; }},
    {"s_bfm_b64", [](u64 a, u64 b, bool&) { return ((u64{1} << a % 64) - 1) << b % 64; }},
    {"s_bitset0_b32", [](u64 old, u64 bit, bool&) { return old & ~(u64{1} << bit % 32); }, kMoves},
    {"s_bitset0_b64", [](u64 old, u64 bit, bool&) { return old & ~(u64{1} << bit % 64); }, kMoves},
    {"s_bitset1_b32", [](u64 old, u64 bit, bool&) { return old | u64{1} << bit % 32; }, kMoves},
    {"s_bitset1_b64", [](u64 old, u64 bit, bool&) { return old | u64{1} << bit % 64; }, kMoves},
    {"s_brev_b32", [](u64 a, u64, bool&) -> u64 { return reverse_bits(a); }, kMoves},
    {"s_brev_b64",
     [](u64 a, u64, bool&) { return u64{reverse_bits(a)} << 32 | reverse_bits(a >> 32); }, kMoves},
    {"s_bcnt1_i32", [](u64 a, u64, bool&) -> u64 { return std::popcount(a); }, kTests},
    {"s_bcnt0_i32_b32", [](u64 a, u64, bool&) -> u64 { return 32 - std::popcount(a); }, kTests},
    {"s_bcnt0_i32_b64", [](u64 a, u64, bool&) -> u64 { return 64 - std::popcount(a); }, kTests},
    {"s_ff1_i32", [](u64 a, u64, bool&) -> u64 { return lowest_set(a); }},
    {"s_ff0_i32_b32", [](u64 a, u64, bool&) -> u64 { return lowest_set<u32>(~a); }},
    {"s_ff0_i32_b64", [](u64 a, u64, bool&) -> u64 { return lowest_set(~a); }},
    {"s_flbit_i32_b32", [](u64 a, u64, bool&) -> u64 { return highest_set<u32>(a); }},
    {"s_flbit_i32_b64", [](u64 a, u64, bool&) -> u64 { return highest_set(a); }},
    {"s_flbit_i32", [](u64 a, u64, bool&) -> u64 { return highest_set<u32>(a ^ i32(a) >> 31); }},
    {"s_flbit_i32_i64", [](u64 a, u64, bool&) -> u64 { return highest_set(a ^ i64(a) >> 63); }},
    {"s_sext_i32_i8", [](u64 a, u64, bool&) -> u64 { return i8(a); }, kMoves},
    {"s_sext_i32_i16", [](u64 a, u64, bool&) -> u64 { return i16(a); }, kMoves},
    {"s_pack_ll_b32_b16", [](u64 a, u64 b, bool&) -> u64 { return join_halves(a, b); }, kMoves},
    {"s_pack_lh_b32_b16", [](u64 a, u64 b, bool&) -> u64 { return join_halves(a, b >> 16); },
     kMoves},
    {"s_pack_hh_b32_b16", [](u64 a, u64 b, bool&) -> u64 { return join_halves(a >> 16, b >> 16); },
     kMoves},

    {"s_cmp_eq_i32", compare<i32, std::equal_to>, kFlags},
    {"s_cmp_lg_i32", compare<i32, std::not_equal_to>, kFlags},
    {"s_cmp_lt_i32", compare<i32, std::less>, kFlags},
    {"s_cmp_le_i32", compare<i32, std::less_equal>, kFlags},
    {"s_cmp_gt_i32", compare<i32, std::greater>, kFlags},
    {"s_cmp_ge_i32", compare<i32, std::greater_equal>, kFlags},
    {"s_cmp_eq_u32", compare<u32, std::equal_to>, kFlags},
    {"s_cmp_lg_u32", compare<u32, std::not_equal_to>, kFlags},
    {"s_cmp_lt_u32", compare<u32, std::less>, kFlags},
    {"s_cmp_le_u32", compare<u32, std::less_equal>, kFlags},
    {"s_cmp_gt_u32", compare<u32, std::greater>, kFlags},
    {"s_cmp_ge_u32", compare<u32, std::greater_equal>, kFlags},
    {"s_cmp_eq_u64", compare<u64, std::equal_to>, kFlags},
    {"s_cmp_lg_u64", compare<u64, std::not_equal_to>, kFlags},
    {"s_bitcmp0_b32", test_bit<32, false>, kFlags},
    {"s_bitcmp1_b32", test_bit<32, true>, kFlags},
    {"s_bitcmp0_b64", test_bit<64, false>, kFlags},
    {"s_bitcmp1_b64", test_bit<64, true>, kFlags},
};

}  // namespace

std::span<const ScalarOp> scalar_ops() { return kScalarOps; }

}  // namespace emulator
