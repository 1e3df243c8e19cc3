// The list of checks. Each is a class with a member `on(Wave&, const event::X&)`, or
// `on(Block&, ...)`, for each event of isa/common/events.h that it needs. Each block has one object
// of each class, which later blocks reuse. A check stops the kernel by throwing a Stop.
//
// The calls are bound when this is compiled, so an event that no check takes costs nothing.
#pragma once

#include <tuple>

#include "checks/array_overruns.h"
#include "checks/bounds.h"
#include "checks/buffer_ranges.h"
#include "checks/direct_load_waits.h"
#include "checks/host_atomics.h"
#include "checks/missing_waits.h"
#include "checks/races/races.h"
#include "checks/side_effects.h"
#include "checks/stream_uses.h"
#include "checks/taint/detour_guard.h"
#include "checks/taint/taint.h"
#include "checks/wrong_masks.h"
#include "hunt/listener.h"
#include "hunt/page_saver.h"

namespace emulator {

template <typename Observer, typename Source, typename Event>
concept Observes =
    requires(Observer observer, Source& source, const Event& event) { observer.on(source, event); };

template <typename... Each>
struct ObserverList {
  template <typename Event>
  static constexpr bool kObserves = (Observes<Each, Wave, Event> || ...);

  template <typename Source, typename Event>
  [[gnu::always_inline]] void notify(Source& source, const Event& event) {
    if (listener) [[unlikely]] {
      if constexpr (Observes<hunt::Listener, Source, Event>) listener->on(source, event);
      return;
    }
    const auto tell = [&]<typename Observer>(Observer& observer) {
      if constexpr (Observes<Observer, Source, Event>) observer.on(source, event);
    };
    (tell(std::get<Each>(all)), ...);
  }

  std::tuple<Each...> all;
  // Takes their place while the launch of a failed test is run again.
  hunt::Listener* listener = nullptr;
};

// They are called in this order. Those after Bounds see only valid addresses.
// StreamUses comes before any that reads memory, since it lifts the protection of pages.
// Taint is last, since it carries the faults that the others defer.
using Observers = ObserverList<DetourGuard, Bounds, BufferRanges, GlobalOverruns, SharedOverruns,
                               HostAtomics, MissingWaits, DirectLoadWaits, WrongMasks, StreamUses,
                               hunt::PageSaver, SideEffects, Races, Taint>;

}  // namespace emulator
