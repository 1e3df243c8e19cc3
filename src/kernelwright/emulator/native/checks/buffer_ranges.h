// Finds a lane that a buffer's range drops by accident, because its offset is negative or 2 GB or
// more. A buffer with a true size is meant to drop what is outside it, and gets no finding.
#pragma once

#include "isa/common/events.h"

namespace emulator {

class BufferRanges {
 public:
  void on(Wave& wave, const event::Load& load) {
    if (load.access.dropped_lanes) check_read(wave, load.access);
  }
  void on(Wave& wave, const event::Store& store) {
    if (store.access.dropped_lanes) check_change(wave, store.access, "a write");
  }
  void on(Wave& wave, const event::Atomic& atomic) {
    if (atomic.access.dropped_lanes) check_change(wave, atomic.access, "an atomic update");
  }

 private:
  static void check_read(Wave& wave, const Access& access);
  static void check_change(Wave& wave, const Access& access, const char* noun);
};

}  // namespace emulator
