// Reads a vector instruction's operands and writes its results, with their modifiers.
#pragma once

#include "instructions/vector_alu.h"

namespace emulator {

// The operand's lanes as the operation wants them: the register itself, or else in `spare`.
const u32* read_lanes(Wave& wave, const Operand& operand, Lanes& spare);
// Applies the operand's modifiers to lanes that came from its register. Both may be the same.
const u32* modified(const Operand& operand, const u32* lanes, Lanes& spare);

// Scales, clamps and rounds a result as the instruction and the wave's mode say.
void finish_result(const Calculation& calculation, u32 mode, Lanes& result);
void write_result(Wave& wave, const Calculation& calculation, Mask lanes, Lanes& result);

void flush_denormals(Type type, const u32* from, u32* to);

}  // namespace emulator
