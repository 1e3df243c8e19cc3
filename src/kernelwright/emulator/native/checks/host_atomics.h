// Finds gfx90a's float atomics on coherent host memory, which cannot cross the bus and do nothing.
#pragma once

#include "isa/common/events.h"

namespace emulator {

struct HostAtomics {
  void on(Wave& wave, const event::Atomic& atomic);
};

}  // namespace emulator
