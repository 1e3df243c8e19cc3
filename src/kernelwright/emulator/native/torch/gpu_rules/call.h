// One call of one of torch's ops, with its arguments by name.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <string_view>

namespace emulator::device {

struct Call {
  const c10::OperatorHandle& op;
  // Chooses among the CPU's kernels: the dense one, or the sparse one.
  c10::DispatchKeySet keys;
  c10::Stack* stack;

  // The same for all overloads, and for the form that works in place: "aten::div" for `div_`.
  std::string_view name() const {
    const std::string_view whole = op.operator_name().name;
    return whole.substr(0, whole.size() - whole.ends_with('_'));
  }

  bool is_dense() const { return keys.has(c10::DispatchKey::CPU); }

  // Whether this overload has the argument, and it is not None.
  bool has(std::string_view argument) const {
    if (!op.schema().argumentIndexWithName(argument)) return false;
    const c10::IValue& value = (*this)[argument];
    return !value.isNone() && (!value.isTensor() || value.toTensor().defined());
  }

  c10::IValue& operator[](std::string_view argument) const {
    const size_t first = stack->size() - op.schema().arguments().size();
    return (*stack)[first + op.schema().argumentIndexWithName(argument).value()];
  }

  at::Tensor tensor(std::string_view argument) const { return (*this)[argument].toTensor(); }

  // Replaces the arguments on the stack with the results.
  void run_cpu_kernel() const { op.redispatchBoxed(keys, stack); }
};

}  // namespace emulator::device
