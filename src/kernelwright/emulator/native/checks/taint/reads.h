// The reads that have given one block tainted values, and the findings when those are used.
#pragma once

#include <map>
#include <set>

#include "checks/deferred_faults.h"
#include "checks/taint/trails.h"
#include "engine/memory.h"

namespace emulator::taint {

class Reads {
 public:
  // Each gives the origin of what the wave's current instruction reads.
  Origin of_shared(const Wave& wave);
  // `trail` is that of the bytes' Mark, if they have one.
  Origin of_global(const Wave& wave, const Allocation& allocation, uint64_t address,
                   uint16_t trail);
  Origin of_lane(const Wave& wave, int lane, Rank rank);
  Origin of_deferred(uint32_t index) const;

  // The number of the trail for a value that the current instruction stores. It may be 0.
  uint16_t trail_of_store(const Wave& wave, Origin origin);

  // Fails or warns. `use` is the object of "... reaches".
  void report(const Wave& wave, int lane, Origin origin, const char* use);
  // For a use that a sound program might make, though another use of that value would fail.
  void warn_of(const Wave& wave, int lane, Origin origin, const char* use);
  void report_branch(const Wave& wave, int lane, Origin origin);
  // Whether it is the value of a read that races. What that decides needs no proof.
  bool is_racing(Origin origin) const;

  DeferredFaults deferred;

 private:
  // A hash of the read's place, then whatever else its trail depends on.
  using Key = std::array<uint64_t, 4>;

  template <typename Describe>
  Origin origin_for(const Key& key, Describe describe);
  Stop stop_for(const Wave& wave, int lane, Origin origin, const char* use) const;

  std::vector<Trail> trails_;
  std::map<Key, Origin> origins_;
  // By the origin and the place of the store, or of the use.
  std::map<std::pair<Origin, uint64_t>, uint16_t> stored_;
  std::set<std::pair<Origin, uint64_t>> reported_;
};

}  // namespace emulator::taint
