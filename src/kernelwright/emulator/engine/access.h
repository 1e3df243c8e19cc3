// One instruction's access to memory, and the check that it stays within bounds.
#pragma once

#include "engine/memory.h"
#include "engine/wave.h"

namespace emulator {

enum class Segment { global, shared, scratch, flat };

struct Access {
  // Flat addresses, which `locate` turns into the host's.
  alignas(64) uint64_t addresses[kLanes];
  Mask lanes;
  uint32_t bytes;
  // As in "a write of 4 bytes".
  const char* noun;

  // Set by `locate`. The other lanes are in global memory.
  Mask shared_lanes;
  Mask private_lanes;
  // Whether each lane of the wave is in global memory, straight after the lane before it.
  bool is_contiguous;

  uint8_t* pointer(int lane) const { return reinterpret_cast<uint8_t*>(addresses[lane]); }
  Mask global_lanes() const { return lanes & ~shared_lanes & ~private_lanes; }
};

// Stops the kernel if a lane is out of bounds.
void locate(Wave& wave, Segment segment, Access& access);
// The same for a scalar load, which the compiler may have rounded up to whole words.
const void* locate_scalar(Wave& wave, uint64_t address, uint32_t bytes);

// The allocations that one core has used lately in one launch, so that it seldom needs the lock.
class AllocationCache {
 public:
  // `own` is the memory that belongs to the launch, such as its arguments.
  void reset(std::vector<Allocation> own);
  // The allocation that holds the address. It is empty if there is none.
  const Allocation& find(uint64_t address);

 private:
  std::vector<Allocation> own_;
  std::array<Allocation, 61> recent_;
};

}  // namespace emulator
