#include "checks/side_effects.h"

#include "engine/block.h"

namespace emulator {

void SideEffects::on(Wave& wave, const event::GridBarrier&) {
  if (is_on && !wave.awaited_arrivals) throw Stop{};
  has_read_global |= is_on;
}

void SideEffects::check(Wave& wave, const event::Store& store) {
  const Access& access = store.access;
  for (const int lane : lanes_of(access.lanes & ~access.private_lanes)) {
    if (store.changes_memory(wave, lane)) throw Stop{};
  }
  // A store changes nothing only for as long as nobody else writes there.
  read(wave, access);
}

void SideEffects::check(Wave& wave, const event::Atomic& atomic) {
  const Access& access = atomic.access;
  for (const int lane : lanes_of(access.lanes)) {
    u64 old = 0;
    std::memcpy(&old, access.pointer(lane), access.bytes);
    const u64 updated = atomic.apply(old, wave.lane_value(atomic.data, access.words(), lane),
                                     wave.lane_value(atomic.expected, access.words(), lane));
    if (std::memcmp(&old, &updated, access.bytes)) throw Stop{};
  }
  read(wave, access);
}

void SideEffects::read(Wave& wave, const Access& access) {
  for (const int lane : lanes_of(access.global_lanes())) read(wave, access.address(lane));
}

void SideEffects::read(Wave& wave, uint64_t address) {
  if (wave.block->allocations().find(address).is_host_visible()) throw Stop{};
  has_read_global = true;
}

}  // namespace emulator
