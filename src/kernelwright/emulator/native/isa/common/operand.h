// An instruction's operand: a register or a constant, with the modifiers that apply to it.
#pragma once

#include "engine/wave.h"
#include "isa/common/line.h"

namespace emulator {

// How an operation sees an operand or its result.
enum class Type : uint8_t {
  none,
  b16,
  b32,
  b64,
  // As b64, but a 32-bit literal is extended with its sign.
  i64,
  // Converted to and from float, in which the operation is done.
  f16,
  // A half as it is stored.
  f16_bits,
  f32,
  f64,
  // A pair of scalar registers, with a bit for each lane.
  mask,
  // The wave's kSaturation, which no instruction prints.
  saturation,
};

constexpr int words_of(Type type) {
  return type == Type::b64 || type == Type::i64 || type == Type::f64 ? 2 : 1;
}
constexpr bool is_16_bit(Type type) {
  return type == Type::b16 || type == Type::f16 || type == Type::f16_bits;
}
constexpr bool is_float(Type type) {
  return type == Type::f16 || type == Type::f32 || type == Type::f64;
}

// A byte or half of a register, or all of it.
struct Part {
  uint8_t shift = 0;
  uint8_t bits = 32;
};
constexpr Part kLowHalf{0, 16}, kHighHalf{16, 16};

struct Operand {
  enum class Kind : uint8_t { none, vector, scalar, constant };

  Kind kind = Kind::none;
  Type type = Type::none;
  // The first register, and how many there are.
  uint16_t index = 0;
  uint8_t count = 0;
  Part part;
  bool extends_sign = false;
  bool is_absolute = false;
  bool is_negated = false;
  uint64_t constant = 0;

  bool exists() const { return kind != Kind::none; }
  bool is_vector() const { return kind == Kind::vector; }
  bool is_scalar() const { return kind == Kind::scalar; }
  bool is_modified() const { return (part.bits < 32) | is_absolute | is_negated; }

  // The value of a scalar or constant. An absent operand is zero.
  uint64_t uniform(const Wave& wave) const {
    return !is_scalar() ? constant : count > 1 ? wave.pair(index) : wave.scalars[index];
  }
};

// The type says what the text of a constant means. `off` is an absent operand.
Operand parse_operand(Text text, Type type);
constexpr Operand constant_operand(uint64_t value) {
  return {.kind = Operand::Kind::constant, .type = Type::b32, .constant = value};
}
constexpr Operand scalar_operand(int index, uint8_t count = 1) {
  return {Operand::Kind::scalar, Type::b32, uint16_t(index), count};
}
// The next operand, which must be a register of that kind.
Operand take_vector(Line& line);
Operand take_scalar(Line& line);

}  // namespace emulator
