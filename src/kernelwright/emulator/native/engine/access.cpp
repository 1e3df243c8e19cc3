#include "engine/access.h"

#include "engine/block.h"

namespace emulator {
namespace {

void locate_shared(Access& access, Block& block) {
  const uint32_t size = block.shared_bytes(), bytes = access.bytes;
  const auto start = reinterpret_cast<uint64_t>(block.shared());
  // The first offset at which the bytes do not fit.
  const uint32_t limit = size < bytes ? 0 : size - bytes + 1;
  Lanes is_stray;
  EACH_LANE(lane) is_stray[lane] = access.offsets[lane] >= limit;
  access.stray_lanes |= nonzero(is_stray) & access.shared_lanes;
  const auto place = [&](int lane) {
    access.addresses[lane] = start + (is_stray[lane] ? size : access.offsets[lane]);
  };
  if (access.shared_lanes == access.lanes) {
    EACH_LANE(lane) place(lane);
  } else {
    for (const int lane : lanes_of(access.shared_lanes)) place(lane);
  }
  access.shared_lanes &= ~access.stray_lanes;
}

}  // namespace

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

  if (shared_lanes) locate_shared(*this, *wave.block);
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

Mask Access::lanes_outside(const Allocation& allocation) const {
  if (allocation.size < bytes) return global_lanes();
  const uint64_t start = allocation.start, last = allocation.size - bytes;
  Lanes is_outside;
  if (is_contiguous) {
    EACH_LANE(lane) is_outside[lane] = address(lane) - start > last;
  } else {
    EACH_LANE(lane) is_outside[lane] = addresses[lane] - start > last;
  }
  return nonzero(is_outside) & global_lanes();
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
