// The fields of a wave's MODE register.
#pragma once

#include <cstdint>

namespace emulator {

enum class Rounding { nearest, up, down, to_zero };

// The low byte has two bits each for: the rounding of floats; that of halves and doubles; the
// denormals of floats; and those of halves and doubles.
constexpr uint32_t kFloatModeBits = 0xff;
constexpr uint32_t kUsualFloatMode = 0xf0;
constexpr uint32_t kKeepsDenormalInputs = 1;
constexpr uint32_t kKeepsDenormalResults = 2;
constexpr uint32_t kClampNanToZero = 1 << 8;
constexpr uint32_t kIeeeMode = 1 << 9;
// FP16_OVFL: a result of 16 or 8 bits, or of a matrix product, that overflows becomes the largest
// number.
constexpr uint32_t kSaturates = 1 << 23;

// While this is set, M0 holds an offset for vector registers, and which operands it applies to.
constexpr uint32_t kIndexesRegisters = 1 << 27;
constexpr int kIndexedOperandsShift = 12;

inline Rounding rounding_of(uint32_t mode, bool is_f32) {
  return static_cast<Rounding>(mode >> (is_f32 ? 0 : 2) & 3);
}
inline uint32_t denormals_of(uint32_t mode, bool is_f32) { return mode >> (is_f32 ? 4 : 6) & 3; }

}  // namespace emulator
