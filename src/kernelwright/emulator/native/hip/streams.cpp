#include "hip/streams.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "hip/handles.h"

namespace emulator::hip {
namespace {

constexpr int kLeastPriority = 1;
constexpr int kGreatestPriority = -1;

struct Stream {
  unsigned flags = hipStreamDefault;
  int priority = 0;
};

const Stream* find_stream(hipStream_t handle) {
  static constexpr Stream kBuiltIn;
  // The null stream, hipStreamLegacy and hipStreamPerThread are 0, 1 and 2.
  if (reinterpret_cast<uintptr_t>(handle) <= 2) return &kBuiltIn;
  return Handles<Stream>::all().find(handle);
}

// A callback may tell any thread that the stream has come this far, so it counts as the host's
// wait.
void reach_callback(hipStream_t stream) {
  streams::synchronize_event(streams::record_event(stream));
}

}  // namespace

bool is_stream(hipStream_t stream) { return find_stream(stream); }

}  // namespace emulator::hip

using namespace emulator;
using namespace emulator::hip;

extern "C" {

hipError_t hipStreamCreateWithPriority(hipStream_t* stream, unsigned flags, int priority) {
  if (!stream) return finish(hipErrorInvalidValue);
  if (flags > hipStreamNonBlocking) return reject_flags(flags);
  const Stream created{flags, std::clamp(priority, kGreatestPriority, kLeastPriority)};
  *stream = Handles<Stream>::all().add<hipStream_t>(created);
  streams::create(*stream, flags != hipStreamNonBlocking);
  return finish(hipSuccess);
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  return hipStreamCreateWithPriority(stream, flags, 0);
}

hipError_t hipStreamCreate(hipStream_t* stream) {
  return hipStreamCreateWithFlags(stream, hipStreamDefault);
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  if (Handles<Stream>::all().find(stream)) streams::destroy(stream);
  return finish(Handles<Stream>::all().remove(stream) ? hipSuccess : hipErrorInvalidHandle);
}

hipError_t hipDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least) *least = kLeastPriority;
  if (greatest) *greatest = kGreatestPriority;
  return finish(hipSuccess);
}

hipError_t hipStreamGetFlags(hipStream_t stream, unsigned* flags) {
  return on_stream(stream, [&] { return answer(flags, find_stream(stream)->flags); });
}

hipError_t hipStreamGetPriority(hipStream_t stream, int* priority) {
  return on_stream(stream, [&] { return answer(priority, find_stream(stream)->priority); });
}

hipError_t hipStreamGetDevice(hipStream_t stream, hipDevice_t* device) {
  return on_stream(stream, [&] { return answer(device, 0); });
}

int hipGetStreamDeviceId(hipStream_t stream) { return is_stream(stream) ? 0 : -1; }

hipError_t hipStreamSynchronize(hipStream_t stream) {
  return on_stream(stream, [&] { return finish_on(stream, hipSuccess); });
}

hipError_t hipStreamQuery(hipStream_t stream) { return hipStreamSynchronize(stream); }

hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void* data) {
  if (!function) return finish(hipErrorInvalidValue);
  return on_stream(stream, [&] {
    reach_callback(stream);
    function(data);
    return finish(hipSuccess);
  });
}

hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t callback, void* data,
                                unsigned flags) {
  if (!callback || flags != 0) return finish(hipErrorInvalidValue);
  return on_stream(stream, [&] {
    reach_callback(stream);
    callback(stream, hipSuccess, data);
    return finish(hipSuccess);
  });
}

// A capture cannot begin, so no stream is ever in one.
hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  return on_stream(stream, [&] { return answer(status, hipStreamCaptureStatusNone); });
}

hipError_t hipStreamGetCaptureInfo(hipStream_t stream, hipStreamCaptureStatus* status,
                                   unsigned long long*) {
  return hipStreamIsCapturing(stream, status);
}

hipError_t hipStreamGetCaptureInfo_v2(hipStream_t stream, hipStreamCaptureStatus* status,
                                      unsigned long long*, hipGraph_t*, const hipGraphNode_t**,
                                      size_t*) {
  return hipStreamIsCapturing(stream, status);
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  thread_local hipStreamCaptureMode current = hipStreamCaptureModeGlobal;
  if (!mode) return finish(hipErrorInvalidValue);
  std::swap(*mode, current);
  return finish(hipSuccess);
}

}  // extern "C"
