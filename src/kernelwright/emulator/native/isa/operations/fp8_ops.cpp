// Conversions to and from floats of 8 bits: fp8 has 3 bits of fraction, and bf8 has 2.

#include "isa/common/lanewise.h"
#include "isa/common/small_floats.h"

namespace emulator {
namespace {

u8 narrow(float value, const SmallFloat& format) {
  const u8 sign = std::signbit(value) ? format.sign() : 0;
  if (!std::isfinite(value)) return sign | (value != value ? format.nan : format.overflow);
  const int exponent = greatest(stored_exponent(value) - 127 + format.bias, 1);
  const int steps =
      std::nearbyint(std::ldexp(std::abs(value), format.bias + format.fraction_bits - exponent));
  const u32 magnitude = ((exponent - 1) << format.fraction_bits) + steps;
  if (magnitude == 0 && format.is_fnuz()) return 0;
  return sign | (magnitude > format.largest ? format.overflow : magnitude);
}

template <const SmallFloat& format>
struct Conversions {
  static constexpr Operation one = each([](u32 a) { return from_small_float(a, format); });
  static constexpr Operation two = each([](u32 a) {
    return bits_of(from_small_float(a, format)) | u64{bits_of(from_small_float(a >> 8, format))}
                                                      << 32;
  });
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
