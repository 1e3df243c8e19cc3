// Faults of a load that are reported only if the loaded value is used. The compiler may let lanes
// or waves read what they will not need, where the source has a guard.
#pragma once

#include <map>
#include <utility>

#include "engine/stop.h"
#include "isa/common/instruction.h"

namespace emulator {

// The address of the load that a tainted value came from, or 0 for a clean value.
using Origin = uint32_t;
// Added to that address if the load has a deferred fault. Or else it read uninitialised memory.
constexpr Origin kDeferred = 1;

class DeferredFaults {
 public:
  // Taints these lanes of one word of what the current load reads. `describe` gives its Stop.
  template <typename Describe>
  [[gnu::cold, gnu::noinline]] void add(const Wave& wave, int word, Mask lanes, Describe describe) {
    const Origin origin = wave.current->address | kDeferred;
    if (!stops_.contains(origin)) stops_.emplace(origin, describe());
    lanes_[word] |= lanes;
  }

  Mask take_lanes(int word) { return std::exchange(lanes_[word], 0); }
  const Stop& stop_for(Origin origin) const { return stops_.at(origin); }

 private:
  std::map<Origin, Stop> stops_;
  Mask lanes_[4] = {};
};

}  // namespace emulator
