// Finds the row of the tables that a vector instruction's name stands for.
#pragma once

#include "isa/common/lanewise.h"

namespace emulator {

// Null if there is none. With `clamps`, an integer instruction's saturating row is found.
const VectorOp* find_vector_op(Text name, bool clamps);

struct Spelling {
  // The name of the row.
  Text row;
  // Whether the result's register is also the last operand, as in v_fmac_f32.
  bool accumulates = false;
};

Spelling spelling_of(Text mnemonic);
// Whether a result of 16 bits leaves the other half of its register alone. Older instructions
// zero it, and the compiler relies on both.
bool keeps_other_half(Text mnemonic);

}  // namespace emulator
