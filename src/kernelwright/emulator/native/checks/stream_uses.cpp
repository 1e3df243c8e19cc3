#include "checks/stream_uses.h"

#include "engine/block.h"
#include "streams/footprint.h"

namespace emulator {
namespace {

[[gnu::always_inline]] inline void add_to_footprint(streams::Footprint& footprint,
                                                    streams::Kind kind, const Access& access,
                                                    Mask lanes) {
  if (!lanes) return;
  access.each_run(lanes,
                  [&](uint64_t start, uint64_t bytes) { footprint.add(kind, start, bytes); });
}

Mask lanes_that_change_nothing(Wave& wave, const event::Store& store) {
  Mask same = 0;
  for (const int lane : lanes_of(store.access.global_lanes())) {
    same |= Mask{!store.changes_memory(wave, lane)} << lane;
  }
  return same;
}

bool is_in_hosts_memory(Wave& wave, const Access& access) {
  const Mask lanes = access.global_lanes();
  return lanes &&
         streams::is_hosts(wave.block->allocations().find(access.address(first_lane(lanes))));
}

}  // namespace

void StreamUses::on(Block& block, const event::BlockStart&) {
  streams::Footprint*& of_core = block.dispatch().footprint;
  if (!of_core) of_core = &streams::new_footprint(block.allocations());
  footprint_ = block.is_copy() ? nullptr : of_core;
}

void StreamUses::on(Wave&, const event::Load& load) {
  const Access& access = load.access;
  const auto kind = access.is_coherent ? streams::Kind::poll : streams::Kind::read;
  if (footprint_) add_to_footprint(*footprint_, kind, access, access.global_lanes());
}

void StreamUses::on(Wave& wave, const event::Store& store) {
  using streams::Kind;
  const Access& access = store.access;
  const Mask lanes = access.global_lanes();
  if (!footprint_ || !lanes) return;
  if (access.is_coherent) {
    footprint_->signals_host |= is_in_hosts_memory(wave, access);
    return add_to_footprint(*footprint_, Kind::atomic, access, lanes);
  }
  if (!footprint_->tells_rewrites) return add_to_footprint(*footprint_, Kind::write, access, lanes);
  // Whatever races with a rewrite races with a write, so a lane may count as both.
  add_to_footprint(*footprint_, Kind::rewrite, access, lanes);
  add_to_footprint(*footprint_, Kind::write, access,
                   lanes & ~lanes_that_change_nothing(wave, store));
}

void StreamUses::on(Wave& wave, const event::Atomic& atomic) {
  if (!footprint_) return;
  footprint_->signals_host |=
      atomic.kind == event::Atomic::exchange && is_in_hosts_memory(wave, atomic.access);
  add_to_footprint(*footprint_, streams::Kind::atomic, atomic.access, atomic.access.global_lanes());
}

// The compiler widens these to 1, 2, 4, 8 or 16 words, so not all bytes need be wanted.
void StreamUses::on(Wave&, const event::ScalarLoad& load) {
  const uint32_t wanted = load.out.count == 1 ? 1 : 2 * load.out.count + 1;
  if (footprint_ && !load.is_of_arguments)
    footprint_->add(streams::Kind::read, load.address, wanted);
}

void StreamUses::on(Wave&, const event::Fence&) {
  if (footprint_) footprint_->has_fence = true;
}

}  // namespace emulator
