#include "checks/missing_waits.h"

#include <algorithm>

#include "engine/block.h"

namespace emulator {
namespace {

// The weakest wait that would cover it.
std::string wait_for(const Outstanding& outstanding) {
  const std::string counter = outstanding.counter() == Outstanding::vmcnt ? "vmcnt" : "lgkmcnt";
  return "`s_waitcnt " + counter + "(" + std::to_string(outstanding.followers()) + ")`";
}

}  // namespace

void MissingWaits::on(Wave& wave, const event::Probe& probe) {
  if (!probe.follows_waits || wave.block->is_copy()) return;
  is_on_ = true;
  const Outline& next = probe.outline;
  std::vector<Operation>& operations = outstanding_[wave.index];
  for (Operation& each : operations) {
    const bool is_scalar = each.outstanding.operation().result.is_scalar();
    const Mask lanes = is_scalar ? kAllLanes : each.lanes & wave.exec();
    if (lanes && each.outstanding.is_needed_by(next)) {
      Stop stop = stop_at(wave, first_lane(lanes), Outcome::faulted, kMissingWait,
                          "the register that a load fills is used before the load has surely "
                          "ended, which takes " +
                              wait_for(each.outstanding));
      stop.fault.places = {{"the load", each.stack}, {"its use", wave.stack()}};
      fail(*wave.block, stop);
      each.lanes = 0;
    }
    if (each.outstanding.ends_at(next)) each.lanes = 0;
  }
  std::erase_if(operations, [](const Operation& each) { return !each.lanes; });
  const auto counters = Outstanding::counters_of(next);
  const Mask lanes = next.result.is_scalar() ? kAllLanes : wave.exec();
  for (const Outstanding::Counter counter : counters) {
    operations.push_back({{next, counter}, wave.index, lanes, wave.stack()});
  }
  issued_[wave.index] = counters.size();
}

void MissingWaits::note_access(Wave& wave, const Access& access, bool reads) {
  if (reads && access.shared_lanes) check_read(wave, access);
  for (Operation& each : std::span(outstanding_[wave.index]).last(issued_[wave.index])) {
    const Outline& operation = each.outstanding.operation();
    // Each lane of a flat load is counted by the memory that it reaches.
    if (operation.kind == Outline::flat) {
      const bool is_shared = each.outstanding.counter() != Outstanding::vmcnt;
      each.lanes &= is_shared ? access.shared_lanes : ~access.shared_lanes;
    }
    if (!operation.is_hidden_store) continue;
    each.bytes = access.bytes;
    for (const int lane : lanes_of(access.shared_lanes))
      each.offsets.push_back(access.offsets[lane]);
  }
}

void MissingWaits::pass_barrier() {
  late_stores_.clear();
  for (const std::vector<Operation>& operations : outstanding_) {
    std::ranges::copy_if(operations, std::back_inserter(late_stores_),
                         [](const Operation& each) { return !each.offsets.empty(); });
  }
  for (Operation& store : late_stores_) std::ranges::sort(store.offsets);
}

void MissingWaits::check_read(Wave& wave, const Access& access) {
  for (Operation& store : late_stores_) {
    for (const int lane : lanes_of(store.wave == wave.index ? 0 : access.shared_lanes)) {
      const uint32_t offset = access.offsets[lane];
      const auto after = std::ranges::lower_bound(store.offsets, offset + access.bytes);
      if (after == store.offsets.begin() || after[-1] + store.bytes <= offset) continue;
      Stop stop = stop_at(wave, lane, Outcome::faulted, kMissingWait,
                          "shared memory is read that wave " + std::to_string(store.wave) +
                              " stored with no `s_waitcnt lgkmcnt(0)` before the barrier");
      stop.fault.places = {{"the store", store.stack}, {"the read", wave.stack()}};
      fail(*wave.block, stop);
      store.offsets.clear();
    }
  }
}

}  // namespace emulator
