#include "checks/direct_load_waits.h"

#include <algorithm>

#include "engine/block.h"

namespace emulator {

Mask DirectLoadWaits::DirectLoad::lanes_filled(const Access& read, uint32_t distance) const {
  Mask filled = 0;
  for (const int lane : lanes_of(read.shared_lanes)) {
    const uint32_t place = read.offsets[lane] + distance - start, writer = place / stride;
    filled |= Mask{writer < kLanes && has_lane(lanes, writer) && place % stride < bytes} << lane;
  }
  return filled;
}

void DirectLoadWaits::on(Wave& wave, const event::Probe& probe) {
  is_on_ |= probe.outline.is_direct_load && !wave.block->is_copy();
  if (!is_on_ || !probe.outline.counts_in_vmcnt()) return;
  ++counts_[wave.index];
  finish(wave, kMaxVmcnt);
}

void DirectLoadWaits::begin(const Wave& wave, const Access& access) {
  if (!access.shared_lanes) return;
  const uint32_t stride = std::bit_ceil(access.bytes), first = first_lane(access.shared_lanes);
  outstanding_[wave.index].push_back({wave.index, counts_[wave.index], access.shared_lanes,
                                      access.offsets[first] - first * stride, stride, access.bytes,
                                      wave.stack()});
}

void DirectLoadWaits::finish(const Wave& wave, uint32_t outstanding) {
  std::erase_if(outstanding_[wave.index], [&](const DirectLoad& load) {
    return counts_[wave.index] - load.number >= outstanding;
  });
}

void DirectLoadWaits::pass_barrier(const Block& block) {
  late_.clear();
  for (const auto& wave : block.waves()) {
    // A wave ends only once its loads have.
    if (wave->state == Wave::State::ended) continue;
    std::ranges::copy(outstanding_[wave->index], std::back_inserter(late_));
  }
}

// Another wave's load since the last barrier is a race, which that check finds.
void DirectLoadWaits::check_read(Wave& wave, const Access& access) const {
  Lanes is_active;
  expand(access.shared_lanes, is_active);
  uint32_t first = UINT32_MAX, last = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    first = std::min(first, access.offsets[lane] | ~is_active[lane]);
    last = std::max(last, access.offsets[lane] & is_active[lane]);
  }
  const auto is_near = [&](const DirectLoad& load) {
    return load.start < last + access.bytes && first < load.start + kLanes * load.stride;
  };
  for (const DirectLoad& load : outstanding_[wave.index]) {
    if (is_near(load)) defer_fault(wave, access, load);
  }
  for (const DirectLoad& load : late_) {
    if (load.wave != wave.index && is_near(load)) defer_fault(wave, access, load);
  }
}

// A pipelined loop reads ahead in its last turn, so it is a fault only once the value is used.
void DirectLoadWaits::defer_fault(Wave& wave, const Access& access, const DirectLoad& load) const {
  for (int word = 0; word < access.words(); ++word) {
    const Mask lanes = load.lanes_filled(access, 4 * word);
    if (!lanes) continue;
    wave.block->observer<Taint>().deferred.add(wave, word, lanes, [&] {
      const std::string lack = load.wave == wave.index
                                   ? "which takes `s_waitcnt vmcnt(" +
                                         std::to_string(counts_[wave.index] - load.number) + ")`"
                                   : "since wave " + std::to_string(load.wave) +
                                         " did not wait for it before the barrier";
      Stop stop =
          stop_at(wave, first_lane(lanes), Outcome::faulted, kDirectLoadWait,
                  "shared memory is read before the load into it has surely ended, " + lack);
      stop.fault.places = {{"the load", load.stack}, {"the read", wave.stack()}};
      return stop;
    });
  }
}

}  // namespace emulator
