#include "checks/races/screen.h"

#include "engine/block.h"

namespace emulator::races {
namespace {

constexpr int kReadsOfAnInput = 256;
constexpr size_t kRecentRegions = 16;

}  // namespace

void Screen::start(const Block& block, Search& search) {
  block_ = &block;
  search_ = &search;
  const Dim3& grid = block.dispatch().launch.grid;
  global_stamp_ = Stamp(block.number(), uint64_t{grid[0]} * grid[1] * grid[2]);
  shared_.start(block.shared_bytes());
  if (generation_ != search.footprint.generation()) regions_.clear();
  generation_ = search.footprint.generation();
}

void Screen::pass_barrier() {
  shared_.pass_barrier();
  global_stamp_.pass_barrier();
}

void Screen::mark_shared(Wave& wave, const Operation& operation) {
  if (const uint32_t found = shared_.mark(wave, operation)) conclude(wave, operation, found);
}

// The launch's own memory holds its arguments and what printf sends, and each core has a copy. Only
// the counters of a cooperative grid are shared. The device's malloc orders its memory by itself.
Region& Screen::find_region(uint64_t address) {
  const std::optional<Allocation> live = allocation_at(address);
  const Allocation& allocation = live ? *live : block_->allocations().find(address);
  const bool is_checked =
      live ? live->space != Space::heap
           : allocation.start == reinterpret_cast<uint64_t>(&block_->dispatch().sync);
  const Region::Role role = search_->marks_all_reads() ? Region::watched : Region::undecided;
  if (regions_.size() == kRecentRegions) regions_.erase(regions_.begin());
  regions_.push_back(
      &search_->footprint.region_of(allocation, is_checked ? role : Region::ignored));
  return *regions_.back();
}

// Says whether the access is to be marked.
inline bool Screen::admit(Region& region, const Operation& operation) {
  const Allocation& allocation = region.allocation;
  // The host may answer a volatile access, and may take back the heap's memory.
  const bool is_volatile = operation.access.is_coherent && !operation.atomic;
  const bool is_read = operation.kind() == Kind::read;
  if ((allocation.space == Space::heap && !is_read) ||
      (is_volatile && allocation.is_host_visible())) {
    search_->forgo_undoing();
  }
  Region::Role role = region.role.load(std::memory_order_relaxed);
  if (role == Region::undecided && (!is_read || ++region.reads > kReadsOfAnInput)) {
    const Region::Role decided = is_read ? Region::input : Region::watched;
    if (region.role.compare_exchange_strong(role, decided)) role = decided;
  }
  if (role == Region::input && !is_read) search_->rerun_with(Search::kAllReads);
  return role == Region::undecided || role == Region::watched;
}

bool Screen::mark_global(Wave& wave, const Operation& operation) {
  const Mask lanes = operation.access.global_lanes();
  if (!lanes) return false;
  std::optional<Footprint::Marker> marker;
  uint32_t found = 0;
  operation.access.each_run(lanes, [&](uint64_t address, uint64_t bytes) {
    Region& region = region_at(address);
    if (!admit(region, operation)) return;
    if (!marker) marker.emplace(search_->footprint, global_stamp_.of(wave, operation));
    // A scalar load or an atomic may run on to the end of its words.
    const Allocation& allocation = region.allocation;
    bytes = std::min(bytes, allocation.start + allocation.size - address);
    found |= marker->mark(allocation, address, bytes);
  });
  if (found && !search_->is_in_order()) conclude(wave, operation, found);
  return marker.has_value();
}

// Without a clash, it has found a store over another wave's.
void Screen::conclude(Wave& wave, const Operation& operation, uint32_t found) {
  if (found & kClash) search_->rerun_with(Search::kInOrder);
  for (const int lane : lanes_of(operation.access.lanes)) {
    if (operation.store->changes_memory(wave, lane)) search_->rerun_with(Search::kInOrder);
  }
}

}  // namespace emulator::races
