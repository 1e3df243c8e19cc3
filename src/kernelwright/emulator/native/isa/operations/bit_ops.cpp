// Moves, logic, shifts and bit fields.

#include "isa/common/lanewise.h"

namespace emulator {
namespace {

constexpr Operation kMove = each([](u32 a) { return a; });

u32 funnel_shift(u32 high, u32 low, u32 shift) { return low >> shift | high << 1 << (31 - shift); }

Pair shift_left(Pair a, u32 shift) {
  const u32 low = a.low << shift % 32,
            high = a.high << shift % 32 | a.low >> 1 >> (31 - shift % 32);
  return {shift & 32 ? 0 : low, shift & 32 ? low : high};
}

// Selectors 0 to 7 pick a byte, 8 to 11 the sign of an odd byte, 12 gives zeros, and more, ones.
u32 pick_byte(u32 high, u32 low, u32 selector) {
  const u32 is_sign = -(selector >> 3 & 1), byte = selector + ((selector + 1) & is_sign);
  const u32 in_high = -(byte >> 2 & 1);
  const u32 value = ((high & in_high) | (low & ~in_high)) >> 8 * (byte % 4);
  const u32 picked = (value & ~is_sign) | (-(value >> 7 & 1) & is_sign);
  return ((picked & -u32(selector < 12)) | -u32(selector > 12)) & 0xff;
}

u32 pick_bytes(u32 high, u32 low, u32 selectors) {
  const auto byte = [=](int shift) {
    return pick_byte(high, low, selectors >> shift & 0xff) << shift;
  };
  return byte(0) | byte(8) | byte(16) | byte(24);
}

// Any function of three bits. Bit 0b(abc) of the table is the result for those inputs.
u32 look_up(u32 a, u32 b, u32 c, u32 table) {
  u32 result = 0;
  for (int row = 0; row < 8; ++row) {
    result |= -(table >> row & 1) & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
}

// Written out, since few CPUs have a vector instruction for it.
u32 count_ones(u32 bits) {
  bits -= bits >> 1 & 0x55555555;
  bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
  return ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

// v_mbcnt: how many bits of one half of a lane mask belong to the lanes before this one.
template <int first_lane>
void count_earlier(const Sources& in, u32* out, u32*) {
  const u32 *mask = in[0], *count = in[1];
  EACH_LANE(lane) {
    const u32 earlier = greatest(lane - first_lane, 0);
    out[lane] = count_ones(mask[lane] & (earlier < 32 ? ~(~0u << earlier) : ~0u)) + count[lane];
  }
}

constexpr VectorOp kBitOps[] = {
    {"v_mov_b32", kMove, Flow::bits},
    {"v_accvgpr_read_b32", kMove, Flow::bits},
    {"v_accvgpr_write_b32", kMove, Flow::bits},
    {"v_accvgpr_mov_b32", kMove, Flow::bits},
    {"v_mov_b64", each([](Pair a) { return a; }), Flow::bits, kCdna3},
    {"v_cndmask_b32", each([](u32 a, u32 b, bool is_b) { return is_b ? b : a; }), Flow::select},

    {"v_not_b32", each([](u32 a) { return ~a; }), Flow::bits},
    {"v_and_b32", each([](u32 a, u32 b) { return a & b; }), Flow::bits},
    {"v_or_b32", each([](u32 a, u32 b) { return a | b; }), Flow::bits},
    {"v_xor_b32", each([](u32 a, u32 b) { return a ^ b; }), Flow::bits},
    {"v_xnor_b32", each([](u32 a, u32 b) { return ~(a ^ b); }), Flow::bits},
    {"v_or3_b32", each([](u32 a, u32 b, u32 c) { return a | b | c; }), Flow::bits},
    {"v_and_or_b32", each([](u32 a, u32 b, u32 c) { return (a & b) | c; }), Flow::bits},
    {"v_lshl_or_b32", each([](u32 a, u32 b, u32 c) { return a << b % 32 | c; }), Flow::bits},
    {"v_bfi_b32", each([](u32 a, u32 b, u32 c) { return (a & b) | (~a & c); }), Flow::bits},
    {"v_bitop3_b32", each([](u32 a, u32 b, u32 c, u32 t) { return look_up(a, b, c, t); }),
     Flow::bits, kCdna4},
    {"v_bitop3_b16", each([](u16 a, u16 b, u16 c, u32 t) -> u16 { return look_up(a, b, c, t); }),
     Flow::bits, kCdna4},

    {"v_lshlrev_b32", each([](u32 shift, u32 a) { return a << shift % 32; }), Flow::bits},
    {"v_lshrrev_b32", each([](u32 shift, u32 a) { return a >> shift % 32; }), Flow::bits},
    {"v_ashrrev_i32", each([](u32 shift, i32 a) { return a >> shift % 32; }), Flow::bits},
    {"v_lshlrev_b64", each([](u32 shift, Pair a) { return shift_left(a, shift); }), Flow::bits},
    {"v_lshrrev_b64", each([](u32 shift, u64 a) { return a >> shift % 64; }), Flow::bits},
    {"v_ashrrev_i64", each([](u32 shift, i64 a) { return a >> shift % 64; }), Flow::bits},
    {"v_alignbit_b32", each([](u32 a, u32 b, u32 c) { return funnel_shift(a, b, c % 32); }),
     Flow::bits},
    {"v_alignbyte_b32", each([](u32 a, u32 b, u32 c) { return funnel_shift(a, b, c % 4 * 8); }),
     Flow::bits},
    {"v_perm_b32", each([](u32 a, u32 b, u32 c) { return pick_bytes(a, b, c); }), Flow::bits},
    {"v_pack_b32_f16", each([](HalfBits a, HalfBits b) { return join_halves(a.bits, b.bits); }),
     Flow::bits},

    {"v_bfe_u32", each([](u32 a, u32 shift, u32 width) { return bit_field(a, shift, width % 32); }),
     Flow::bits},
    {"v_bfe_i32", each([](i32 a, u32 shift, u32 width) { return bit_field(a, shift, width % 32); }),
     Flow::bits},
    {"v_bfm_b32", each([](u32 width, u32 shift) { return ~(~0u << width % 32) << shift % 32; })},
    {"v_bfrev_b32", each([](u32 a) { return reverse_bits(a); }), Flow::bits},
    {"v_bcnt_u32_b32", each([](u32 a, u32 b) { return count_ones(a) + b; })},
    {"v_ffbl_b32", each([](u32 a) { return lowest_set(a); }), Flow::words},
    {"v_ffbh_u32", each([](u32 a) { return highest_set(a); }), Flow::words},
    {"v_ffbh_i32", each([](i32 a) { return highest_set<u32>(a ^ a >> 31); }), Flow::words},
    {"v_mbcnt_lo_u32_b32",
     {count_earlier<0>, Type::b32, false, 2, {Type::b32, Type::b32}},
     Flow::words},
    {"v_mbcnt_hi_u32_b32",
     {count_earlier<32>, Type::b32, false, 2, {Type::b32, Type::b32}},
     Flow::words},
};

}  // namespace

std::span<const VectorOp> bit_ops() { return kBitOps; }

}  // namespace emulator
