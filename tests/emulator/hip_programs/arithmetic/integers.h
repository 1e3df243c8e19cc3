#include "compare.h"

#define BOTH_UNITS(T, expression) \
  SAME(T, expression);            \
  if constexpr (sizeof(T) >= 4) SAME_SCALAR(T, expression)

template <typename T>
void integers_of() {
  constexpr int kBits = 8 * sizeof(T);
  using U = std::make_unsigned_t<T>;
  BOTH_UNITS(T, T(a + b - (c ^ a)));
  BOTH_UNITS(T, T(a * b + c));
  BOTH_UNITS(T, T(b == 0 || b == T(-1) ? 0 : a / b + a % b * c));
  BOTH_UNITS(T, T((a << U(b) % kBits) + (a >> U(c) % kBits)));
  BOTH_UNITS(T,
             T(lesser(a, lesser(b, c)) - greater(a, greater(b, c)) + lesser(a, c) * greater(a, b)));
  BOTH_UNITS(T, T(greater(lesser(a, b), lesser(greater(a, b), c))));
  BOTH_UNITS(T,
             (a < b) + 2 * (a <= c) + 4 * (b == c) + 8 * (a != c) + 16 * (c > b) + 32 * (b >= a));
  BOTH_UNITS(
      T, T(__builtin_elementwise_add_sat(T(a), T(b)) ^ __builtin_elementwise_sub_sat(T(a), T(c))));
}

void integers() {
  integers_of<i16>();
  integers_of<u16>();
  integers_of<i32>();
  integers_of<u32>();
  integers_of<i64>();
  integers_of<u64>();
  BOTH_UNITS(u32, u32(u64{a} * b >> 32));
  BOTH_UNITS(i32, i32(i64{a} * b >> 32));
  BOTH_UNITS(i32, i64{a} * b + c);
  BOTH_UNITS(u64, u64((unsigned __int128)a * b >> 64));
}

inline i32 low_24(i32 value) { return value << 8 >> 8; }

void rare_integers() {
  DEFINED(i32, VALU(i32, "v_mad_i32_i24 %0, %1, %2, %3"), low_24(a) * low_24(b) + c);
  DEFINED(i32, VALU(i32, "v_mul_hi_i32_i24 %0, %1, %2"), i32(i64{low_24(a)} * low_24(b) >> 32));
  DEFINED(u32, VALU(u32, "v_mad_u32_u24 %0, %1, %2, %3"), (a & 0xffffff) * (b & 0xffffff) + c);
  DEFINED(u32, VALU(u32, "v_xad_u32 %0, %1, %2, %3"), (a ^ b) + c);
  DEFINED(u32, VALU(u32, "v_add_lshl_u32 %0, %1, %2, %3"), (a + b) << c % 32);
  DEFINED(u32, VALU(u32, "v_sad_u32 %0, %1, %2, %3"), (a > b ? a - b : b - a) + c);
  DEFINED(u32,
          VALU(u32, "v_sub_co_u32 %0, vcc, %0, %1\ns_nop 1\nv_subbrev_co_u32 %0, vcc, 7, %0, vcc"),
          c - a - 7 - (c < a));
  DEFINED(i32, VALU(i32, "v_dot2_i32_i16 %0, %1, %2, %3"),
          i16(a) * i16(b) + (a >> 16) * (b >> 16) + c);
  DEFINED(i32, __builtin_amdgcn_sdot4(a, b, c, true),
          i32(clamped<i64>(i64{c} + i8(a) * i8(b) + i8(a >> 8) * i8(b >> 8) +
                               i8(a >> 16) * i8(b >> 16) + (a >> 24) * (b >> 24),
                           INT32_MIN, INT32_MAX)));
}

void bit_fields() {
  BOTH_UNITS(u32, ((a & b) | (~a & c)) + ~(a ^ b) + (a | b | c) + (a << 5 | c) + (a | ~c));
  BOTH_UNITS(u64, ((a & ~b) | c) + ~(a & c) + ~(a | b));
  BOTH_UNITS(u32,
             __builtin_popcount(a) + 64 * (b ? __builtin_clz(b) : 32) + 4096 * __builtin_ffs(c));
  BOTH_UNITS(
      u64, __builtin_popcountl(a) + 128 * (b ? __builtin_clzl(b) : 64) + 16384 * __builtin_ffsl(c));
  BOTH_UNITS(u32, __builtin_bitreverse32(a) + __builtin_bswap32(b) + __builtin_rotateleft32(c, a));
  BOTH_UNITS(u64, __builtin_bitreverse64(a) + __builtin_rotateright64(b, c));
  BOTH_UNITS(i32, (a >> 3 & 0x3ff) + (b << 7 >> 20) + i8(c) + i16(c) +
                      (((1 << (b & 31)) - 1) << (c & 31)));
  BOTH_UNITS(u32, (a & 0xffff) | (b & 0xffff0000));
  BOTH_UNITS(u32, a >> (b & 31) & 1 ? c | 0x400 : c & ~0x80000);
  DEFINED(u32, __builtin_amdgcn_alignbyte(a, b, c), u32((u64{a} << 32 | b) >> c % 4 * 8));
  DEFINED(u32, __builtin_amdgcn_perm(a, b, 0x0d0c0b05),
          0xff000000 | (a >> 31) * 0xff00 | u8(a >> 8));
  DEFINED(u32, __builtin_amdgcn_perm(a, b, 0x0c0c0c00 | c % 8),
          u32(u8((u64{a} << 32 | b) >> c % 8 * 8)));
  DEFINED(i32, VALU(i32, "v_ffbh_i32 %0, %1"), a == 0 || a == -1 ? -1 : __builtin_clrsb(a) + 1);
}

using Shorts = i16 __attribute__((ext_vector_type(2)));
#define SHORTS(value) from_bits<Shorts>(value)

// Bytes and halves of a register, as operands and as results.
void parts() {
  SAME(u32, bits(SHORTS(a) * SHORTS(b).yx + SHORTS(c)));
  SAME(u32, bits((SHORTS(a) >> (SHORTS(b) & i16(15))) - (SHORTS(c) << 3)));
  SAME(u32, bits(__builtin_elementwise_max(SHORTS(a),
                                           __builtin_elementwise_add_sat(SHORTS(b), SHORTS(c)))));
  DEFINED(u32,
          VALU(u32,
               "v_add_u32_sdwa %0, sext(%1), %2 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE "
               "src0_sel:BYTE_2 src1_sel:WORD_1"),
          (c & ~0xff00) | u8(i8(a >> 16) + (b >> 16)) << 8);
  DEFINED(u32,
          VALU(u32, "v_mov_b32_sdwa %0, %1 dst_sel:BYTE_2 dst_unused:UNUSED_SEXT src0_sel:BYTE_3"),
          u32(i8(a >> 24) << 16));
  DEFINED(u32,
          VALU(u32,
               "v_max_i32_sdwa %0, sext(%1), sext(%2) dst_sel:WORD_1 dst_unused:UNUSED_PAD "
               "src0_sel:WORD_0 src1_sel:BYTE_0"),
          u32(greater<int>(i16(a), i8(b)) << 16));
  DEFINED(u32, VALU(u32, "v_add_u16 %0, %1, %2"), u32(u16(a + b)));
  DEFINED(u32, VALU(u32, "v_mad_u16 %0, %1, %2, %3 op_sel:[1,0,0,1]"),
          u16(c) | ((a >> 16) * b + c) << 16);
}
