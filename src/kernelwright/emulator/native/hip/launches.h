// What the ways to launch a kernel have in common.
#pragma once

#include <optional>

#include "engine/code_object.h"
#include "hip/errors.h"

namespace emulator::hip {

struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared_bytes;
  hipStream_t stream;
  bool is_cooperative = false;
};

// How the program names the kernel, on which HIP's errors depend.
enum class NamedBy { host_function, module_function };

// Runs the kernel and ends the call. `arguments` has a pointer to each of the kernel's own.
hipError_t launch_kernel(const Kernel& kernel, const Configuration& asked, void** arguments,
                         const CallSite& site, NamedBy named_by);

#if HIP_VERSION_MAJOR >= 7
// Adds a launch's attributes to `asked`. If one is not emulated, it ends the call.
hipError_t take_attributes(std::span<const hipLaunchAttribute> attributes, Configuration& asked);
#endif

// Does `launch`, which ends the call, between two events. Either may be null.
template <typename Launching>
hipError_t between_events(hipEvent_t start, hipEvent_t stop, hipStream_t stream, Launching launch) {
  hipError_t status = start ? hipEventRecord(start, stream) : hipSuccess;
  if (!status) status = launch();
  return !status && stop ? hipEventRecord(stop, stream) : status;
}

}  // namespace emulator::hip
