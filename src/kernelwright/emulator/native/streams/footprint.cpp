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

Footprint::Group& Footprint::find_group(uint64_t key) { return groups_[key]; }

void Footprint::start_page(Page& page, uint64_t address) {
  page.allocation = allocations_.find(address).start;
  const auto [is_lasting, is_new] = is_lasting_.try_emplace(page.allocation);
  if (is_new) {
    is_lasting->second = allocation_at(address).has_value();
    stop_watching(address);
  }
  if (!is_lasting->second) return;
  if (spare_bits_.empty()) spare_bits_.push_back(std::make_shared<PageBits>());
  page.bits = std::move(spare_bits_.back());
  spare_bits_.pop_back();
  *page.bits = {};
}

void Footprint::add_to(Sets& sets) const {
  for (const auto& [key, group] : groups_) {
    const Kind kind = Kind(key % (1 << kKindBits));
    const uint64_t base = (key >> kKindBits) * kGroupPages;
    for (uint64_t index = 0, end; index < kGroupPages; index = end) {
      const Page& page = group[index];
      end = index + 1;
      if (!page.allocation || !is_lasting_.at(page.allocation)) continue;
      ByteSet& bytes = sets[{page.allocation, kind}];
      if (page.bits) {
        bytes.add(base + index, page.bits);
        continue;
      }
      while (end < kGroupPages && group[end].allocation == page.allocation && !group[end].bits)
        ++end;
      bytes.add(Pages{base + index, base + end});
    }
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
    // There is none for what the kernel has freed.
    const std::optional<Allocation> allocation = allocation_at(key.first);
    if (!allocation || bytes.is_empty()) continue;
    work.uses.push_back({*allocation, key.second, std::move(bytes), false, has_fence});
    // The host may wait for such a kernel by polling, which here ends at once and cannot be seen.
    work.host_waits |= has_fence && work.uses.back().is_write() && is_hosts(*allocation);
  }
  return work;
}

}  // namespace emulator::streams
