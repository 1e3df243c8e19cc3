// Faults of a load that are reported only if the loaded value is used. The compiler may let lanes
// or waves read what they will not need, where the source has a guard.
#pragma once

#include <map>
#include <utility>

#include "engine/stop.h"
#include "isa/common/instruction.h"

namespace emulator {

struct DeferredFaults {
  struct Read {
    int word;
    Mask lanes;
    uint32_t bits;
    // In `stops`.
    uint32_t index;
  };

  // Taints these lanes of one word of what the current load reads. A scalar load has only lane 0.
  // `describe` gives the Stop, whose fault may be a warning. It is called once for each
  // instruction.
  template <typename Describe>
  [[gnu::cold, gnu::noinline]] void add(const Wave& wave, int word, Mask lanes, Describe describe,
                                        uint32_t bits = ~0u) {
    static char caller;
    const auto [known, is_new] =
        indexes.try_emplace({wave.current->address, &caller}, stops.size());
    if (is_new) stops.push_back(describe());
    of_this_load.push_back({word, lanes, bits, known->second});
  }

  std::vector<Read> of_this_load;
  std::vector<Stop> stops;
  std::map<std::pair<uint32_t, const void*>, uint32_t> indexes;
};

}  // namespace emulator
