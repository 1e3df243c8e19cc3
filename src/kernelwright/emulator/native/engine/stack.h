// The private memory of a thread, which holds its stack.
#pragma once

#include <cstdint>

#include "engine/code_object.h"

namespace emulator {

// HIP's hipLimitStackSize, in bytes. It must not change while a kernel runs.
extern uint32_t stack_limit;

// The compiler cannot tell the need of a kernel with recursion or function pointers. Such a kernel
// gets the limit in all, unless the part that is known is larger.
uint32_t private_bytes_for(const Kernel& kernel);

}  // namespace emulator
