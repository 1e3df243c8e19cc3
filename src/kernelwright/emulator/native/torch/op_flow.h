// How the result of one of torch's ops depends on its arguments, for the check of unwritten memory.
// It is stated for copies, for ops that work element by element, and for reductions to one number.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <span>

#include "checks/taint/work_flow.h"

namespace emulator::device {

class OpFlow {
 public:
  // Before the op runs.
  void start(const c10::OperatorHandle& op, std::span<const c10::IValue> arguments,
             taint::WorkFlow& flow);
  void finish(std::span<const c10::IValue> results, taint::WorkFlow& flow) const;

 private:
  // For `cat`.
  std::vector<at::Tensor> parts_;
  int64_t axis_ = 0;
  bool is_reduction_ = false;
};

// For an op that may have moved the storage's first bytes to a new allocation.
void note_resized(const c10::Storage& storage, const void* old_start, size_t old_bytes);

}  // namespace emulator::device
