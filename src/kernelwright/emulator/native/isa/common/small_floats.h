// Floats of 8 bits or fewer.
#pragma once

#include "isa/common/floats.h"

namespace emulator {

struct SmallFloat {
  static constexpr u32 kNone = 0x100;

  u32 sign() const { return 1u << (bits - 1); }
  // The FNUZ formats have no infinity and no -0, whose code is their NaN.
  bool is_fnuz() const { return nan == sign(); }

  int bits;
  int fraction_bits;
  int bias;
  // The codes of the largest number, and of what lies beyond it.
  u32 largest;
  u32 overflow = kNone;
  u32 nan = kNone;
};

constexpr SmallFloat kFnuzFp8{8, 3, 8, 0x7f, 0x80, 0x80}, kFnuzBf8{8, 2, 16, 0x7f, 0x80, 0x80};
constexpr SmallFloat kOcpFp8{8, 3, 7, 0x7e, 0x7f, 0x7f}, kOcpBf8{8, 2, 15, 0x7b, 0x7c, 0x7e};
constexpr SmallFloat kFp6{6, 3, 1, 0x1f}, kBf6{6, 2, 3, 0x1f}, kFp4{4, 1, 1, 0x7};

// The code is in the low bits of `word`.
inline float from_small_float(u32 word, const SmallFloat& format) {
  const u32 magnitude = word & (format.sign() - 1), sign = word & format.sign();
  const u32 normal = (magnitude << (23 - format.fraction_bits)) + ((127 - format.bias) << 23);
  const float step = float_of(u32(128 - format.bias - format.fraction_bits) << 23);
  const bool is_normal = magnitude >> format.fraction_bits;
  const float number = choose(is_normal, float_of(normal), i32(magnitude) * step);
  const bool is_beyond = magnitude > format.largest;
  const bool is_infinite = (magnitude == format.overflow) & (format.overflow != format.nan);
  const float size = choose(is_beyond, Limits<float>::infinity(), number);
  return choose((is_beyond & !is_infinite) | ((sign | magnitude) == format.nan),
                Limits<float>::quiet_NaN(), float_of(bits_of(size) | sign << (32 - format.bits)));
}

}  // namespace emulator
