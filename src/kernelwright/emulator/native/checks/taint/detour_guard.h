// Stops a copy that Detours runs before it does what others could see.
#pragma once

#include "isa/common/events.h"

namespace emulator {

namespace taint {

// `unknown` is for a way that faults, or that is too long to follow.
enum class Effect { none, store, barrier, unknown };

}  // namespace taint

struct DetourGuard {
  void on(Wave&, const event::Store& store) const { check(store.access); }
  void on(Wave&, const event::Atomic& atomic) const { check(atomic.access); }
  void on(Wave&, const event::GridBarrier&) const {
    if (is_on) throw taint::Effect::barrier;
  }

  void check(const Access& access) const {
    if (is_on && (access.global_lanes() || (guards_shared && access.shared_lanes))) {
      throw taint::Effect::store;
    }
  }

  bool is_on = false;
  bool guards_shared = false;
};

}  // namespace emulator
