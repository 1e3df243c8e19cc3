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
  if (access.is_contiguous) return save(access.addresses[0], kLanes * access.bytes, is_write);
  uint64_t last_page = 0;
  for (const int lane : lanes_of(access.global_lanes())) {
    const uint64_t address = access.addresses[lane];
    if (address - last_page <= kPageBytes - access.bytes) continue;
    last_page = address & -kPageBytes;
    save(address, access.bytes, is_write);
  }
}

void PageSaver::save(uint64_t address, uint64_t bytes, bool is_write) {
  // Multiplying by this spreads the pages of tensors that are evenly spaced.
  constexpr uint64_t kScrambler = 0x9e3779b97f4a7c15;
  for (uint64_t page = address & -kPageBytes; page < address + bytes; page += kPageBytes) {
    uint64_t& recent = recent_[is_write][page / kPageBytes * kScrambler >> 56];
    if (std::exchange(recent, page) != page) recording_->save(std::max(page, address), is_write);
  }
}

}  // namespace emulator::hunt
