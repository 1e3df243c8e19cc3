// The time limit, and where the waves were when it ran out.
#pragma once

#include <map>

#include "engine/block.h"
#include "engine/stop.h"

namespace emulator {

bool is_past_deadline();

class Overdue {
 public:
  // Counts the waves of one core's blocks. `is_unfinished` is false if the core had done its part.
  void add(const std::vector<std::unique_ptr<Block>>& blocks, bool is_unfinished);
  // The `timeout` fault, unless the kernel finished.
  std::optional<Stop> stop() const;

 private:
  struct Group {
    int waves = 0;
    // The earliest wave's.
    uint64_t block = ~uint64_t{0};
    Stop stop;
  };

  bool is_unfinished_ = false;
  // By whether the waves wait at a barrier, then by their place.
  std::map<std::pair<bool, std::vector<uint64_t>>, Group> groups_;
};

}  // namespace emulator
