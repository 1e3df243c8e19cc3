// Short names for the ISA's number types, and the integer helpers that its families share.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>

namespace emulator {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i8 = int8_t;
using i16 = int16_t;
using i32 = int32_t;
using i64 = int64_t;

// By value, unlike std::min and std::max, whose references keep loops from being vectorised.
template <typename T>
constexpr T least(T a, T b) {
  return b < a ? b : a;
}
template <typename T>
constexpr T greatest(T a, T b) {
  return a < b ? b : a;
}
template <typename T>
constexpr T median(T a, T b, T c) {
  return greatest(least(a, b), least(greatest(a, b), c));
}

template <typename Narrow, typename Wide>
constexpr Narrow saturate(Wide value) {
  using Limits = std::numeric_limits<Narrow>;
  return least<Wide>(greatest<Wide>(value, Limits::min()), Limits::max());
}

constexpr u32 join_halves(u16 low, u16 high) { return low | u32{high} << 16; }

constexpr u32 reverse_bits(u32 bits) {
  bits = (bits >> 1 & 0x55555555) | (bits & 0x55555555) << 1;
  bits = (bits >> 2 & 0x33333333) | (bits & 0x33333333) << 2;
  bits = (bits >> 4 & 0x0f0f0f0f) | (bits & 0x0f0f0f0f) << 4;
  bits = (bits >> 8 & 0x00ff00ff) | (bits & 0x00ff00ff) << 8;
  return std::rotl(bits, 16);
}

// Both count from their own end, and give -1 if no bit is set.
template <typename T>
constexpr i32 lowest_set(T bits) {
  return bits ? std::countr_zero(bits) : -1;
}
template <typename T>
constexpr i32 highest_set(T bits) {
  return bits ? std::countl_zero(bits) : -1;
}

// `width` bits from `shift` up, extended as T is.
template <typename T>
constexpr T bit_field(T value, u32 shift, u32 width) {
  constexpr u32 kBits = 8 * sizeof(T);
  const u32 spare = (kBits - least(width, kBits)) % kBits;
  return width ? T(T(value >> shift % kBits) << spare) >> spare : 0;
}

}  // namespace emulator
