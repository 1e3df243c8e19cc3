// The quick test of one block's accesses: whether any other wave might race with them.
#pragma once

#include "checks/races/search.h"
#include "checks/races/shared_screen.h"

namespace emulator::races {

class Screen {
 public:
  void start(const Block& block, Search& search);
  void pass_barrier();

  // Both ask for a run in order if there may be a race.
  void mark_shared(Wave& wave, const Operation& operation);
  // Says whether any of the lanes is in memory that is watched.
  bool mark_global(Wave& wave, const Operation& operation);

  bool is_watched(uint64_t address) { return region_at(address).is_watched(); }
  // The quick answer for most loads. Others may need no mark either.
  bool is_plain_read_of_input(const Access& access) {
    if (access.is_contiguous) return !is_watched(access.addresses[0]);
    if (!access.lanes || access.lanes != access.global_lanes() || access.is_coherent) return false;
    const Region& region = region_at(access.addresses[first_lane(access.lanes)]);
    return !region.is_watched() && !access.lanes_outside(region.allocation);
  }

 private:
  Region& region_at(uint64_t address) {
    for (Region* region : regions_) {
      if (address - region->allocation.start < region->allocation.size) return *region;
    }
    return find_region(address);
  }
  Region& find_region(uint64_t address);
  bool admit(Region& region, const Operation& operation);
  void conclude(Wave& wave, const Operation& operation, uint32_t found);

  const Block* block_;
  Search* search_;
  Stamp global_stamp_;
  SharedScreen shared_;
  // The last few, which are good for one generation of the footprint.
  std::vector<Region*> regions_;
  uint64_t generation_ = 0;
};

}  // namespace emulator::races
