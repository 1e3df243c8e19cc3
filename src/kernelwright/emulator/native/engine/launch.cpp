#include "engine/launch.h"

#include <algorithm>

#include "engine/descriptor.h"
#include "engine/grid.h"
#include "engine/memory.h"
#include "engine/shadow.h"
#include "engine/waivers.h"
#include "hunt/journal.h"

namespace emulator {
namespace {

// Why hardware would refuse this launch, if it would.
std::optional<std::string> size_problem(const Launch& launch) {
  const Kernel& kernel = launch.kernel;
  const std::string arch(target().arch);
  const auto& [x, y, z] = launch.block;
  const uint64_t threads = std::min<uint64_t>(uint64_t{x} * y, UINT32_MAX) * z;
  const std::string block = "a block of " + std::to_string(threads) + " threads is over ";
  if (threads > kMaxThreads) return block + arch + "'s limit of " + std::to_string(kMaxThreads);
  if (threads > kernel.max_threads) {
    return block + "the " + std::to_string(kernel.max_threads) + " that it was compiled for";
  }
  if (launch.dynamic_shared_bytes > target().lds_bytes - kernel.shared_bytes) {
    return std::to_string(kernel.shared_bytes + launch.dynamic_shared_bytes) +
           " bytes of shared memory are over " + arch + "'s limit of " +
           std::to_string(target().lds_bytes);
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (uint64_t{launch.grid[axis]} * launch.block[axis] > UINT32_MAX) {
      return std::string("the grid has 2^32 threads or more along ") + "xyz"[axis];
    }
  }
  return std::nullopt;
}

Outcome report(const Launch& launch, Stop stop) {
  const Kernel& kernel = launch.kernel;
  if (stop.outcome != Outcome::done) count_all_as_written();
  stop.fault.kernel = kernel.name();
  const auto& descriptor = *reinterpret_cast<const Descriptor*>(kernel.descriptor);
  const uint64_t entry = kernel.descriptor + descriptor.entry_offset - kernel.object->base();
  if (stop.outcome == Outcome::timed_out) {
    // The compiler gives no line to the branch of an empty loop. The kernel's then stands for it.
    for (Place& place : stop.fault.places) place.stack.push_back(entry);
  }
  if (stop.fault.places.empty()) stop.fault.places = {{"the kernel", {entry}}};
  place_in(launch, stop.fault);
  stop.fault.is_warning ? record_unless_waived(stop.fault) : record_fault(stop.fault);
  return stop.outcome;
}

}  // namespace

Outcome run(const Launch& launch) {
  const Kernel& kernel = launch.kernel;
  if (std::ranges::count(launch.grid, 0) || std::ranges::count(launch.block, 0)) {
    return Outcome::bad_configuration;
  }
  if (const auto problem = size_problem(launch)) {
    return report(launch, {Outcome::bad_configuration, {kLaunchFailed, *problem}});
  }
  std::call_once(kernel.first_run, [&] {
    record_ran(kernel.name(), kernel.object->library(), kernel.object->is_module());
  });
  hunt::Recording recording(launch);
  const auto [warnings, stop] = run_grid(launch);
  Shadow::end_launch();
  for (const Fault& warning : warnings) report(launch, {Outcome::done, warning});
  return stop ? report(launch, *stop) : Outcome::done;
}

uint32_t waves_per_compute_unit(const Kernel& kernel) {
  // Of one SIMD, and the step in which HIP takes them to be given out.
  constexpr uint32_t kSgprs = 800, kSgprStep = 16;
  const auto waves_in = [](uint32_t registers, uint32_t step, uint32_t used) {
    return registers / step / std::max((used + step - 1) / step, 1u);
  };
  const Target& gpu = target();
  return gpu.simds *
         std::min({gpu.waves, waves_in(gpu.vgprs, gpu.vgpr_step, kernel.vector_registers),
                   waves_in(kSgprs, kSgprStep, kernel.scalar_registers)});
}

uint32_t blocks_per_compute_unit(const Kernel& kernel, uint32_t threads,
                                 size_t dynamic_shared_bytes) {
  const uint32_t waves = waves_per_compute_unit(kernel);
  const size_t shared_bytes = std::max<size_t>(kernel.shared_bytes + dynamic_shared_bytes, 1);
  const uint32_t waves_in_block = std::max((threads + kLanes - 1) / kLanes, 1u);
  return std::min<size_t>(waves / waves_in_block, target().lds_bytes / shared_bytes);
}

}  // namespace emulator
