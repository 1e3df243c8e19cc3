// GPU code that a program loads while it runs, as Triton and hipRTC's users do.
#pragma once

#include "engine/code_object.h"

namespace emulator::hip {

constexpr char kNoFunction[] = "the function's module was unloaded, or it is not a function";

// The kernel behind a hipFunction_t. Null if it is not one, or if its module has been unloaded.
const Kernel* kernel_of(const void* function);

}  // namespace emulator::hip
