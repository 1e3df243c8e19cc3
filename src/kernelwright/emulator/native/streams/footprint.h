// The bytes of global memory that the blocks on one core use in one launch.
#pragma once

#include <unordered_map>

#include "engine/access.h"
#include "streams/state.h"

namespace emulator::streams {

class Footprint {
 public:
  Footprint(AllocationCache& allocations, bool tells_rewrites)
      : tells_rewrites(tells_rewrites), allocations_(allocations) {}

  // It must come before the access.
  [[gnu::always_inline]] void add(Kind kind, uint64_t address, uint64_t bytes) {
    while (bytes > 0) {
      const uint64_t offset = address % kPageBytes, count = std::min(bytes, kPageBytes - offset);
      Page& page = find_page(kind, address / kPageBytes);
      if (!page.allocation) start_page(page, address);
      if (page.bits) {
        page.bits->add(offset, count);
        // Most kernels go upwards, so this is when a page may have become full.
        if (offset + count == kPageBytes && page.bits->is_all(kAllBits))
          spare_bits_.push_back(std::move(page.bits));
      }
      address += count;
      bytes -= count;
    }
  }

  // By the start of the allocation, and the kind.
  using Sets = std::map<std::pair<uint64_t, Kind>, ByteSet>;
  void add_to(Sets& sets) const;

  // Whether stores are compared with what is there, which matters only beside other streams' work.
  const bool tells_rewrites;
  bool has_fence = false;
  // Whether it has made a volatile or atomic store, or an exchange, in memory of the host's.
  bool signals_host = false;

 private:
  static constexpr int kKindBits = 3;
  static constexpr int kRecentBits = 10;
  static constexpr uint64_t kGroupPages = 64;

  struct Page {
    // Its start, or 0 for a page that has not been used.
    uint64_t allocation = 0;
    // Null once all bytes are used, or if they do not matter.
    std::shared_ptr<PageBits> bits;
  };
  // Pages are looked up in groups, so that the table stays in the cache for scattered accesses.
  using Group = std::array<Page, kGroupPages>;

  struct Recent {
    uint64_t key = ~uint64_t{0};
    Group* group = nullptr;
  };

  [[gnu::always_inline]] Page& find_page(Kind kind, uint64_t page) {
    // Multiplying by this spreads keys over the top bits.
    constexpr uint64_t kScrambler = 0x9e3779b97f4a7c15;
    const uint64_t key = page / kGroupPages << kKindBits | uint64_t(kind);
    Recent& recent = recent_[key * kScrambler >> (64 - kRecentBits)];
    if (recent.key != key) recent = {key, &find_group(key)};
    return (*recent.group)[page % kGroupPages];
  }
  Group& find_group(uint64_t key);
  void start_page(Page& page, uint64_t address);

  AllocationCache& allocations_;
  // For each that was used, whether it outlives the launch. The kernel's arguments do not.
  std::map<uint64_t, bool> is_lasting_;
  std::unordered_map<uint64_t, Group> groups_;
  // Those of pages that have become full, for the next pages.
  std::vector<std::shared_ptr<PageBits>> spare_bits_;
  std::array<Recent, 1 << kRecentBits> recent_;
};

// One launch runs at a time. Between these two, each of its cores takes a footprint.
void start_footprints(bool tells_rewrites);
Submission collect_footprints();
Footprint& new_footprint(AllocationCache& allocations);

// Pinned, managed or registered memory.
inline bool is_hosts(const Allocation& allocation) { return allocation.is_host_visible(); }

}  // namespace emulator::streams
