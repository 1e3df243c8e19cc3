#include "checks/races/cells.h"

namespace emulator::races {
namespace {

// Each lane has `count` cells from its index on. Copied side by side, they can be marked as
// vectors, and a cell that several lanes write does not seem to have been written twice.
template <int count>
uint32_t mark_gathered(uint32_t* cells, const uint32_t* indexes, const Stamp stamp) {
  alignas(64) uint32_t gathered[kLanes * count];
  constexpr size_t kBytes = count * sizeof *cells;
  for (int lane = 0; lane < kLanes; ++lane) {
    std::memcpy(gathered + lane * count, cells + indexes[lane], kBytes);
  }
  uint32_t found = 0;
  for (uint32_t& cell : gathered) found |= stamp.mark(cell);
  for (int lane = 0; lane < kLanes; ++lane) {
    std::memcpy(cells + indexes[lane], gathered + lane * count, kBytes);
  }
  return found;
}

}  // namespace

uint32_t Cells::mark_lanes(const uint32_t* offsets, Mask lanes, uint32_t bytes, const Stamp stamp) {
  const Runs runs(lanes, lanes_apart(offsets, bytes));
  if (std::popcount(runs.firsts) > 1) {
    // An inactive lane repeats an active one, which changes nothing.
    Lanes indexes;
    broadcast(offsets[first_lane(lanes)], indexes);
    copy_lanes(lanes, offsets, indexes);
    uint32_t all_bits = bytes;
    for (int lane = 0; lane < kLanes; ++lane) all_bits |= indexes[lane];
    fit(all_bits);
    const int shift = shift_;
    EACH_LANE(lane) indexes[lane] >>= shift;
    if (bytes >> shift == 1) return mark_gathered<1>(cells_.data(), indexes, stamp);
    if (bytes >> shift == 2) return mark_gathered<2>(cells_.data(), indexes, stamp);
    if (bytes >> shift == 4) return mark_gathered<4>(cells_.data(), indexes, stamp);
    if (bytes >> shift == 8) return mark_gathered<8>(cells_.data(), indexes, stamp);
  }
  uint32_t found = 0;
  runs.each([&](int first, int last) {
    found |= mark(offsets[first], offsets[last] + bytes - offsets[first], stamp);
  });
  return found;
}

}  // namespace emulator::races
