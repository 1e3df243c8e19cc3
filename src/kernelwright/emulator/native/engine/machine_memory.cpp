#include "engine/machine_memory.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <optional>

#include "engine/settings.h"

namespace emulator {
namespace {

// Left for what else the program and the emulator will need.
constexpr uint64_t kMarginBytes = 128 << 20;

std::optional<uint64_t> number_after(std::initializer_list<std::string> names,
                                     const std::string& path) {
  std::ifstream file(path);
  uint64_t number;
  for (std::string word; file >> word;) {
    if (std::ranges::count(names, word) && file >> number) return number;
  }
  return std::nullopt;
}

uint64_t less_margin(uint64_t limit, uint64_t used) {
  return limit - std::min(limit, used + kMarginBytes);
}

}  // namespace

SpareMemory spare_memory(uint64_t in_use) {
  const uint64_t total = uint64_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  const auto available_kb = number_after({"MemAvailable:"}, "/proc/meminfo");
  SpareMemory least{available_kb ? less_margin(*available_kb << 10, 0) : less_margin(total, in_use),
                    "this machine's memory"};
  for (const auto& [limit, group] : settings().memory_limits) {
    // File pages are given back under pressure, so only anonymous memory counts.
    const auto used = number_after({"anon", "total_rss"}, group + "/memory.stat");
    const uint64_t spare = less_margin(limit, std::max(used.value_or(0), in_use));
    if (spare < least.bytes) {
      least = {spare, "the limit of " + megabytes(limit) + " on the cgroup " + group};
    }
  }
  return least;
}

std::string megabytes(uint64_t bytes) { return std::to_string((bytes + 500000) / 1000000) + " MB"; }

}  // namespace emulator
