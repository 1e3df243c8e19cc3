// Ties the host's stand-ins for kernels and variables to the GPU code that they name.
#pragma once

#include "engine/code_object.h"
#include "hip/errors.h"

namespace emulator::hip {

// Each loads the code of that source file, if this is its first use. As in HIP, a
// hipFunction_t may stand for a host function.
hipError_t find_kernel(const void* host_function, const Kernel*& kernel);
hipError_t find_variable(const void* host_variable, std::span<uint8_t>& memory);

}  // namespace emulator::hip
