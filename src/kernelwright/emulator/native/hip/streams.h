// Work runs to its end in the call that submits it, so a stream has nothing to order.
#pragma once

#include <mutex>

#include "hip/errors.h"

namespace emulator::hip {

bool is_stream(hipStream_t stream);

// Does `work`, which ends the call, unless the stream is not one.
template <typename Work>
hipError_t on_stream(hipStream_t stream, Work work) {
  return is_stream(stream) ? work() : finish(hipErrorInvalidHandle);
}

// Held while a kernel runs, so that no other host thread frees its memory meanwhile.
inline std::mutex device_in_use;

}  // namespace emulator::hip
