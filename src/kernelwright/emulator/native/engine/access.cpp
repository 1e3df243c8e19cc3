#include "engine/access.h"

#include "engine/block.h"

namespace emulator {

void Access::locate(Wave& wave, Segment segment) {
  const auto lanes_in = [&](Segment wanted, uint64_t window) {
    if (segment != Segment::flat) return segment == wanted ? lanes : 0;
    Lanes is_inside;
    EACH_LANE(lane) is_inside[lane] = addresses[lane] >> 32 == window >> 32;
    return nonzero(is_inside) & lanes;
  };
  shared_lanes = lanes_in(Segment::shared, kSharedWindow);
  private_lanes = lanes_in(Segment::scratch, kPrivateWindow);
  if (!shared_lanes && !private_lanes) return;
  EACH_LANE(lane) offsets[lane] = addresses[lane];

  const uint64_t size = wave.block->shared_bytes();
  const auto shared = reinterpret_cast<uint64_t>(wave.block->shared());
  for (const int lane : lanes_of(shared_lanes)) {
    addresses[lane] = shared + offsets[lane];
    if (uint64_t{offsets[lane]} + bytes <= size) [[likely]]
      continue;
    addresses[lane] = shared + size;
    stray_lanes |= Mask{1} << lane;
  }
  shared_lanes &= ~stray_lanes;
  const auto own = reinterpret_cast<uint64_t>(wave.private_memory.data());
  for (const int lane : lanes_of(private_lanes)) {
    addresses[lane] = own + uint64_t{wave.private_bytes} * lane + offsets[lane];
  }
}

uint64_t fresh_spare_bytes() {
  thread_local std::array<Lanes, 2> spare;
  return reinterpret_cast<uint64_t>(std::memset(spare.data(), kFreshByte, sizeof spare));
}

void Access::divert(Mask diverted) {
  for (int lane = kLanes - 1; is_contiguous && lane > 0; --lane) addresses[lane] = address(lane);
  is_contiguous = false;
  const uint64_t spare = fresh_spare_bytes();
  for (const int lane : lanes_of(diverted)) addresses[lane] = spare + 16 * lane;
  private_lanes &= ~diverted;
  stray_lanes |= diverted;
}

Mask Access::lanes_apart() const {
  if (is_contiguous) return 0;
  Lanes is_apart;
  is_apart[0] = true;
  for (int lane = 1; lane < kLanes; ++lane) {
    is_apart[lane] = addresses[lane] - addresses[lane - 1] > bytes;
  }
  return nonzero(is_apart);
}

void AllocationCache::reset(std::vector<Allocation> own) {
  own_ = std::move(own);
  recent_.fill({});
}

Allocation AllocationCache::look_up(uint64_t address) const {
  for (const Allocation& each : own_) {
    if (each.holds(address, 1)) return each;
  }
  return allocation_at(address).value_or(Allocation{});
}

}  // namespace emulator
