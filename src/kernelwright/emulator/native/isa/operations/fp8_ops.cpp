// Conversions to and from floats of 8 bits: fp8 has 3 bits of fraction, and bf8 has 2.

#include "isa/common/lanewise.h"

namespace emulator {
namespace {

struct Format {
  int fraction_bits;
  int bias;
  // The codes of the largest number, and of what lies beyond it.
  u8 largest;
  u8 overflow;
  u8 nan;
};

// The FNUZ formats have no infinity and no -0, whose code is their NaN.
constexpr u8 kSign = 0x80;
constexpr Format kFnuzFp8{3, 8, 0x7f, kSign, kSign}, kFnuzBf8{2, 16, 0x7f, kSign, kSign};
constexpr Format kOcpFp8{3, 7, 0x7e, 0x7f, 0x7f}, kOcpBf8{2, 15, 0x7b, 0x7c, 0x7e};

float widen(u8 code, const Format& format) {
  const int magnitude = code & ~kSign, exponent = magnitude >> format.fraction_bits;
  const int steps = magnitude - (greatest(exponent - 1, 0) << format.fraction_bits);
  float size = std::ldexp(float(steps), greatest(exponent, 1) - format.bias - format.fraction_bits);
  if (magnitude > format.largest) size = Limits<float>::infinity();
  const bool is_infinite = magnitude == format.overflow && format.overflow != format.nan;
  if (code == format.nan || (magnitude > format.largest && !is_infinite)) {
    return Limits<float>::quiet_NaN();
  }
  return code & kSign ? -size : size;
}

u8 narrow(float value, const Format& format) {
  const u8 sign = std::signbit(value) ? kSign : 0;
  if (!std::isfinite(value)) return sign | (value != value ? format.nan : format.overflow);
  const int exponent = greatest(stored_exponent(value) - 127 + format.bias, 1);
  const int steps =
      std::nearbyint(std::ldexp(std::abs(value), format.bias + format.fraction_bits - exponent));
  const int magnitude = ((exponent - 1) << format.fraction_bits) + steps;
  if (magnitude == 0 && format.nan == kSign) return 0;
  return sign | (magnitude > format.largest ? format.overflow : magnitude);
}

template <const Format& format>
struct Conversions {
  static constexpr Operation one = each([](u32 a) { return widen(a, format); });
  static constexpr Operation two = each(
      [](u32 a) { return bits_of(widen(a, format)) | u64{bits_of(widen(a >> 8, format))} << 32; });
  static constexpr Operation pack =
      each([](float a, float b) -> u16 { return narrow(a, format) | narrow(b, format) << 8; });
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
};

}  // namespace

std::span<const VectorOp> fp8_ops() { return kFp8Ops; }

}  // namespace emulator
