#include "checks/races/footprint.h"

#include <thread>

namespace emulator::races {
namespace {

constexpr uint64_t kPageBytes = 4096;
// Most outputs start fresh or zeroed, so this much of a page says what all of it held.
constexpr uint64_t kPatternBytes = 16;
// A shard keeps this many pages for later launches, or as many as the last one used.
constexpr size_t kMinKeptPages = 32;

}  // namespace

uint32_t Footprint::Marker::mark(const Allocation& allocation, uint64_t address, uint64_t bytes) {
  uint32_t found = 0;
  while (bytes) {
    const uint64_t offset = (address - allocation.start) % kPageBytes, start = address - offset;
    if (!page_ || page_->start != start) turn_to(allocation, start);
    const uint64_t here = std::min(bytes, kPageBytes - offset);
    found |= page_->cells.mark(offset, here, stamp_);
    address += here;
    bytes -= here;
  }
  return found;
}

void Footprint::Marker::turn_to(const Allocation& allocation, uint64_t start) {
  const uint64_t bytes = std::min(kPageBytes, allocation.start + allocation.size - start);
  unlock();
  shard_ = &footprint_.shards_[start / kPageBytes % footprint_.shards_.size()];
  for (int tries = 0; shard_->is_locked.test_and_set(std::memory_order_acquire); ++tries) {
    constexpr int kTriesBeforeYielding = 100;
    if (tries > kTriesBeforeYielding) std::this_thread::yield();
  }
  auto& [is_locked, used, pages] = *shard_;
  if (const auto known = used.find(start); known != used.end()) {
    page_ = known->second;
  } else {
    if (pages.size() == used.size()) pages.push_back(std::make_unique<Page>());
    page_ = pages[used.size()].get();
    page_->start = start;
    page_->cells.reset(bytes);
    page_->before.clear();
    used[start] = page_;
  }
  if (stamp_.changes() && page_->before.empty()) {
    const auto* memory = reinterpret_cast<const uint8_t*>(start);
    const bool repeats = bytes > kPatternBytes &&
                         !std::memcmp(memory, memory + kPatternBytes, bytes - kPatternBytes);
    page_->before.assign(memory, memory + (repeats ? kPatternBytes : bytes));
    page_->shadow = allocation.shadow;
    if (page_->shadow) page_->shadow->save(start, bytes, page_->shadow_before);
  }
}

Region& Footprint::region_of(const Allocation& allocation, Region::Role role) {
  std::lock_guard lock(mutex_);
  const auto [known, is_new] = regions_.try_emplace(allocation.start);
  if (is_new) {
    known->second.allocation = allocation;
    known->second.role = role;
  }
  return known->second;
}

// The bytes between changes are left alone, since a thread of the host may be using them.
void Footprint::undo() const {
  for (const Shard& shard : shards_) {
    for (const auto& entry : shard.used) {
      const Page& page = *entry.second;
      page.cells.each_change([&](size_t offset, size_t bytes) {
        for (size_t done = offset, end = offset + bytes; done < end;) {
          const size_t from = done % page.before.size();
          const size_t count = std::min(end - done, page.before.size() - from);
          std::memcpy(reinterpret_cast<void*>(page.start + done), &page.before[from], count);
          done += count;
        }
        if (page.shadow) page.shadow->restore(page.start + offset, bytes, page.shadow_before);
      });
    }
  }
}

void Footprint::clear() {
  for (auto& [is_locked, used, pages] : shards_) {
    const size_t kept = std::max(used.size(), kMinKeptPages);
    if (pages.size() > kept) pages.resize(kept);
    // Clearing would go through all the buckets that a large launch once needed.
    if (!used.empty()) used = decltype(Shard::used)();
  }
  regions_.clear();
  ++generation_;
}

}  // namespace emulator::races
