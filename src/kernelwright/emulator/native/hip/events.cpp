// Events. The time between two is the emulator's, and says nothing about a GPU's.
#include <chrono>
#include <optional>

#include "hip/handles.h"
#include "hip/streams.h"

namespace emulator::hip {
namespace {

struct Event {
  bool is_timed;
  std::optional<std::chrono::steady_clock::time_point> recorded = {};
};

Event* find_event(hipEvent_t handle) { return Handles<Event>::all().find(handle); }

}  // namespace
}  // namespace emulator::hip

using namespace emulator::hip;

extern "C" {

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  const Event created{.is_timed = !(flags & hipEventDisableTiming)};
  if (!event || (flags & hipEventInterprocess && created.is_timed)) {
    return finish(hipErrorInvalidValue);
  }
  return answer(event, Handles<Event>::all().add<hipEvent_t>(created));
}

hipError_t hipEventCreate(hipEvent_t* event) {
  return hipEventCreateWithFlags(event, hipEventDefault);
}

hipError_t hipEventDestroy(hipEvent_t event) {
  return finish(Handles<Event>::all().remove(event) ? hipSuccess : hipErrorInvalidHandle);
}

hipError_t hipEventRecord(hipEvent_t handle, hipStream_t stream) {
  Event* event = find_event(handle);
  if (!event || !is_stream(stream)) return finish(hipErrorInvalidHandle);
  event->recorded = std::chrono::steady_clock::now();
  return finish(hipSuccess);
}

// The flags matter only during a capture.
hipError_t hipEventRecordWithFlags(hipEvent_t event, hipStream_t stream, unsigned) {
  return hipEventRecord(event, stream);
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  return find_event(event) ? finish_waiting() : finish(hipErrorInvalidHandle);
}

hipError_t hipEventQuery(hipEvent_t event) { return hipEventSynchronize(event); }

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned) {
  return finish(find_event(event) && is_stream(stream) ? hipSuccess : hipErrorInvalidHandle);
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
  const Event *first = find_event(start), *last = find_event(stop);
  for (const Event* event : {first, last}) {
    if (!event || !event->is_timed || !event->recorded) return finish(hipErrorInvalidHandle);
  }
  const std::chrono::duration<float, std::milli> elapsed = *last->recorded - *first->recorded;
  return answer(milliseconds, elapsed.count());
}

}  // extern "C"
