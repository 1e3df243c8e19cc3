#include "engine/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>

namespace emulator {
namespace {

// Allocations are laid along one reserved range, with gaps, so that an overrun does not land in a
// neighbour. An address is reused only after the whole range has been gone through.
constexpr uint64_t kArenaBytes = uint64_t{256} << 30;
constexpr uint64_t kLeastGap = 64 << 10;
constexpr uint64_t kMostGap = 256 << 20;
constexpr uint64_t kHugePageBytes = 2 << 20;
constexpr size_t kFreedRemembered = 1 << 14;

uint64_t page_bytes() { return sysconf(_SC_PAGESIZE); }
uint64_t whole_pages(uint64_t bytes) { return (bytes + page_bytes() - 1) & -page_bytes(); }
uint64_t gap_around(uint64_t bytes) { return std::clamp(whole_pages(bytes), kLeastGap, kMostGap); }

struct Heap {
  std::mutex mutex;
  std::map<uint64_t, Allocation> live;
  std::deque<Allocation> freed;
  uint64_t arena = 0;
  uint64_t next = 0;
  size_t in_use = 0;

  const Allocation* overlapping(uint64_t start, uint64_t end) const {
    auto after = live.lower_bound(end);
    if (after == live.begin()) return nullptr;
    const Allocation& last = std::prev(after)->second;
    return last.start + std::max<uint64_t>(last.size, 1) > start ? &last : nullptr;
  }

  bool reserve() {
    void* range = mmap(nullptr, kArenaBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range == MAP_FAILED) return false;
    // Only large allocations get huge pages, with which each small one would take megabytes.
    madvise(range, kArenaBytes, MADV_NOHUGEPAGE);
    madvise(range, kArenaBytes, MADV_DONTDUMP);
    arena = next = reinterpret_cast<uint64_t>(range);
    return true;
  }

  std::optional<uint64_t> find_room(uint64_t bytes) {
    const uint64_t gap = gap_around(bytes), length = gap + whole_pages(bytes) + gap;
    for (bool has_wrapped = false;;) {
      if (next + length > arena + kArenaBytes) {
        if (has_wrapped) return std::nullopt;
        has_wrapped = true;
        next = arena;
      } else if (const Allocation* other = overlapping(next, next + length)) {
        next = other->start + whole_pages(other->size) + gap_around(other->size);
      } else {
        next += length;
        return next - length + gap;
      }
    }
  }
};

// Never destroyed: tensors are still freed while the process exits.
Heap& heap() {
  static Heap& only = *new Heap;
  return only;
}

uint64_t distance(const Allocation& allocation, uint64_t address) {
  if (address < allocation.start) return allocation.start - address;
  const uint64_t offset = address - allocation.start;
  return offset < allocation.size ? 0 : offset - allocation.size + 1;
}

}  // namespace

void* allocate(size_t bytes, Space space) {
  // The pattern touches every page, so more than the machine has would get the process killed.
  static const uint64_t machine_bytes = sysconf(_SC_PHYS_PAGES) * page_bytes();
  std::unique_lock lock(heap().mutex);
  if (bytes > machine_bytes - heap().in_use || !(heap().arena || heap().reserve())) return nullptr;
  const std::optional<uint64_t> start = heap().find_room(bytes);
  if (!start) return nullptr;
  heap().live[*start] = {*start, bytes, space};
  heap().in_use += bytes;
  lock.unlock();
  if (bytes >= kHugePageBytes) madvise(reinterpret_cast<void*>(*start), bytes, MADV_HUGEPAGE);
  return std::memset(reinterpret_cast<void*>(*start), kFreshByte, bytes);
}

bool release(void* start) {
  std::lock_guard lock(heap().mutex);
  const auto found = heap().live.find(reinterpret_cast<uint64_t>(start));
  if (found == heap().live.end() || found->second.space == Space::registered) return false;
  Allocation allocation = heap().live.extract(found).mapped();
  madvise(start, whole_pages(allocation.size), MADV_DONTNEED);
  if (allocation.size >= kHugePageBytes) madvise(start, allocation.size, MADV_NOHUGEPAGE);
  heap().in_use -= allocation.size;
  allocation.is_freed = true;
  heap().freed.push_front(allocation);
  if (heap().freed.size() > kFreedRemembered) heap().freed.pop_back();
  return true;
}

bool register_range(void* start, size_t bytes) {
  const auto address = reinterpret_cast<uint64_t>(start);
  std::lock_guard lock(heap().mutex);
  if (heap().overlapping(address, address + bytes)) return false;
  return heap().live.try_emplace(address, Allocation{address, bytes, Space::registered}).second;
}

bool unregister_range(void* start) {
  std::lock_guard lock(heap().mutex);
  const auto found = heap().live.find(reinterpret_cast<uint64_t>(start));
  if (found == heap().live.end() || found->second.space != Space::registered) return false;
  heap().live.erase(found);
  return true;
}

std::optional<Allocation> allocation_at(uint64_t address) {
  std::lock_guard lock(heap().mutex);
  const Allocation* found = heap().overlapping(address, address + 1);
  return found ? std::optional(*found) : std::nullopt;
}

std::optional<Allocation> allocation_near(uint64_t address) {
  std::lock_guard lock(heap().mutex);
  std::optional<Allocation> nearest;
  const auto consider = [&](const Allocation& each) {
    const uint64_t away = distance(each, address);
    if (away <= gap_around(each.size) && (!nearest || away < distance(*nearest, address))) {
      nearest = each;
    }
  };
  for (const auto& [start, each] : heap().live) consider(each);
  for (const Allocation& each : heap().freed) consider(each);
  return nearest;
}

size_t bytes_in_use() {
  std::lock_guard lock(heap().mutex);
  return heap().in_use;
}

}  // namespace emulator
