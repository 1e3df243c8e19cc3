#include "checks/races/shared_screen.h"

namespace emulator::races {
namespace {

// A loop may read for ever.
constexpr size_t kMaxWaitingReads = 512;

}  // namespace

void SharedScreen::start(uint32_t bytes) {
  stamp_ = Stamp(0, 1);
  cells_.reset(bytes);
  waiting_reads_.clear();
  has_changed_ = false;
}

void SharedScreen::pass_barrier() {
  stamp_.pass_barrier();
  waiting_reads_.clear();
  has_changed_ = false;
}

uint32_t SharedScreen::mark(const Wave& wave, const Operation& operation) {
  const Access& access = operation.access;
  const Stamp stamp = stamp_.of(wave, operation);
  has_changed_ |= operation.kind() != Kind::read;
  if (has_changed_ || waiting_reads_.size() == kMaxWaitingReads) mark_waiting_reads();
  if (has_changed_) {
    return cells_.mark_lanes(access.offsets, access.shared_lanes, access.bytes, stamp);
  }
  waiting_reads_.push_back(
      {std::to_array(access.offsets), access.shared_lanes, access.bytes, stamp});
  return 0;
}

void SharedScreen::mark_waiting_reads() {
  for (const auto& [offsets, lanes, bytes, stamp] : waiting_reads_) {
    cells_.mark_lanes(offsets.data(), lanes, bytes, stamp);
  }
  waiting_reads_.clear();
}

}  // namespace emulator::races
