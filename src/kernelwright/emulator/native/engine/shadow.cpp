#include "engine/shadow.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "engine/lanes.h"

namespace emulator {
namespace {

constexpr uint64_t kLineBytes = Shadow::kLineBytes;
constexpr auto kRelaxed = std::memory_order_relaxed;

uint64_t lines_for(uint64_t bytes) { return (bytes + kLineBytes - 1) / kLineBytes; }
uint64_t low_bits(uint64_t count) { return count < 64 ? (uint64_t{1} << count) - 1 : ~uint64_t{0}; }

// Calls `test(line, flags of the range's bytes in it)` for each line, until it returns true.
template <typename Test>
bool any_line(uint64_t offset, uint64_t end, Test test) {
  for (; offset < end; offset = (offset / kLineBytes + 1) * kLineBytes) {
    if (test(offset / kLineBytes, low_bits(end - offset) << offset % kLineBytes)) return true;
  }
  return false;
}

// They read as zeros afterwards.
void free_pages_in(void* memory, uint64_t bytes) {
  static const uint64_t page = sysconf(_SC_PAGESIZE);
  const auto address = reinterpret_cast<uint64_t>(memory);
  const uint64_t first = (address + page - 1) & -page, end = (address + bytes) & -page;
  if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_DONTNEED);
}

struct ShadowsInLaunch {
  std::mutex mutex;
  std::vector<std::shared_ptr<Shadow>> all;
};

ShadowsInLaunch& shadows_in_launch() {
  static ShadowsInLaunch& only = *new ShadowsInLaunch;
  return only;
}

}  // namespace

Shadow::Shadow(uint64_t start, uint64_t size, bool is_written)
    : start_(start), size_(size), is_clean_(is_written) {
  flags_.reset(static_cast<uint64_t*>(std::calloc(size / kLineBytes + 1, sizeof(uint64_t))));
  if (!flags_) throw std::bad_alloc();
  if (is_written) return;
  std::fill_n(flags_.get(), size / kLineBytes, ~uint64_t{0});
  flags_[size / kLineBytes] = low_bits(size % kLineBytes);
}

uint64_t Shadow::flags_of(uint64_t line) const {
  return std::atomic_ref(flags_[line]).load(std::memory_order_acquire);
}

Mark Shadow::mark_at(uint64_t offset) const {
  const Mark* marks = marks_;
  return marks ? marks[offset] : Mark{};
}

uint64_t Shadow::unwritten_in(uint64_t line) const {
  if (!flags_of(line)) return 0;
  // A kernel changes the flags before the bytes, so they are read in the opposite order.
  uint8_t values[kLineBytes];
  std::memcpy(values, reinterpret_cast<const void*>(start_ + line * kLineBytes), kLineBytes);
  std::atomic_thread_fence(std::memory_order_acquire);
  const uint64_t flags = flags_of(line);
  // The usual case of an array that the host has filled.
  if (!~flags && !has_marks() && std::memcmp(values, &kFreshPair, sizeof kFreshPair)) return 0;
  static_assert(kLineBytes == kLanes);
  Lanes is_changed;
  EACH_LANE(byte) is_changed[byte] = values[byte] != uint8_t(kFreshPair >> byte % 2 * 8);
  uint64_t marked = 0;
  for (const int byte : lanes_of(has_marks() ? flags : 0)) {
    marked |= uint64_t{mark_at(line * kLineBytes + byte).bits != 0} << byte;
  }
  return nonzero(is_changed) & flags & ~marked ? marked : flags;
}

bool Shadow::has_unwritten(uint64_t address, uint64_t bytes) const {
  const uint64_t offset = address - start_;
  return any_line(offset, std::min(size_, offset + bytes), [&](uint64_t line, uint64_t wanted) {
    return flags_of(line) & wanted && unwritten_in(line) & wanted;
  });
}

Shadow::Unwritten Shadow::read(uint64_t address, uint32_t bytes) const {
  Unwritten found;
  const uint64_t first = address - start_;
  const auto was_overwritten = [&](uint64_t line, uint64_t wanted) {
    for (const int byte : lanes_of(flags_of(line) & wanted ? unwritten_in(line) & wanted : 0)) {
      const uint64_t offset = line * kLineBytes + byte;
      const Mark mark = mark_at(offset);
      if (mark.has_value && mark.value != *reinterpret_cast<uint8_t*>(start_ + offset)) return true;
      found.bits |= (mark.bits ? mark.bits : 0xffu) << 8 * (offset - first);
      if (mark.bits) found.trail = mark.trail;
    }
    return false;
  };
  return any_line(first, std::min(size_, first + bytes), was_overwritten) ? Unwritten{} : found;
}

