// The bytes of global memory that the blocks on one core use in one launch.
#pragma once

#include <unordered_map>
#include <unordered_set>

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
      const uint64_t key = address / kPageBytes << kKindBits | uint64_t(kind);
      Recent& recent = recent_[key * kScrambler >> (64 - kRecentBits)];
      if (recent.key != key) recent = {key, &find_page(key, address)};
      Page& page = *recent.page;
      if (page.bits && (page.count += page.bits->add(offset, count)) == kPageBytes) {
        page.bits.reset();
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
  static constexpr int kRecentBits = 9;
  static constexpr uint64_t kScrambler = 0x9e3779b97f4a7c15;

  struct Page {
    uint64_t allocation;
    // Null once all bytes are used.
    std::unique_ptr<PageBits> bits;
    uint32_t count = 0;
  };

  struct Recent {
    uint64_t key = 0;
    Page* page = nullptr;
  };

  Page& find_page(uint64_t key, uint64_t address);

  AllocationCache& allocations_;
  std::unordered_set<uint64_t> used_allocations_;
  std::unordered_map<uint64_t, Page> pages_;
  std::array<Recent, 1 << kRecentBits> recent_;
};

// One launch runs at a time. Between these two, each of its cores takes a footprint.
void start_footprints(bool tells_rewrites);
Submission collect_footprints();
Footprint& new_footprint(AllocationCache& allocations);

// Pinned, managed or registered memory.
inline bool is_hosts(const Allocation& allocation) {
  return allocation.space != Space::device && allocation.space != Space::code;
}

}  // namespace emulator::streams
