#include "engine/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>

#include "engine/machine_memory.h"
#include "engine/records.h"
#include "engine/shadow.h"
#include "streams/streams.h"

namespace emulator {
namespace {

// Allocations are laid along one reserved range, with gaps, so that an overrun does not land in a
// neighbour. An address is reused only after the whole range has been gone through.
constexpr uint64_t kMaxArenaBytes = uint64_t{256} << 30;
constexpr uint64_t kMinGap = 64 << 10;
constexpr uint64_t kMoreThanAnyGpu = uint64_t{512} << 30;
// Asking the system what memory is spare takes long, so its answer is good for this many bytes.
constexpr uint64_t kMaxUncheckedBytes = 32 << 20;
constexpr uint64_t kHugePageBytes = 2 << 20;
constexpr size_t kFreedRemembered = 1 << 14;

uint64_t page_bytes() { return sysconf(_SC_PAGESIZE); }
uint64_t whole_pages(uint64_t bytes) { return (bytes + page_bytes() - 1) & -page_bytes(); }

// An offset that overflows an int lands before its allocation, by less than that one's size. While
// there is room, no other allocation is put there.
uint64_t lead_of(uint64_t bytes) { return bytes > INT32_MAX ? whole_pages(bytes) : 0; }

void* reserve_range(uint64_t bytes) {
  return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
              -1, 0);
}

struct Live : Allocation {
  std::shared_ptr<Shadow> own_shadow = {};
};

struct Heap {
  std::mutex mutex;
  std::map<uint64_t, Live> live;
  std::deque<Allocation> freed;
  uint64_t arena = 0;
  uint64_t arena_bytes = 0;
  uint64_t next = 0;
  size_t in_use = 0;
  // What may still be allocated before the system is asked again.
  uint64_t unchecked_bytes = 0;

  uint64_t gap_around(uint64_t bytes) const {
    return std::max(kMinGap, whole_pages(std::min(bytes, arena_bytes / 1024)));
  }

  const Allocation* overlapping(uint64_t start, uint64_t end) const {
    auto after = live.lower_bound(end);
    if (after == live.begin()) return nullptr;
    const Allocation& last = std::prev(after)->second;
    return last.start + std::max<uint64_t>(last.size, 1) > start ? &last : nullptr;
  }

  // Under `ulimit -v` it takes half of what is left, since the program needs addresses too.
  void reserve() {
    for (uint64_t half = kMaxArenaBytes; !arena && half > kHugePageBytes;
         half = whole_pages(half - half / 8)) {
      char* range = static_cast<char*>(reserve_range(2 * half));
      if (range == MAP_FAILED) continue;
      munmap(range + half, half);
      // Only large allocations get huge pages, with which each small one would take megabytes.
      madvise(range, half, MADV_NOHUGEPAGE);
      madvise(range, half, MADV_DONTDUMP);
      arena = next = reinterpret_cast<uint64_t>(range);
      arena_bytes = half;
    }
  }

  // Fresh memory is filled, so more than there is would get the process killed.
  std::optional<std::string> memory_shortage(uint64_t bytes) {
    if (bytes <= unchecked_bytes) {
      unchecked_bytes -= bytes;
      return std::nullopt;
    }
    const auto [spare, bound] = spare_memory(in_use);
    if (bytes > spare) return bound + " leaves " + megabytes(spare);
    unchecked_bytes = std::min(spare - bytes, kMaxUncheckedBytes);
    return std::nullopt;
  }

  // The allocation that is in this range, or whose lead is.
  const Allocation* in_the_way(uint64_t start, uint64_t end, bool keeps_leads) const {
    const Allocation* found = overlapping(start, end);
    const auto after = live.lower_bound(end);
    if (found || !keeps_leads || after == live.end()) return found;
    return after->first - lead_of(after->second.size) < end ? &after->second : nullptr;
  }

