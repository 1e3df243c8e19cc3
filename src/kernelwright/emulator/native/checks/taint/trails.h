// The history of a tainted value. One that is stored in global memory outlives its kernel.
#pragma once

#include "checks/taint/origin.h"
#include "engine/records.h"

namespace emulator::taint {

struct Trail {
  // Its Rank, and kComputed once a result has been stored.
  Origin kind;
  // The memory that was read, such as "shared memory that nobody wrote". Empty for a shuffle.
  std::string memory;
  // The read, then what became of the value.
  std::vector<Place> places;
  std::string kernel = {};
};

// The `memory` of a trail that starts in an allocation of this size.
std::string unwritten_global(uint64_t bytes);

// The number for a Mark. It is 0 if there are too many.
uint16_t number_of(const Trail& trail);
const Trail& trail_numbered(uint16_t number);

}  // namespace emulator::taint
