// Conversions to and from small floats: fp8 has 3 bits of fraction, bf8 has 2, and fp4 has 1.

#include "isa/common/lanewise.h"
#include "isa/common/small_floats.h"

namespace emulator {
namespace {

// Not inlined into each of the many operations that use it.
[[gnu::noinline]] u8 narrow(float value, const SmallFloat& format) {
  const u8 sign = std::signbit(value) ? format.sign() : 0;
  if (!std::isfinite(value)) return sign | (value != value ? format.nan : format.overflow);
  const int exponent = greatest(stored_exponent(value) - 127 + format.bias, 1);
  const int steps =
      std::nearbyint(std::abs(value) * two_to_the(format.bias + format.fraction_bits - exponent));
  const u32 magnitude = ((exponent - 1) << format.fraction_bits) + steps;
  if (magnitude == 0 && format.is_fnuz()) return 0;
  return sign | (magnitude > format.largest ? format.overflow : magnitude);
}

float largest_of(const SmallFloat& format) { return from_small_float(format.largest, format); }

template <const SmallFloat& format>
struct Conversions {
  static constexpr Operation one = each([](u32 a) { return from_small_float(a, format); });
  static constexpr Operation two = each([](u32 a) {
    return Pair{bits_of(from_small_float(a, format)), bits_of(from_small_float(a >> 8, format))};
  });
  static constexpr Operation pack = each([](float a, float b, Saturation mode) -> u16 {
    return narrow(mode.limit(a, largest_of(format)), format) |
           narrow(mode.limit(b, largest_of(format)), format) << 8;
  });
};

// Only a scale's exponent counts, and the highest one is NaN.
double factor_of(float scale) {
  const int exponent = stored_exponent(scale);
  return exponent == 255 ? Limits<double>::quiet_NaN() : two_to_the(exponent - 127);
}

[[gnu::noinline]] float widen_scaled(u32 code, float scale, const SmallFloat& format) {
  return from_small_float(code, format) * factor_of(scale);
}

// Unlike the unscaled conversions, these saturate an infinity too. fp4 has no NaN, and always does.
[[gnu::noinline]] u8 narrow_scaled(float value, float scale, Saturation mode,
                                   const SmallFloat& format) {
  const float size = std::abs(value) / factor_of(scale);
  const bool has_nan = format.nan != SmallFloat::kNone;
  if (has_nan && size != size) return format.sign() | format.nan;
  const bool is_limited = (mode.is_on || !has_nan) && !(size <= largest_of(format));
  return narrow(std::copysign(is_limited ? largest_of(format) : size, value), format);
}

template <const SmallFloat& format>
struct Scaled {
  static float nth(u32 codes, int index, float scale) {
    return widen_scaled(codes >> index * format.bits, scale, format);
  }
  static u16 both(float a, float b, float scale, Saturation mode) {
    return narrow_scaled(a, scale, mode, format) | narrow_scaled(b, scale, mode, format)
                                                       << format.bits;
  }

