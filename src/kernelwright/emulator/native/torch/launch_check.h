// torch reads HIP's last error after each kernel that it launches, whoever left that error.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace emulator::device {

// Throws an error that an earlier call left unread, if on a GPU this op launches a kernel.
void check_launch(const c10::OperatorHandle& op, const c10::Stack& stack);

}  // namespace emulator::device