  std::optional<uint64_t> find_room(uint64_t bytes, bool keeps_leads) {
    const uint64_t gap = gap_around(bytes), before = gap + (keeps_leads ? lead_of(bytes) : 0);
    const uint64_t length = before + whole_pages(bytes) + gap;
    for (bool has_wrapped = false;;) {
      if (next + length > arena + arena_bytes) {
        if (has_wrapped) return std::nullopt;
        has_wrapped = true;
        next = arena;
      } else if (const Allocation* other = in_the_way(next, next + length, keeps_leads)) {
        next = other->start + whole_pages(other->size) + gap_around(other->size);
      } else {
        next += length;
        return next - length + before;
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

Live fresh_allocation(uint64_t start, uint64_t bytes, Space space) {
  auto shadow = std::make_shared<Shadow>(start, bytes, space == Space::code);
  const Live fresh{{.start = start, .size = bytes, .space = space, .shadow = shadow.get()}, shadow};
  // In a last line of so few bytes, what the host writes could be the fresh value by chance.
  const uint64_t rest = bytes % Shadow::kLineBytes;
  if (fresh.is_host_visible() && rest < 4) shadow->note_written(start + bytes - rest, rest);
  return fresh;
}

}  // namespace

void* allocate(size_t bytes, Space space) {
  if (bytes > kMoreThanAnyGpu) return nullptr;
  const auto refuse = [&](const std::string& reason) {
    record_fault({kNoRoom, "there is no room for " + std::to_string(bytes) +
                               " more bytes, which the GPU would have: " + reason});
    return nullptr;
  };
  std::unique_lock lock(heap().mutex);
  if (const auto lack = heap().memory_shortage(whole_pages(bytes))) return refuse(*lack);
  heap().reserve();
  std::optional<uint64_t> start = heap().find_room(bytes, true);
  if (!start) start = heap().find_room(bytes, false);
  if (!start) {
    return refuse("the address space (`ulimit -v`) leaves " + megabytes(heap().arena_bytes) +
                  " for all of the GPU's memory");
  }
  heap().live[*start] = fresh_allocation(*start, bytes, space);
  heap().in_use += bytes;
  lock.unlock();
  if (bytes >= kHugePageBytes) madvise(reinterpret_cast<void*>(*start), bytes, MADV_HUGEPAGE);
  std::fill_n(reinterpret_cast<uint16_t*>(*start), (bytes + 1) / 2, kFreshPair);
  // What follows stays zero, so that an atomic one element past the end changes it, and is found.
  if (bytes % 2) reinterpret_cast<uint8_t*>(*start)[bytes] = 0;
  return reinterpret_cast<void*>(*start);
}

bool release(void* start) {
  streams::forget(start);
  std::lock_guard lock(heap().mutex);
  const auto found = heap().live.find(reinterpret_cast<uint64_t>(start));
  if (found == heap().live.end() || found->second.space == Space::registered) return false;
  Allocation allocation = heap().live.extract(found).mapped();
  madvise(start, whole_pages(allocation.size), MADV_DONTNEED);
  if (allocation.size >= kHugePageBytes) madvise(start, allocation.size, MADV_NOHUGEPAGE);
  heap().in_use -= allocation.size;
  allocation.is_freed = true;
  allocation.shadow = nullptr;
  heap().freed.push_front(allocation);
  if (heap().freed.size() > kFreedRemembered) heap().freed.pop_back();
  return true;
}

void mark_as_coherent_host(void* start) {
  std::lock_guard lock(heap().mutex);
  heap().live.at(reinterpret_cast<uint64_t>(start)).is_coherent_host = true;
}

bool register_range(void* start, size_t bytes) {
  const auto address = reinterpret_cast<uint64_t>(start);
  std::lock_guard lock(heap().mutex);
  if (heap().overlapping(address, address + bytes)) return false;
  return heap().live.try_emplace(address, Live{{address, bytes, Space::registered}}).second;
}

bool unregister_range(void* start) {
  streams::forget(start);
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
    if (away <= heap().gap_around(each.size) && (!nearest || away < distance(*nearest, address))) {
      nearest = each;
    }
  };
  for (const auto& [start, each] : heap().live) consider(each);
  for (const Allocation& each : heap().freed) consider(each);
  return nearest;
}

void count_all_as_written() {
  std::lock_guard lock(heap().mutex);
  for (const auto& [start, each] : heap().live) {
    if (!each.shadow || each.shadow->is_clean()) continue;
    each.shadow->note_written(start, each.size);
    each.shadow->settle();
  }
}

size_t bytes_in_use() {
  std::lock_guard lock(heap().mutex);
  return heap().in_use;
}

size_t bytes_to_spare() {
  std::lock_guard lock(heap().mutex);
  heap().reserve();
  return std::min(spare_memory(heap().in_use).bytes, heap().arena_bytes - heap().in_use);
}

}  // namespace emulator
