// Finds accesses outside an allocation, the block's shared memory or the thread's private memory.
#pragma once

#include "isa/common/events.h"

namespace emulator {

struct Bounds {
  void on(Wave& wave, const event::Load& load);
  void on(Wave& wave, const event::Store& store);
  void on(Wave& wave, const event::Atomic& atomic);
  void on(Wave& wave, const event::ScalarLoad& load);
};

}  // namespace emulator