void Shadow::note_written(uint64_t address, uint64_t bytes) {
  const uint64_t offset = address - start_;
  any_line(offset, std::min(size_, offset + bytes), [&](uint64_t line, uint64_t written) {
    const std::atomic_ref flags(flags_[line]);
    if (!(flags.load(kRelaxed) & written)) return false;
    // Only a line that is written in part can have bytes of another core's.
    ~written ? void(flags.fetch_and(~written)) : flags.store(0, kRelaxed);
    return false;
  });
}

bool Shadow::set_mark(uint64_t offset, Mark mark) {
  std::call_once(makes_marks_, [&] {
    own_marks_.reset(static_cast<Mark*>(std::calloc(size_, sizeof(Mark))));
    marks_ = own_marks_.get();
  });
  if (has_marks()) own_marks_[offset] = mark;
  return has_marks();
}

void Shadow::set_flags(uint64_t line, uint64_t flags) {
  std::atomic_ref(flags_[line]).fetch_or(flags);
  if (first_flagged_ > line) first_flagged_ = 0;
  if (is_clean()) is_clean_ = false;
}

void Shadow::mark(uint64_t address, Mark mark) {
  const uint64_t offset = address - start_;
  if (offset >= size_ || !set_mark(offset, mark)) return;
  set_flags(offset / kLineBytes, uint64_t{1} << offset % kLineBytes);
}

bool Shadow::copy(uint64_t address, const Shadow& source, uint64_t source_address, uint64_t bytes) {
  const uint64_t offset = source_address - source.start_;
  const uint64_t distance = (address - start_) - offset;
  bool has_any = false;
  any_line(offset, offset + bytes, [&](uint64_t line, uint64_t wanted) {
    const uint64_t flags = source.unwritten_in(line) & wanted;
    for (const int byte : lanes_of(has_marks() || source.has_marks() ? flags : 0)) {
      const uint64_t from = line * kLineBytes + byte;
      const Mark mark = source.mark_at(from);
      if (mark.bits || has_marks()) set_mark(from + distance, mark);
    }
    if (!flags) return false;
    // They may land on two lines.
    const uint64_t first = line * kLineBytes + first_lane(flags) + distance;
    const uint64_t run = flags >> first_lane(flags), shift = first % kLineBytes;
    set_flags(first / kLineBytes, run << shift);
    if (const uint64_t rest = run >> 1 >> (63 - shift)) set_flags(first / kLineBytes + 1, rest);
    has_any = true;
    return false;
  });
  return has_any;
}

void Shadow::save(uint64_t address, uint64_t bytes, Saved& saved) const {
  const uint64_t offset = address - start_, size = is_clean() ? 0 : bytes;
  saved.first_line = offset / kLineBytes;
  saved.flags.assign(&flags_[saved.first_line], &flags_[saved.first_line] + lines_for(size));
  saved.marks.clear();
  if (const Mark* marks = marks_) saved.marks.assign(marks + offset, marks + offset + size);
}

void Shadow::restore(uint64_t address, uint64_t bytes, const Saved& saved) {
  note_written(address, bytes);
  if (saved.flags.empty()) return;
  any_line(address - start_, address - start_ + bytes, [&](uint64_t line, uint64_t wanted) {
    const uint64_t index = line - saved.first_line, flags = saved.flags[index] & wanted;
    for (const int byte : lanes_of(has_marks() ? flags : 0)) {
      set_mark(line * kLineBytes + byte,
               saved.marks.empty() ? Mark{} : saved.marks[index * kLineBytes + byte]);
    }
    if (flags) set_flags(line, flags);
    return false;
  });
}

void Shadow::settle() {
  if (is_clean()) return;
  uint64_t line = first_flagged_;
  while (line < lines_for(size_) && !flags_of(line)) ++line;
  first_flagged_ = line;
  if (line < lines_for(size_)) return;
  is_clean_ = true;
  free_pages_in(flags_.get(), line * sizeof(uint64_t));
  if (has_marks()) free_pages_in(marks_, size_ * sizeof(Mark));
}

void Shadow::settle_after_launch() {
  if (is_listed_.load(kRelaxed) || is_listed_.exchange(true)) return;
  std::lock_guard lock(shadows_in_launch().mutex);
  shadows_in_launch().all.push_back(shared_from_this());
}

void Shadow::end_launch() {
  std::lock_guard lock(shadows_in_launch().mutex);
  for (const auto& shadow : shadows_in_launch().all) {
    shadow->settle();
    shadow->is_listed_ = false;
  }
  shadows_in_launch().all.clear();
}

}  // namespace emulator
