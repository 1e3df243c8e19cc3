#include "streams/footprint.h"

#include <list>

#include "streams/host_races.h"

namespace emulator::streams {
namespace {

struct LaunchFootprints {
  std::mutex mutex;
  std::list<Footprint> of_cores;
  bool tells_rewrites = false;
};

LaunchFootprints& launch_footprints() {
  static auto& only = *new LaunchFootprints;
  return only;
}

}  // namespace

Footprint::Page& Footprint::find_page(uint64_t key, uint64_t address) {
  const auto [found, is_new] = pages_.try_emplace(key);
  if (is_new) {
    const uint64_t allocation = allocations_.find(address).start;
    if (used_allocations_.insert(allocation).second) stop_watching(allocation);
    found->second = {allocation, std::make_unique<PageBits>()};
  }
  return found->second;
}

void Footprint::add_to(Sets& sets) const {
  // In the order of their addresses, so that whole pages join up as they come.
  std::vector<std::pair<uint64_t, const Page*>> sorted;
  for (const auto& [key, page] : pages_) sorted.emplace_back(key, &page);
  std::ranges::sort(sorted);
  for (const auto& [key, page] : sorted) {
    ByteSet& bytes = sets[{page->allocation, Kind(key % (1 << kKindBits))}];
    const uint64_t number = key >> kKindBits;
    page->bits ? bytes.add(number, *page->bits) : bytes.add(Pages{number, number + 1});
  }
}

void start_footprints(bool tells_rewrites) {
  launch_footprints().of_cores.clear();
  launch_footprints().tells_rewrites = tells_rewrites;
}

Footprint& new_footprint(AllocationCache& allocations) {
  LaunchFootprints& launch = launch_footprints();
  std::lock_guard lock(launch.mutex);
  return launch.of_cores.emplace_back(allocations, launch.tells_rewrites);
}

Submission collect_footprints() {
  Submission work;
  Footprint::Sets sets;
  bool has_fence = false;
  for (auto& cores = launch_footprints().of_cores; !cores.empty(); cores.pop_front()) {
    cores.front().add_to(sets);
    has_fence |= cores.front().has_fence;
    work.host_waits |= cores.front().signals_host;
  }
  for (const auto& [key, atomics] : sets) {
    // A loop of compare-and-swaps starts with a plain read.
    const auto reads = sets.find({key.first, Kind::read});
    if (key.second == Kind::atomic && reads != sets.end()) reads->second.remove(atomics);
  }
  for (auto& [key, bytes] : sets) {
    // There is none for the launch's own arguments, or for what the kernel has freed.
    const std::optional<Allocation> allocation = allocation_at(key.first);
    if (!allocation || bytes.is_empty()) continue;
    work.uses.push_back({*allocation, key.second, std::move(bytes), false, has_fence});
    // The host may wait for such a kernel by polling, which here ends at once and cannot be seen.
    work.host_waits |= has_fence && work.uses.back().is_write() && is_hosts(*allocation);
  }
  return work;
}

}  // namespace emulator::streams
