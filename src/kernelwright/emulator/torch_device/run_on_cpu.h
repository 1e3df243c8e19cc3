// The kernel of most of torch's ops on the device: it runs the op's CPU kernel.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace emulator::device {

// The CPU's counterpart of the key for which a kernel of the device was called.
c10::DispatchKeySet cpu_keys(c10::DispatchKeySet keys);

void run_on_cpu(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack);

}  // namespace emulator::device
