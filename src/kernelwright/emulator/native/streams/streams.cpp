#include "streams/streams.h"

#include "streams/host_races.h"
#include "streams/state.h"

namespace emulator::streams {
namespace {

constexpr uintptr_t kPerThreadHandle = 2;

// HIP makes it at its first use, as a blocking stream, and destroys it when its thread ends.
struct PerThreadStream {
  PerThreadStream() { create(this, true); }
  ~PerThreadStream() { destroy(this); }
};

}  // namespace

// Never destroyed: tensors are still freed while the process exits.
State& state() {
  static State& only = *new State;
  return only;
}

StreamIndex State::find(StreamHandle stream) {
  if (reinterpret_cast<uintptr_t>(stream) != kPerThreadHandle) return order.find(stream);
  thread_local const PerThreadStream own;
  return order.find(&own);
}

void create(StreamHandle stream, bool is_blocking) {
  std::lock_guard lock(state().mutex);
  state().order.add(stream, is_blocking);
}

void destroy(StreamHandle stream) {
  std::lock_guard lock(state().mutex);
  synchronize(stream);
  state().order.remove(stream);
}

bool exists(StreamHandle stream) {
  std::lock_guard lock(state().mutex);
  return reinterpret_cast<uintptr_t>(stream) <= kPerThreadHandle ||
         state().find(stream) != kDefaultStream;
}

VectorClock record_event(StreamHandle stream) {
  std::lock_guard lock(state().mutex);
  return state().order.so_far(state().order.next_moment(state().find(stream)).stream);
}

void wait_for_event(StreamHandle stream, const VectorClock& event) {
  std::lock_guard lock(state().mutex);
  state().order.stream_waits(state().order.next_moment(state().find(stream)).stream, event);
}

void synchronize_event(const VectorClock& event) {
  std::lock_guard lock(state().mutex);
  state().order.host_waits(event);
  stop_watching_ended_work();
}

// To wait for the default stream is to wait for the blocking ones too, but not the other way round.
void synchronize(StreamHandle stream) {
  std::lock_guard lock(state().mutex);
  const StreamIndex index = state().find(stream);
  synchronize_event(index == kDefaultStream ? record_event(stream) : state().order.so_far(index));
}

void synchronize_device() {
  std::lock_guard lock(state().mutex);
  state().order.host_waits_for_all();
  stop_watching_ended_work();
}

void forget(const void* start) {
  std::lock_guard lock(state().mutex);
  stop_watching(reinterpret_cast<uint64_t>(start));
  state().histories.erase(reinterpret_cast<uint64_t>(start));
}

StreamHandle& torch_stream() {
  thread_local StreamHandle current = nullptr;
  return current;
}

bool may_overlap_other_work(StreamHandle stream) {
  std::lock_guard lock(state().mutex);
  return state().order.is_any_unordered(state().find(stream));
}

}  // namespace emulator::streams
