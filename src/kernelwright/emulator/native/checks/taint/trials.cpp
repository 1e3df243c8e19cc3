// An autotuner runs several kernels on the same tensors. These calls make the bytes that were
// unwritten before such a trial unwritten again after it. All other bytes keep what it wrote.

#include <bit>
#include <cstring>
#include <map>
#include <memory>
#include <span>

#include "engine/memory.h"
#include "engine/shadow.h"
#include "hunt/operations.h"
#include "streams/host_races.h"

namespace emulator::taint {
namespace {

struct UnwrittenRun {
  uint64_t address;
  std::string content;
};

struct BeforeTrial {
  Shadow::Saved shadow;
  std::vector<UnwrittenRun> runs;
};

// By the start of each allocation.
using Trial = std::map<uint64_t, BeforeTrial>;

Shadow::Saved saved_shadow(const Allocation& allocation) {
  Shadow::Saved saved;
  allocation.shadow->save(allocation.start, allocation.size, saved);
  return saved;
}

std::vector<UnwrittenRun> unwritten_runs(uint64_t start, const Shadow::Saved& shadow) {
  std::vector<UnwrittenRun> runs;
  for (uint64_t line = 0; line < shadow.flags.size(); ++line) {
    for (uint64_t flags = shadow.flags[line], offset = 0; flags;) {
      const int skipped = std::countr_zero(flags), bytes = std::countr_one(flags >> skipped);
      const uint64_t address = start + line * Shadow::kLineBytes + offset + skipped;
      if (runs.empty() || runs.back().address + runs.back().content.size() != address) {
        runs.push_back({address, {}});
      }
      runs.back().content.append(reinterpret_cast<const char*>(address), bytes);
      offset += skipped + bytes;
      flags = flags >> skipped >> (bytes - 1) >> 1;
    }
  }
  return runs;
}

}  // namespace

extern "C" void* emulator_begin_trial(const uint64_t* addresses, size_t count) {
  auto* trial = new Trial;
  for (const uint64_t address : std::span(addresses, count)) {
    const std::optional<Allocation> allocation = allocation_at(address);
    if (!allocation || allocation->space != Space::device) continue;
    if (!allocation->shadow->is_clean()) streams::stop_watching(address);
    BeforeTrial& before = (*trial)[allocation->start];
    before.shadow = saved_shadow(*allocation);
    before.runs = unwritten_runs(allocation->start, before.shadow);
  }
  return trial;
}

// Returns how many bytes of those allocations the trial has left unwritten, or has computed from
// unwritten ones.
extern "C" uint64_t emulator_end_trial(void* begun) {
  const std::unique_ptr<Trial> trial(static_cast<Trial*>(begun));
  hunt::Operation undoing{"memory that nobody had written"};
  uint64_t left = 0;
  for (const auto& [start, before] : *trial) {
    // A hook may have resized the tensor.
    const std::optional<Allocation> allocation = allocation_at(start);
    if (!allocation) continue;
    for (const uint64_t flags : saved_shadow(*allocation).flags) left += std::popcount(flags);
    if (!before.runs.empty()) streams::stop_watching(start);
    for (const auto& [address, content] : before.runs) {
      void* bytes = reinterpret_cast<void*>(address);
      std::memcpy(bytes, content.data(), content.size());
      allocation->shadow->restore(address, content.size(), before.shadow);
      undoing.add({bytes, content.size()}, true, false);
    }
  }
  if (hunt::is_recording()) hunt::record(std::move(undoing));
  return left;
}

}  // namespace emulator::taint
