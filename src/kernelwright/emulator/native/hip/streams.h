// Work runs to its end in the call that submits it. streams/ follows the order that a GPU would
// give.
#pragma once

#include <mutex>

#include "hip/errors.h"
#include "streams/streams.h"

namespace emulator::hip {

bool is_stream(hipStream_t stream);
constexpr char kNoStream[] = "the stream was destroyed, or is not one";

// Does `work`, which ends the call, unless the stream is not one.
template <typename Work>
hipError_t on_stream(hipStream_t stream, Work work) {
  return is_stream(stream) ? work() : finish(hipErrorInvalidHandle, kNoStream);
}

// Ends a call that waits for its own work, if that was accepted.
inline hipError_t finish_on(hipStream_t stream, hipError_t status) {
  if (status == hipSuccess) streams::synchronize(stream);
  return finish_waiting(status);
}

// hipMemset on this default stream.
hipError_t fill_bytes(void* to, int byte, size_t bytes, hipStream_t stream);

// Held while a kernel runs, so that no other host thread frees its memory meanwhile.
inline std::mutex device_in_use;

}  // namespace emulator::hip
