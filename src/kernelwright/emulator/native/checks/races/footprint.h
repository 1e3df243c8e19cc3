// The global memory that one run of a launch has used, and what it held before. All cores share it.
// It has pages only where the launch has been, however large the allocations are.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <unordered_map>

#include "checks/races/cells.h"
#include "engine/shadow.h"

namespace emulator::races {

// One allocation that the launch uses.
struct Region {
  // Most reads are of inputs, which nothing changes. So an allocation that has only been read for a
  // while is taken for one, and its reads are no longer marked.
  enum Role { undecided, watched, input, ignored };

  bool is_watched() const { return role.load(std::memory_order_relaxed) <= watched; }

  Allocation allocation;
  std::atomic<Role> role = undecided;
  std::atomic<int> reads = 0;
};

class Footprint {
  struct Page;
  struct Shard;

 public:
  // Marks one instruction's accesses, before they take effect. It keeps the last page locked.
  class Marker {
   public:
    Marker(Footprint& footprint, Stamp stamp) : footprint_(footprint), stamp_(stamp) {}
    ~Marker() { unlock(); }
    // Returns what `Cells::mark` does.
    uint32_t mark(const Allocation& allocation, uint64_t address, uint64_t bytes);

   private:
    void turn_to(const Allocation& allocation, uint64_t start);
    void unlock() {
      if (shard_) shard_->is_locked.clear(std::memory_order_release);
    }

    Footprint& footprint_;
    const Stamp stamp_;
    Shard* shard_ = nullptr;
    Page* page_ = nullptr;
  };

  // `role` is for one that is new.
  Region& region_of(const Allocation& allocation, Region::Role role);
  // Gives every byte that has changed its first value again, and leaves it unwritten if it was.
  void undo() const;
  void clear();
  // It grows when `clear` ends the life of all regions.
  uint64_t generation() const { return generation_; }

 private:
  struct Page {
    uint64_t start;
    Cells cells;
    // Empty until the first change. The page held these bytes, repeated if they are fewer.
    std::vector<uint8_t> before;
    Shadow* shadow;
    Shadow::Saved shadow_before;
  };

  struct alignas(64) Shard {
    std::atomic_flag is_locked;
    std::unordered_map<uint64_t, Page*> used;
    // Those in use come first. The rest are kept, since fresh memory is slow to get.
    std::vector<std::unique_ptr<Page>> pages;
  };

  std::array<Shard, 64> shards_;
  std::mutex mutex_;
  std::map<uint64_t, Region> regions_;
  uint64_t generation_ = 1;
};

}  // namespace emulator::races
