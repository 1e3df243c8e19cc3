// Runs a kernel to its end, on all cores.
#pragma once

#include <optional>

#include "engine/code_object.h"
#include "engine/records.h"

namespace emulator {

class CallSite;

struct Launch {
  const Kernel& kernel;
  Dim3 grid;
  Dim3 block;
  size_t dynamic_shared_bytes;
  // A pointer to each of the kernel's own arguments.
  void** arguments;
  // Whether the blocks may synchronise as a grid.
  bool is_cooperative = false;
  // Null for a launch that runs again.
  const CallSite* site = nullptr;
};

enum class Outcome { done, bad_configuration, bad_address, faulted, timed_out, not_emulated };

// Checks the sizes, runs the kernel, and records any fault. An empty grid is a bad configuration,
// as it is for HIP, but no fault. A kernel is stopped if it hangs, or at the deadline.
Outcome run(const Launch& launch);

// How many waves one compute unit has the registers for.
uint32_t waves_per_compute_unit(const Kernel& kernel);
// How many blocks of this size one compute unit holds at a time.
uint32_t blocks_per_compute_unit(const Kernel& kernel, uint32_t threads,
                                 size_t dynamic_shared_bytes);

}  // namespace emulator
