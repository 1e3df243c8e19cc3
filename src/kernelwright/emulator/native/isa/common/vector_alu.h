// A vector instruction: an operation from the tables, with its operands and modifiers.
#pragma once

#include "isa/common/dpp.h"
#include "isa/common/instruction.h"
#include "isa/common/lanewise.h"

namespace emulator {

struct Calculation {
  const VectorOp* op = nullptr;
  std::array<Operand, kMaxSources> in;
  Operand out;
  // Whether a result that fills only a part of its register leaves the rest as it was.
  bool keeps_rest = false;
  // Modifiers of a floating-point result.
  float scale = 1;
  bool clamps = false;

  int source_count() const { return op->operation.source_count; }
  // Whether the operation's result can go into the register as it is.
  bool is_result_plain() const {
    return out.part.bits == 32 && out.type != Type::f16 && scale == 1 && !clamps;
  }
};

struct VectorAlu {
  // A packed instruction has two, one for each half.
  std::vector<Calculation> calculations;
  // The scalar registers for a comparison's result, or for the carries.
  Operand flags;
  bool sets_exec = false;
  std::unique_ptr<Dpp> dpp;
};

std::unique_ptr<Instruction> instruction_for(VectorAlu alu);

}  // namespace emulator
