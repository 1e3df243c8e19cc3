// Shares out the blocks of a launch among the cores.
#pragma once

#include <optional>

#include "engine/stop.h"

namespace emulator {

struct Ending {
  std::vector<Fault> warnings;
  std::optional<Stop> stop;
};

// Runs all blocks and prints what they printed. Of several faults, returns the earliest block's.
Ending run_grid(const Launch& launch);

}  // namespace emulator
