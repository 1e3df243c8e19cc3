// What HIP says of the product that the emulator stands for.
#pragma once

#include "hip/errors.h"

namespace emulator::hip {

const hipDeviceProp_t& properties();

// Does `work`, which ends the call, if `device` is the one device that there is.
template <typename Work>
hipError_t on_device(int device, Work work) {
  if (device == 0) return work();
  return finish(hipErrorInvalidDevice, "there is no device " + std::to_string(device));
}

}  // namespace emulator::hip
