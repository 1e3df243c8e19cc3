// Events. The time between two is the emulator's, and says nothing about a GPU's.
#include <bit>
#include <chrono>
#include <optional>

#include "hip/handles.h"
#include "hip/streams.h"

namespace emulator::hip {
namespace {

struct Event {
  bool is_timed;
  std::optional<std::chrono::steady_clock::time_point> recorded = {};
  streams::VectorClock work = {};
};

// A program may record an event on one thread while it waits for it on another.
std::mutex events_mutex;

bool are_event_flags(unsigned flags) {
  const unsigned releases =
      hipEventReleaseToDevice | hipEventReleaseToSystem | hipEventDisableSystemFence;
  const unsigned others = hipEventBlockingSync | hipEventDisableTiming | hipEventInterprocess;
  return !(flags & ~(releases | others)) && std::popcount(flags & releases) <= 1 &&
         (flags & hipEventDisableTiming || !(flags & hipEventInterprocess));
}

streams::VectorClock work_before(const Event& event) {
  std::lock_guard lock(events_mutex);
  return event.work;
}

Event* find_event(hipEvent_t handle) { return Handles<Event>::all().find(handle); }

}  // namespace
}  // namespace emulator::hip

using namespace emulator;
using namespace emulator::hip;

extern "C" {

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  if (!event) return finish(hipErrorInvalidValue);
  if (!are_event_flags(flags)) return reject_flags(flags);
  const Event created{.is_timed = !(flags & hipEventDisableTiming)};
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
  std::lock_guard lock(events_mutex);
  event->work = streams::record_event(stream);
  event->recorded = std::chrono::steady_clock::now();
  return finish(hipSuccess);
}

// The flags matter only during a capture.
hipError_t hipEventRecordWithFlags(hipEvent_t event, hipStream_t stream, unsigned flags) {
  if (flags > hipEventRecordExternal) return reject_flags(flags);
  return hipEventRecord(event, stream);
}

hipError_t hipEventSynchronize(hipEvent_t handle) {
  const Event* event = find_event(handle);
  if (!event) return finish(hipErrorInvalidHandle);
  streams::synchronize_event(work_before(*event));
  return finish_waiting();
}

hipError_t hipEventQuery(hipEvent_t event) { return hipEventSynchronize(event); }

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t handle, unsigned flags) {
  if (flags > hipEventWaitExternal) return reject_flags(flags);
  const Event* event = find_event(handle);
  if (!event || !is_stream(stream)) return finish(hipErrorInvalidHandle);
  streams::wait_for_event(stream, work_before(*event));
  return finish(hipSuccess);
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
  const Event *first = find_event(start), *last = find_event(stop);
  for (const Event* event : {first, last}) {
    if (!event || !event->is_timed || !event->recorded) return finish(hipErrorInvalidHandle);
  }
  // On a GPU it succeeds only once both have been reached.
  for (const Event* event : {first, last}) streams::synchronize_event(work_before(*event));
  const std::chrono::duration<float, std::milli> elapsed = *last->recorded - *first->recorded;
  return answer(milliseconds, elapsed.count());
}

}  // extern "C"
