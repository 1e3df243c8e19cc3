// Reads a vector instruction's operands and writes its results, with their modifiers.
#pragma once

#include "isa/common/vector_alu.h"

namespace emulator {

// Applies the operand's modifiers to lanes that came from its register. Both may be the same.
const u32* modified(const Operand& operand, const u32* lanes, Lanes& spare);

// The operand's lanes as the operation wants them: the register itself, or else in `spare`.
[[gnu::always_inline]] inline const u32* read_lanes(Wave& wave, const Operand& operand,
                                                    Lanes& spare) {
  const u32* lanes = spare;
  if (operand.is_vector()) [[likely]] {
    lanes = wave.vector(operand.index);
  } else if (operand.type == Type::mask) {
    expand(operand.uniform(wave), spare);
  } else {
    const u64 value = operand.uniform(wave);
    broadcast(value, spare);
    if (words_of(operand.type) == 2) broadcast(value >> 32, spare + kLanes);
  }
  const bool is_ready = !operand.is_modified() & (operand.type != Type::f16);
  return is_ready ? lanes : modified(operand, lanes, spare);
}

// Scales, clamps and rounds a result as the instruction and the wave's mode say.
void finish_result(const Calculation& calculation, u32 mode, Lanes& result);
void write_result(Wave& wave, const Calculation& calculation, Mask lanes, Lanes& result);

void flush_denormals(Type type, const u32* from, u32* to);

}  // namespace emulator
