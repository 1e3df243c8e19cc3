// Watches the copies of waves that HangCheck runs. It stops one that is about to change memory, or
// to read memory that the host may change, since such a wave may yet end.
#pragma once

#include "isa/common/events.h"

namespace emulator {

class SideEffects {
 public:
  void on(Wave& wave, const event::GridBarrier&);
  // Copies are always traced, so other waves pay almost nothing.
  template <typename Event>
    requires requires(Event event) { event.access; } || std::is_same_v<Event, event::ScalarLoad>
  void on(Wave& wave, const Event& event) {
    if (wave.is_traced && is_on) check(wave, event);
  }

  bool is_on = false;
  bool has_read_global = false;

 private:
  void check(Wave& wave, const event::Load& load) { read(wave, load.access); }
  void check(Wave& wave, const event::ScalarLoad& load) { read(wave, load.address); }
  void check(Wave& wave, const event::Store& store);
  void check(Wave& wave, const event::Atomic& atomic);
  void read(Wave& wave, const Access& access);
  void read(Wave& wave, uint64_t address);
};

}  // namespace emulator
