// One instruction's access to memory, and the check that it stays within bounds.
#pragma once

#include "engine/memory.h"
#include "engine/wave.h"

namespace emulator {

enum class Segment { global, shared, scratch, flat };
enum class Use { read, write, update };

struct Access {
  // Flat addresses, which `locate` turns into the host's.
  alignas(64) uint64_t addresses[kLanes];
  Mask lanes;
  uint32_t bytes;
  Use use;

  // Set by `locate`. The other lanes are in global memory.
  Mask shared_lanes;
  Mask private_lanes;
  // For a read that goes outside shared memory, the taint of what it finds there.
  Origin stray;
  // Whether all lanes are in global memory, one straight after another. Then only the first
  // address is set.
  bool is_contiguous;

  uint8_t* pointer(int lane) const { return reinterpret_cast<uint8_t*>(addresses[lane]); }
  Mask global_lanes() const { return lanes & ~shared_lanes & ~private_lanes; }
};

// Stops the kernel if a lane is out of bounds.
void locate(Wave& wave, Segment segment, Access& access);
// The quick way for 64 lanes that follow each other from `first`. False if that is out of bounds.
bool locate_contiguous(Wave& wave, uint64_t first, Access& access);
// The same as `locate` for a scalar load, which the compiler may have rounded up to whole words.
const void* locate_scalar(Wave& wave, uint64_t address, uint32_t bytes);

// The allocations that one core has used lately in one launch, so that it seldom needs the lock.
class AllocationCache {
 public:
  // `own` is the memory that belongs to the launch, such as its arguments.
  void reset(std::vector<Allocation> own);
  // The allocation that holds the address. It is empty if there is none.
  const Allocation& find(uint64_t address) {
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