  static constexpr Operation to_f32 = each([](u32 a, float scale) { return nth(a, 0, scale); });
  static constexpr Operation to_f16 =
      each([](u32 a, float scale, Saturation mode) { return mode.half(nth(a, 0, scale)); });
  static constexpr Operation to_two_f32 = each([](u32 a, float scale) {
    return Pair{bits_of(nth(a, 0, scale)), bits_of(nth(a, 1, scale))};
  });
  static constexpr Operation to_two_f16 = each([](u32 a, float scale, Saturation mode) {
    return join_halves(mode.half(nth(a, 0, scale)), mode.half(nth(a, 1, scale)));
  });
  static constexpr Operation to_two_bf16 = each([](u32 a, float scale, Saturation mode) {
    return join_halves(mode.bfloat(nth(a, 0, scale)), mode.bfloat(nth(a, 1, scale)));
  });
  static constexpr Operation from_f32 =
      each([](float a, float b, float scale, Saturation mode) { return both(a, b, scale, mode); });
  static constexpr Operation from_f16 = each([](u32 a, float scale, Saturation mode) {
    return both(from_half(a), from_half(a >> 16), scale, mode);
  });
  static constexpr Operation from_bf16 = each([](u32 a, float scale, Saturation mode) {
    return both(from_bfloat(a), from_bfloat(a >> 16), scale, mode);
  });
};

constexpr VectorOp kFp8Ops[] = {
    {"v_cvt_f32_fp8", Conversions<kFnuzFp8>::one, Flow::words, kFp8Fnuz},
    {"v_cvt_f32_bf8", Conversions<kFnuzBf8>::one, Flow::words, kFp8Fnuz},
    {"v_cvt_pk_f32_fp8", Conversions<kFnuzFp8>::two, Flow::words, kFp8Fnuz},
    {"v_cvt_pk_f32_bf8", Conversions<kFnuzBf8>::two, Flow::words, kFp8Fnuz},
    {"v_cvt_pk_fp8_f32", Conversions<kFnuzFp8>::pack, Flow::bytes, kFp8Fnuz},
    {"v_cvt_pk_bf8_f32", Conversions<kFnuzBf8>::pack, Flow::bytes, kFp8Fnuz},
    {"v_cvt_f32_fp8", Conversions<kOcpFp8>::one, Flow::words, kFp8Ocp},
    {"v_cvt_f32_bf8", Conversions<kOcpBf8>::one, Flow::words, kFp8Ocp},
    {"v_cvt_pk_f32_fp8", Conversions<kOcpFp8>::two, Flow::words, kFp8Ocp},
    {"v_cvt_pk_f32_bf8", Conversions<kOcpBf8>::two, Flow::words, kFp8Ocp},
    {"v_cvt_pk_fp8_f32", Conversions<kOcpFp8>::pack, Flow::bytes, kFp8Ocp},
    {"v_cvt_pk_bf8_f32", Conversions<kOcpBf8>::pack, Flow::bytes, kFp8Ocp},

    {"v_cvt_scalef32_f32_fp8", Scaled<kOcpFp8>::to_f32, Flow::any, kCdna4},
    {"v_cvt_scalef32_f16_fp8", Scaled<kOcpFp8>::to_f16, Flow::any, kCdna4},
    {"v_cvt_scalef32_pk_f32_fp8", Scaled<kOcpFp8>::to_two_f32, Flow::words, kCdna4},
    {"v_cvt_scalef32_pk_f16_fp8", Scaled<kOcpFp8>::to_two_f16, Flow::halves, kCdna4},
    {"v_cvt_scalef32_pk_bf16_fp8", Scaled<kOcpFp8>::to_two_bf16, Flow::halves, kCdna4},
    {"v_cvt_scalef32_pk_fp8_f32", Scaled<kOcpFp8>::from_f32, Flow::bytes, kCdna4},
    {"v_cvt_scalef32_pk_fp8_f16", Scaled<kOcpFp8>::from_f16, Flow::bytes, kCdna4},
    {"v_cvt_scalef32_pk_fp8_bf16", Scaled<kOcpFp8>::from_bf16, Flow::bytes, kCdna4},

    {"v_cvt_scalef32_f32_bf8", Scaled<kOcpBf8>::to_f32, Flow::any, kCdna4},
    {"v_cvt_scalef32_f16_bf8", Scaled<kOcpBf8>::to_f16, Flow::any, kCdna4},
    {"v_cvt_scalef32_pk_f32_bf8", Scaled<kOcpBf8>::to_two_f32, Flow::words, kCdna4},
    {"v_cvt_scalef32_pk_f16_bf8", Scaled<kOcpBf8>::to_two_f16, Flow::halves, kCdna4},
    {"v_cvt_scalef32_pk_bf16_bf8", Scaled<kOcpBf8>::to_two_bf16, Flow::halves, kCdna4},
    {"v_cvt_scalef32_pk_bf8_f32", Scaled<kOcpBf8>::from_f32, Flow::bytes, kCdna4},
    {"v_cvt_scalef32_pk_bf8_f16", Scaled<kOcpBf8>::from_f16, Flow::bytes, kCdna4},
    {"v_cvt_scalef32_pk_bf8_bf16", Scaled<kOcpBf8>::from_bf16, Flow::bytes, kCdna4},

    {"v_cvt_scalef32_pk_f32_fp4", Scaled<kFp4>::to_two_f32, Flow::words, kCdna4},
    {"v_cvt_scalef32_pk_f16_fp4", Scaled<kFp4>::to_two_f16, Flow::halves, kCdna4},
    {"v_cvt_scalef32_pk_bf16_fp4", Scaled<kFp4>::to_two_bf16, Flow::halves, kCdna4},
    {"v_cvt_scalef32_pk_fp4_f32", Scaled<kFp4>::from_f32, Flow::bytes, kCdna4},
    {"v_cvt_scalef32_pk_fp4_f16", Scaled<kFp4>::from_f16, Flow::bytes, kCdna4},
    {"v_cvt_scalef32_pk_fp4_bf16", Scaled<kFp4>::from_bf16, Flow::bytes, kCdna4},
};

}  // namespace

std::span<const VectorOp> fp8_ops() { return kFp8Ops; }

}  // namespace emulator
