// The floating-point helpers that families share. All are written so that they vectorise.
#pragma once

#include <cmath>

#include "isa/common/numbers.h"

namespace emulator {

inline u32 bits_of(float value) { return std::bit_cast<u32>(value); }
inline u64 bits_of(double value) { return std::bit_cast<u64>(value); }
inline float float_of(u32 bits) { return std::bit_cast<float>(bits); }
inline double float_of(u64 bits) { return std::bit_cast<double>(bits); }

template <typename F>
using Limits = std::numeric_limits<F>;
template <typename F>
constexpr int kFractionBits = Limits<F>::digits - 1;
template <typename F>
constexpr auto kQuietBit = decltype(bits_of(F{})){1} << (kFractionBits<F> - 1);

// The exponent as it is stored, with its bias.
template <typename F>
int stored_exponent(F value) {
  return bits_of(std::abs(value)) >> kFractionBits<F>;
}
template <typename F>
bool is_signalling(F value) {
  return (value != value) & !(bits_of(value) & kQuietBit<F>);
}
template <typename F>
F quieted(F nan) {
  return float_of(bits_of(nan) | kQuietBit<F>);
}
template <typename F>
F flushed(F value, F smallest = Limits<F>::min()) {
  return std::abs(value) < smallest ? std::copysign(F{0}, value) : value;
}

// `condition ? a : b`, in a form that compilers do not turn back into a branch.
template <typename F>
F choose(bool condition, F a, F b) {
  const auto mask = -decltype(bits_of(a))(condition);
  return float_of((bits_of(a) & mask) | (bits_of(b) & ~mask));
}

// IEEE's minNum and maxNum: a quiet NaN is ignored, a signalling one is not, and -0 < +0.
template <typename F>
F unless_nan(F a, F b, F otherwise) {
  const F number = choose(a != a, b, choose(b != b, a, otherwise));
  return choose(is_signalling(a), quieted(a), choose(is_signalling(b), quieted(b), number));
}
template <typename F>
F min_number(F a, F b) {
  return unless_nan(a, b, choose(a == b, float_of(bits_of(a) | bits_of(b)), least(a, b)));
}
template <typename F>
F max_number(F a, F b) {
  return unless_nan(a, b, choose(a == b, float_of(bits_of(a) & bits_of(b)), greatest(a, b)));
}

inline double two_to_the(i32 exponent) { return float_of(u64(exponent + 1023) << 52); }

constexpr float kSmallestNormalHalf = 0x1p-14f;
constexpr float kLargestHalf = 0x1.ffcp15f, kLargestBfloat = 0x1.fep127f;

// Of the low 16 bits. With a narrower parameter, GCC would use narrower vectors.
inline float from_half(u32 half) {
  const u32 magnitude = half & 0x7fff;
  const u32 normal = (magnitude << 13) + ((magnitude >= 0x7c00 ? 255 - 31 : 127 - 15) << 23);
  const u32 denormal = bits_of(i32(magnitude) * 0x1p-24f);
  return float_of((magnitude < 0x400 ? denormal : normal) | (half << 16 & 0x80000000));
}

// Rounds to the nearest, and to even at a tie.
inline u16 to_half(float value) {
  const u32 magnitude = bits_of(std::abs(value));
  const u32 normal = (magnitude - ((127 - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  // Floats from 0.5 up are spaced as denormal halves are, so this addition does the rounding.
  const u32 denormal = bits_of(std::abs(value) + 0.5f) - bits_of(0.5f);
  const u32 number = std::abs(value) < kSmallestNormalHalf ? denormal : least(normal, 0x7c00u);
  const u32 nan = 0x7e00 | (magnitude >> 13 & 0x3ff);
  return (value != value ? nan : number) | (bits_of(value) >> 16 & 0x8000);
}

// Rounds away from zero, or else towards it.
inline u16 to_half_directed(float value, bool is_away) {
  const u16 nearest = to_half(value);
  const float size = std::abs(from_half(nearest));
  return is_away ? nearest + (size < std::abs(value)) : nearest - (size > std::abs(value));
}

inline float from_bfloat(u16 value) { return float_of(u32{value} << 16); }

inline u16 to_bfloat(float value) {
  const u32 bits = bits_of(value);
  return (value != value ? bits_of(quieted(value)) : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// A float that rounds to the same half as `exact` does: if it is inexact, its last bit is set.
inline float rounded_to_odd(double exact) {
  const float near = exact;
  const u32 towards_zero = bits_of(near) - (std::abs(near) > std::abs(exact));
  return near == exact || exact != exact ? near : float_of(towards_zero | 1);
}

}  // namespace emulator
