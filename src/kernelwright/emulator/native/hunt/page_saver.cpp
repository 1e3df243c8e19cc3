#include "hunt/page_saver.h"

#include <algorithm>
#include <utility>

#include "engine/block.h"
#include "hunt/journal.h"

namespace emulator::hunt {

void PageSaver::on(Block& block, const event::BlockStart&) {
  recording_ = block.is_copy() ? nullptr : Recording::current();
  if (recording_ && std::exchange(launch_number_, recording_->number) != recording_->number) {
    recent_ = {};
  }
}

void PageSaver::save(const Access& access, bool is_write) {
  if (const Mask lanes = access.global_lanes()) {
    access.each_run(lanes, [&](uint64_t start, uint64_t bytes) { save(start, bytes, is_write); });
  }
}

void PageSaver::save(uint64_t address, uint64_t bytes, bool is_write) {
  // Multiplying by this spreads the pages of tensors that are evenly spaced.
  constexpr uint64_t kScrambler = 0x9e3779b97f4a7c15;
  for (uint64_t page = address & -kPageBytes; page < address + bytes; page += kPageBytes) {
    const uint64_t number = page / kPageBytes / 64, bit = uint64_t{1} << page / kPageBytes % 64;
    Group& group = recent_[number * kScrambler >> (64 - kRecentBits)];
    if (group.number != number) group = {number};
    if (group.saved[is_write] & bit) continue;
    group.saved[is_write] |= bit;
    recording_->save(std::max(page, address), is_write);
  }
}

}  // namespace emulator::hunt
