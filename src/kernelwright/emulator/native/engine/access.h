// One instruction's access to memory.
#pragma once

#include "engine/memory.h"
#include "engine/wave.h"

namespace emulator {

enum class Segment { global, shared, scratch, flat };

// The lanes whose bytes neither overlap nor follow the bytes of the lane before.
template <typename Address>
Mask lanes_apart(const Address* addresses, uint32_t bytes) {
  Lanes is_apart;
  is_apart[0] = true;
  for (int lane = 1; lane < kLanes; ++lane) {
    is_apart[lane] = addresses[lane] - addresses[lane - 1] > bytes;
  }
  return nonzero(is_apart);
}

// Neighbouring lanes often have the same address, or one straight after another. They form a run.
struct Runs {
  Runs(Mask lanes, Mask apart)
      : firsts(lanes & (apart | ~(lanes << 1))), lasts(lanes & (firsts >> 1 | ~(lanes >> 1))) {}

  // Calls `visit` with the first and the last lane of each.
  [[gnu::always_inline]] void each(auto visit) const {
    lanes_of last(lasts);
    for (const int first : lanes_of(firsts)) {
      visit(first, *last);
      ++last;
    }
  }

  Mask firsts;
  Mask lasts;
};

struct Access {
  // Flat addresses, which `locate` turns into the host's.
  alignas(64) uint64_t addresses[kLanes];
  // For lanes that are not in global memory: the place in shared memory, or in the thread's own.
  // For dropped lanes: the place in the buffer.
  uint32_t offsets[kLanes];
  Mask lanes;
  uint32_t bytes;
  // Whether it must see other waves' writes, as a volatile or atomic access does; and whether
  // that goes for the waves of other blocks too.
  bool is_coherent;
  bool is_device_coherent;
  // Whether all lanes are in global memory, one straight after another. Then only the first
  // address is set, and `locate` is not needed.
  bool is_contiguous = false;
  Mask shared_lanes = 0;
  Mask private_lanes = 0;
  // Past the end of shared memory, or diverted. They get the address of some spare bytes.
  Mask stray_lanes = 0;
  // Active, but not among `lanes`: they are outside a buffer's range, and read 0 or write nothing.
  Mask dropped_lanes = 0;
  // Whether the range ends between two words of a lane. Each word is then an access of its own.
  bool is_cut = false;
  // Set if a lane is dropped: what its offset counts from, and the range's size if it has bytes.
  uint64_t buffer_start;
  uint32_t buffer_bytes;

  void locate(Wave& wave, Segment segment);
  // These lanes then read fresh bytes, and their writes are lost.
  void divert(Mask diverted);
  Mask global_lanes() const { return lanes & ~(shared_lanes | private_lanes | stray_lanes); }
  // Those whose register a load fills.
  Mask active_lanes() const { return lanes | dropped_lanes; }
  // Copying many lanes at once could tear a value that another core is writing or reading.
  bool may_copy_together() const { return !is_coherent && lanes == kAllLanes; }
  uint64_t address(int lane) const {
    return is_contiguous ? addresses[0] + lane * bytes : addresses[lane];
  }
  uint8_t* pointer(int lane) const { return reinterpret_cast<uint8_t*>(address(lane)); }
  // How many registers a lane's data fills.
  int words() const { return (bytes + 3) / 4; }

  // Calls `visit(address, bytes)` for each run among these lanes.
  [[gnu::always_inline]] void each_run(Mask among, auto visit) const {
    if (is_contiguous && among == kAllLanes) return visit(addresses[0], uint64_t{kLanes} * bytes);
    Runs(among, is_contiguous ? 0 : lanes_apart(addresses, bytes))
        .each([&](int first, int last) __attribute__((always_inline)) {
          visit(address(first), address(last) + bytes - address(first));
        });
  }
  // The lanes in global memory whose bytes are not all in this allocation.
  Mask lanes_outside(const Allocation& allocation) const;
};

// The address of fresh bytes that stand for no memory: 16 for each lane, until the next call.
uint64_t fresh_spare_bytes();

// The allocations that one core has used recently in one launch, so that it seldom needs the lock.
class AllocationCache {
 public:
  // `own` is the memory that belongs to the launch, such as its arguments.
  void reset(std::vector<Allocation> own);
  // The allocation that holds the address. It is empty if there is none.
  [[gnu::always_inline]] const Allocation& find(uint64_t address) {
    Allocation& entry = recent_[(address >> 18) * kScrambler >> 58];
    return entry.holds(address, 1) ? entry : entry = look_up(address);
  }

 private:
  // Multiplying by this spreads addresses over the top bits.
  static constexpr uint64_t kScrambler = 0x9e3779b97f4a7c15;
  Allocation look_up(uint64_t address) const;

  std::vector<Allocation> own_;
  std::array<Allocation, 64> recent_;
};

}  // namespace emulator
