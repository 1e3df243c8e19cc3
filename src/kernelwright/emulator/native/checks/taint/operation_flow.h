// Which bits of a vector operation's result are tainted. Where bits matter, the operation itself is
// run on other values of the tainted ones, and what changes in its result is tainted.
#pragma once

#include "checks/taint/origin.h"
#include "isa/common/vector_values.h"

namespace emulator::taint {

// An operand or a result. `origins` has one entry for each lane, which is 0 if it is clean.
struct Value {
  Lanes values, bits, origins;
  Mask lanes;
};

using Operands = std::array<Value, kMaxSources>;

// Sets the bits and origins of `result`. With `is_strict`, every dependence counts.
void follow_operation(const Calculation& calculation, const Operands& in, bool is_strict,
                      Value& result);

}  // namespace emulator::taint
