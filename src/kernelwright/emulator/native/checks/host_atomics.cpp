#include "checks/host_atomics.h"

#include "engine/block.h"

namespace emulator {

void HostAtomics::on(Wave& wave, const event::Atomic& atomic) {
  if (!atomic.is_float || target().features & kCdna3) return;
  Mask lost = 0;
  for (const int lane : lanes_of(atomic.access.global_lanes())) {
    const Allocation& allocation = wave.block->allocations().find(atomic.access.address(lane));
    lost |= Mask{allocation.is_coherent_host} << lane;
  }
  if (!lost) return;
  fail(*wave.block, stop_at(wave, first_lane(lost), Outcome::faulted, kHipDiffers,
                            "a hardware float atomic does nothing to coherent host memory on " +
                                std::string(target().arch)));
  atomic.access.divert(lost);
}

}  // namespace emulator
