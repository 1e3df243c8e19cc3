// Arithmetic on integers of 32 and 64 bits.

#include "isa/common/lanewise.h"

namespace emulator {
namespace {

u32 u24(u32 value) { return value & 0xffffff; }
i32 i24(u32 value) { return i32(value << 8) >> 8; }
u32 distance(u32 a, u32 b) { return greatest(a, b) - least(a, b); }

Flagged<u32> add(u32 a, u32 b, bool carry) {
  const u32 sum = a + b + carry;
  return {sum, bool(((a & b) | ((a | b) & ~sum)) >> 31)};
}

Flagged<u32> subtract(u32 a, u32 b, bool borrow) {
  const u32 difference = a - b - borrow;
  return {difference, bool(((~a & b) | ((~a | b) & difference)) >> 31)};
}

Pair shift_and_add_pairs(Pair a, u32 shift, Pair b) {
  const u32 low = (a.low << shift) + b.low;
  return {low, (a.high << shift | a.low >> 1 >> (31 - shift)) + b.high + (low < b.low)};
}

Flagged<u64> add_wide(u64 a, u64 b) { return {a + b, a + b < a}; }

// The flag is the 65th bit of the exact sum, which is its sign.
Flagged<u64> add_signed(i64 a, i64 b) {
  const u64 sum = u64(a) + u64(b);
  return {sum, bool((a < 0) ^ (b < 0) ^ (sum < u64(a)))};
}

// The sum of the distances between the parts of `a` and `b`.
template <typename Part>
u32 distances(u32 a, u32 b) {
  u32 sum = 0;
  for (u32 shift = 0; shift < 32; shift += 8 * sizeof(Part)) {
    sum += distance(Part(a >> shift), Part(b >> shift));
  }
  return sum;
}

constexpr VectorOp kIntegerOps[] = {
    {"v_add_u32", each([](u32 a, u32 b) { return a + b; }), Flow::carries},
    {"v_sub_u32", each([](u32 a, u32 b) { return a - b; }), Flow::carries},
    {"v_subrev_u32", each([](u32 a, u32 b) { return b - a; }), Flow::carries},
    {"v_add_i32", each([](u32 a, u32 b) { return a + b; }), Flow::carries},
    {"v_sub_i32", each([](u32 a, u32 b) { return a - b; }), Flow::carries},
    {"v_add_u32 clamp", each([](u32 a, u32 b) { return a + least(b, ~a); })},
    {"v_sub_u32 clamp", each([](u32 a, u32 b) { return a - least(a, b); })},
    {"v_subrev_u32 clamp", each([](u32 a, u32 b) { return b - least(a, b); })},
    {"v_add_i32 clamp", each([](i32 a, i32 b) { return saturate<i32>(i64{a} + b); })},
    {"v_sub_i32 clamp", each([](i32 a, i32 b) { return saturate<i32>(i64{a} - b); })},
    {"v_add3_u32", each([](u32 a, u32 b, u32 c) { return a + b + c; }), Flow::carries},
    {"v_xad_u32", each([](u32 a, u32 b, u32 c) { return (a ^ b) + c; }), Flow::carries},
    {"v_lshl_add_u32", each([](u32 a, u32 b, u32 c) { return (a << b % 32) + c; }), Flow::carries},
    {"v_add_lshl_u32", each([](u32 a, u32 b, u32 c) { return (a + b) << c % 32; }), Flow::carries},
    {"v_lshl_add_u64", each([](Pair a, u32 b, Pair c) { return shift_and_add_pairs(a, b % 8, c); }),
     Flow::carries, kCdna3},

    {"v_add_co_u32", each([](u32 a, u32 b) { return add(a, b, false); }), Flow::carries},
    {"v_sub_co_u32", each([](u32 a, u32 b) { return subtract(a, b, false); }), Flow::carries},
    {"v_subrev_co_u32", each([](u32 a, u32 b) { return subtract(b, a, false); }), Flow::carries},
    {"v_addc_co_u32", each([](u32 a, u32 b, bool carry) { return add(a, b, carry); }),
     Flow::carries},
    {"v_subb_co_u32", each([](u32 a, u32 b, bool borrow) { return subtract(a, b, borrow); }),
     Flow::carries},
    {"v_subbrev_co_u32", each([](u32 a, u32 b, bool borrow) { return subtract(b, a, borrow); }),
     Flow::carries},

    {"v_mul_lo_u32", each([](u32 a, u32 b) { return a * b; }), Flow::carries},
    {"v_mul_hi_u32", each([](u32 a, u32 b) -> u32 { return u64{a} * b >> 32; }), Flow::words},
    {"v_mul_hi_i32", each([](i32 a, i32 b) -> i32 { return i64{a} * b >> 32; }), Flow::words},
    {"v_mul_u32_u24", each([](u32 a, u32 b) { return u24(a) * u24(b); }), Flow::carries},
    {"v_mul_i32_i24", each([](u32 a, u32 b) { return u32(i24(a)) * i24(b); }), Flow::carries},
    {"v_mul_hi_u32_u24", each([](u32 a, u32 b) -> u32 { return u64{u24(a)} * u24(b) >> 32; }),
     Flow::words},
    {"v_mul_hi_i32_i24", each([](u32 a, u32 b) -> i32 { return i64{i24(a)} * i24(b) >> 32; }),
     Flow::words},
    {"v_mad_u32_u24", each([](u32 a, u32 b, u32 c) { return u24(a) * u24(b) + c; }), Flow::carries},
    {"v_mad_i32_i24", each([](u32 a, u32 b, u32 c) { return u32(i24(a)) * i24(b) + c; }),
     Flow::carries},
    {"v_mad_u32_u16", each([](u16 a, u16 b, u32 c) { return u32{a} * b + c; }), Flow::carries},
    {"v_mad_i32_i16", each([](i16 a, i16 b, u32 c) { return a * b + c; }), Flow::carries},
    {"v_mad_u64_u32", each([](u32 a, u32 b, u64 c) { return add_wide(u64{a} * b, c); }),
     Flow::carries},
    {"v_mad_i64_i32", each([](i32 a, i32 b, i64 c) { return add_signed(i64{a} * b, c); }),
     Flow::carries},

    {"v_min_u32", each([](u32 a, u32 b) { return least(a, b); })},
    {"v_min_i32", each([](i32 a, i32 b) { return least(a, b); })},
    {"v_max_u32", each([](u32 a, u32 b) { return greatest(a, b); })},
    {"v_max_i32", each([](i32 a, i32 b) { return greatest(a, b); })},
    {"v_min3_u32", each([](u32 a, u32 b, u32 c) { return least(least(a, b), c); })},
    {"v_min3_i32", each([](i32 a, i32 b, i32 c) { return least(least(a, b), c); })},
    {"v_max3_u32", each([](u32 a, u32 b, u32 c) { return greatest(greatest(a, b), c); })},
    {"v_max3_i32", each([](i32 a, i32 b, i32 c) { return greatest(greatest(a, b), c); })},
    {"v_med3_u32", each([](u32 a, u32 b, u32 c) { return median(a, b, c); })},
    {"v_med3_i32", each([](i32 a, i32 b, i32 c) { return median(a, b, c); })},

    {"v_sad_u32", each([](u32 a, u32 b, u32 c) { return distance(a, b) + c; })},
    {"v_sad_u16", each([](u32 a, u32 b, u32 c) { return distances<u16>(a, b) + c; })},
    {"v_sad_u8", each([](u32 a, u32 b, u32 c) { return distances<u8>(a, b) + c; })},
};

}  // namespace

std::span<const VectorOp> integer_ops() { return kIntegerOps; }

}  // namespace emulator
