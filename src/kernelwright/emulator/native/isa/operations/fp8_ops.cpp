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

// gfx942's formats have no infinity and no -0, whose code is their NaN. gfx950 has OCP's formats.
constexpr u8 kSign = 0x80;
constexpr Format kFp8[] = {{3, 8, 0x7f, kSign, kSign}, {3, 7, 0x7e, 0x7f, 0x7f}};
constexpr Format kBf8[] = {{2, 16, 0x7f, kSign, kSign}, {2, 15, 0x7b, 0x7c, 0x7e}};

const Format& own(const Format (&formats)[2]) { return formats[bool(target().features & kFp8Ocp)]; }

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

template <const Format (&formats)[2]>
struct Conversions {
  static constexpr Operation one = each([](u32 a) { return widen(a, own(formats)); });
  static constexpr Operation two = each([](u32 a) {
    return bits_of(widen(a, own(formats))) | u64{bits_of(widen(a >> 8, own(formats)))} << 32;
  });
  static constexpr Operation pack = each([](float a, float b) -> u16 {
    return narrow(a, own(formats)) | narrow(b, own(formats)) << 8;
  });
};

constexpr VectorOp kFp8Ops[] = {
    {"v_cvt_f32_fp8", Conversions<kFp8>::one},
    {"v_cvt_f32_bf8", Conversions<kBf8>::one},
    {"v_cvt_pk_f32_fp8", Conversions<kFp8>::two},
    {"v_cvt_pk_f32_bf8", Conversions<kBf8>::two},
    {"v_cvt_pk_fp8_f32", Conversions<kFp8>::pack, Spread::merge},
    {"v_cvt_pk_bf8_f32", Conversions<kBf8>::pack, Spread::merge},
};

}  // namespace

std::span<const VectorOp> fp8_ops() { return kFp8Ops; }

}  // namespace emulator
