// The screen's test of one block's shared memory.
#pragma once

#include "checks/races/cells.h"

namespace emulator::races {

class SharedScreen {
 public:
  void start(uint32_t bytes);
  void pass_barrier();
  // Returns what `Cells::mark` does.
  uint32_t mark(const Wave& wave, const Operation& operation);

 private:
  struct Read {
    std::array<uint32_t, kLanes> offsets;
    Mask lanes;
    uint32_t bytes;
    Stamp stamp;
  };

  void mark_waiting_reads();

  Stamp stamp_;
  Cells cells_;
  // Reads cannot race unless something changes before the next barrier, and often nothing does.
  // So they wait here until then.
  std::vector<Read> waiting_reads_;
  bool has_changed_ = false;
};

}  // namespace emulator::races
