// The scalar unit's arithmetic, as a table.
#pragma once

#include <span>

#include "isa/common/numbers.h"
#include "isa/common/operand.h"

namespace emulator {

struct ScalarOp {
  enum Traits : u8 {
    // Each bit of the result depends only on the same bit of the operands, and on SCC.
    bitwise = 1,
    // SCC then says whether the result is not zero.
    tests_result = 2,
    reads_scc = 4,
    writes_scc = 8,
    // Each bit of the result is a copy of one bit, or a constant, as in a shift.
    moves_bits = 16,
  };

  Text name;
  // Operands of 32 bits arrive extended with zeros, and results are cut to their register.
  u64 (*compute)(u64 a, u64 b, bool& scc);
  u8 traits = 0;
};

std::span<const ScalarOp> scalar_ops();

struct ScalarCalculation {
  const ScalarOp* op;
  Operand out, a, b;
  // For s_and_saveexec_b64 and the like, whose `out` is EXEC.
  Operand saved_exec;

  u64 compute(u64 first, u64 second, bool& scc) const {
    u64 result = op->compute(first, second, scc);
    if (out.count == 1) result = u32(result);
    if (op->traits & ScalarOp::tests_result) scc = result != 0;
    return result;
  }
};

}  // namespace emulator
