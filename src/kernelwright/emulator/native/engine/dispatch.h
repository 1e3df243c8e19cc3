// What one core sets up for a launch: the kernel's arguments, and each wave's first registers.
#pragma once

#include <atomic>
#include <unordered_map>

#include "engine/access.h"
#include "engine/descriptor.h"
#include "engine/host_calls.h"
#include "engine/launch.h"
#include "engine/warnings.h"

namespace emulator {

namespace streams {
class Footprint;
}
namespace races {
class Search;
}

// The device library's record for synchronising a cooperative grid. All cores share one.
struct GridSync {
  uint64_t other_grids = 0;
  uint32_t grid = 0;
  uint32_t grids = 1;
  uint64_t threads_before = 0;
  uint64_t threads = 0;
  uint32_t counters[2] = {};
  uint32_t blocks = 0;

  // Not part of that record: how many waves have come to gfx90a's barrier for a grid.
  std::atomic<uint64_t> arrivals = 0;
};

class Dispatch {
 public:
  // Throws a Stop if the kernel needs a service that is not emulated.
  Dispatch(const Launch& launch, GridSync& sync, HostCalls& host_calls);

  void start(Wave& wave, const Dim3& block) const;
  bool is_argument(uint64_t address) const {
    return address - reinterpret_cast<uint64_t>(arguments_.data()) <
           arguments_.size() * sizeof(Lanes);
  }
  // Null if no function of the code object has an instruction at this loaded address.
  const Instruction* instruction_at(uint64_t address);

  const Launch& launch;
  const uint32_t threads;
  GridSync& sync;
  HostCalls& host_calls;
  AllocationCache allocations;
  Warnings warnings;
  streams::Footprint* footprint = nullptr;
  // Null if races are not looked for.
  races::Search* race_search = nullptr;

 private:
  void fill_arguments();
  void fill_scalars();
  void fill_thread_ids();

  const Descriptor& descriptor_;
  // Aligned as hardware's are, since the compiler widens loads that it knows to be aligned.
  std::vector<Lanes> arguments_;
  alignas(64) DispatchPacket packet_{};
  std::vector<uint32_t> scalars_;
  std::vector<uint32_t> thread_ids_;
  const Instruction* entry_;
  std::unordered_map<uint64_t, const Instruction*> functions_;
};

}  // namespace emulator
