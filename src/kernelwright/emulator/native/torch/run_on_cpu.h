// The kernel of most of torch's ops on the device: it runs the op's CPU kernel.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace emulator::device {

// `keys` chooses among the CPU's kernels: the dense one, or the sparse one.
void run_on_cpu(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack);

}  // namespace emulator::device
