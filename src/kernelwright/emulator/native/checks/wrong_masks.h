// Explains the trap with which HIP answers a wrong mask in a function such as __shfl_sync.
#pragma once

#include <map>

#include "engine/stop.h"
#include "isa/common/events.h"

namespace emulator {

class WrongMasks {
 public:
  void on(Block&, const event::BlockStart&) { explained_.clear(); }
  void on(Wave& wave, const event::Probe& probe);
  void on(Wave& wave, const event::Trap&);

 private:
  // By the wave's index. The compiler may give several calls one trap, which then has no line, so
  // the explanation is made at the comparison.
  std::map<int, Stop> explained_;
};

}  // namespace emulator
