// Compares new work with the earlier work that nothing orders it after.
#include "streams/host_races.h"
#include "streams/reports.h"
#include "streams/state.h"

namespace emulator::streams {
namespace {

// To watch an allocation takes two system calls, which cost more than a small launch. Host code
// seldom touches device memory at all, so that is watched only after each origin's first runs.
constexpr uint64_t kRunsWatchedOnDevice = 16;

bool is_atomic(const Use& use) { return use.kind == Kind::atomic || use.kind == Kind::poll; }

bool can_race(const Use& earlier, const Use& later) {
  if (earlier.is_inherited) return later.is_write();
  if (is_atomic(earlier) && is_atomic(later)) return false;
  // Either order leaves the same bytes, as when both set one flag.
  if (earlier.kind == Kind::write && later.kind == Kind::rewrite) return false;
  return earlier.is_write() || later.is_write();
}

// Two kernels can order themselves, with a flag or a lock and its fences.
bool is_handshake(const Use& earlier, const Use& later) {
  return earlier.origin->kernel && !earlier.is_inherited && earlier.is_write() &&
         is_atomic(later) && (earlier.has_fence || later.has_fence);
}

// Calls `act` with each unordered earlier use that satisfies `matters` and has bytes in common.
template <typename Act>
void each_rival(const Use& use, bool (*matters)(const Use&, const Use&), Act act) {
  for (const Use& earlier : state().histories[use.allocation.start].uses) {
    if (!state().order.is_before(earlier.moment, use.moment.stream) && matters(earlier, use) &&
        earlier.meets(use)) {
      act(earlier);
    }
  }
}

void report_races(const std::vector<Use>& uses) {
  Order& order = state().order;
  for (const Use& use : uses) {
    each_rival(use, is_handshake, [&](const Use& earlier) {
      order.stream_waits(use.moment.stream, order.so_far(earlier.moment.stream));
    });
  }
  for (const Use& use : uses) {
    each_rival(use, can_race, [&](const Use& earlier) { report_race(earlier, use); });
  }
}

}  // namespace

void submit(Origin origin, StreamHandle stream, Submission work) {
  static auto& runs_by_origin = *new std::map<Origin, uint64_t>;
  std::lock_guard lock(state().mutex);
  Order& order = state().order;
  const Moment moment = order.next_moment(state().find(stream));
  origin.ignores_torch_stream =
      moment.stream == kDefaultStream && state().find(torch_stream()) != kDefaultStream;
  auto& [kept_origin, runs] = *runs_by_origin.try_emplace(std::move(origin)).first;
  const bool watches_device = ++runs <= kRunsWatchedOnDevice;

  std::map<uint64_t, Allocation> to_watch;
  for (Use& use : work.uses) {
    use.moment = moment;
    use.origin = &kept_origin;
    state().histories[use.allocation.start].drop_ended(order);
    if (watches_device || use.allocation.space != Space::device) {
      to_watch[use.allocation.start] = use.allocation;
    }
  }
  report_races(work.uses);
  if (work.host_waits) {
    synchronize_event(order.so_far(moment.stream));
  } else {
    for (Use& use : work.uses) state().histories[use.allocation.start].add(std::move(use), order);
  }
  for (const auto& [start, allocation] : to_watch) watch(allocation);
}

}  // namespace emulator::streams
