// The ways to launch a hipFunction_t.
#include <algorithm>
#include <vector>

#include "hip/launches.h"
#include "hip/modules.h"
#include "hip/properties.h"
#include "hip/streams.h"

namespace emulator::hip {
namespace {

bool is_well_formed(void** extra) {
  return extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER && extra[1] &&
         extra[2] == HIP_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == HIP_LAUNCH_PARAM_END;
}

// `extra` gives the arguments as one buffer, laid out as the kernel has them.
std::vector<void*> arguments_in(void* buffer, const Kernel& kernel) {
  std::vector<void*> arguments;
  for (const Argument& argument : kernel.arguments) {
    if (argument.kind.starts_with("hidden_")) continue;
    arguments.push_back(static_cast<char*>(buffer) + argument.offset);
  }
  return arguments;
}

hipError_t launch_function(hipFunction_t function, const Configuration& asked, void** arguments,
                           void** extra) {
  const CallSite site = CallSite::of_caller();
  const auto fail = [&](hipError_t error, std::string_view why) {
    return finish(error, why, &site);
  };
  if (!is_stream(asked.stream)) {
    return fail(HIP_VERSION_MAJOR >= 7 ? hipErrorContextIsDestroyed : hipErrorInvalidValue,
                kNoStream);
  }
  const Kernel* kernel = kernel_of(function);
  if (!kernel) return fail(hipErrorInvalidResourceHandle, kNoFunction);
  if (!extra) return launch_kernel(*kernel, asked, arguments, site, NamedBy::module_function);
  if (arguments) return fail(hipErrorInvalidValue, "it has both kernelParams and extra");
  if (!is_well_formed(extra)) {
    return fail(hipErrorInvalidValue, "extra must give a buffer, then its size, and then end");
  }
  return launch_kernel(*kernel, asked, arguments_in(extra[1], *kernel).data(), site,
                       NamedBy::module_function);
}

// Of all the ways to launch, only hipModuleLaunchKernel holds a grid to the device's maxGridSize.
hipError_t launch_blocks(hipFunction_t function, const Configuration& asked, void** arguments,
                         void** extra) {
  const Kernel* kernel = kernel_of(function);
  const uint32_t blocks[] = {asked.grid.x, asked.grid.y, asked.grid.z};
  for (int axis = 0; kernel && axis < 3; ++axis) {
    const uint32_t most = properties().maxGridSize[axis];
    if (blocks[axis] <= most) continue;
    const std::string why = "the grid has " + std::to_string(blocks[axis]) + " blocks along " +
                            "xyz"[axis] + ", and HIP's limit is " + std::to_string(most);
    record_fault({.code = kLaunchFailed,
                  .message = why,
                  .kernel = kernel->name(),
                  .places = {CallSite::of_caller().place("the launch")}});
    return finish(hipErrorInvalidValue, why);
  }
  return launch_function(function, asked, arguments, extra);
}

// `asked.grid` counts threads here, and not blocks.
hipError_t launch_threads(hipFunction_t function, Configuration asked, void** arguments,
                          void** extra) {
  const Kernel* kernel = kernel_of(function);
  for (const auto axis : {&dim3::x, &dim3::y, &dim3::z}) {
    uint32_t &threads = asked.grid.*axis, &block = asked.block.*axis;
    if (!kernel || threads == 0 || block == 0) continue;
    block = std::min(block, threads);
    if (threads % block) {
      if (!kernel->has_whole_blocks) return refuse("a grid whose last block is not whole");
      return finish(hipErrorInvalidValue, std::to_string(threads) +
                                              " threads are not a whole number of blocks of " +
                                              std::to_string(block));
    }
    threads /= block;
  }
  return launch_function(function, asked, arguments, extra);
}

}  // namespace
}  // namespace emulator::hip

using namespace emulator::hip;

extern "C" {

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned blocks_x, unsigned blocks_y,
                                 unsigned blocks_z, unsigned x, unsigned y, unsigned z,
                                 unsigned shared_bytes, hipStream_t stream, void** arguments,
                                 void** extra) {
  const Configuration asked{{blocks_x, blocks_y, blocks_z}, {x, y, z}, shared_bytes, stream};
  return launch_blocks(function, asked, arguments, extra);
}

hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t function, unsigned blocks_x,
                                            unsigned blocks_y, unsigned blocks_z, unsigned x,
                                            unsigned y, unsigned z, unsigned shared_bytes,
                                            hipStream_t stream, void** arguments) {
  const Configuration asked{{blocks_x, blocks_y, blocks_z}, {x, y, z}, shared_bytes, stream, true};
  return launch_function(function, asked, arguments, nullptr);
}

hipError_t hipExtModuleLaunchKernel(hipFunction_t function, uint32_t all_x, uint32_t all_y,
                                    uint32_t all_z, uint32_t x, uint32_t y, uint32_t z,
                                    size_t shared_bytes, hipStream_t stream, void** arguments,
                                    void** extra, hipEvent_t start, hipEvent_t stop, uint32_t) {
  const Configuration asked{{all_x, all_y, all_z}, {x, y, z}, shared_bytes, stream};
  return between_events(start, stop, stream,
                        [&] { return launch_threads(function, asked, arguments, extra); });
}

hipError_t hipHccModuleLaunchKernel(hipFunction_t function, uint32_t all_x, uint32_t all_y,
                                    uint32_t all_z, uint32_t x, uint32_t y, uint32_t z,
                                    size_t shared_bytes, hipStream_t stream, void** arguments,
                                    void** extra, hipEvent_t start, hipEvent_t stop) {
  return hipExtModuleLaunchKernel(function, all_x, all_y, all_z, x, y, z, shared_bytes, stream,
                                  arguments, extra, start, stop, 0);
}

#if HIP_VERSION_MAJOR >= 7
hipError_t hipDrvLaunchKernelEx(const HIP_LAUNCH_CONFIG* given, hipFunction_t function,
                                void** arguments, void** extra) {
  if (!given) return finish(hipErrorInvalidValue, "the configuration is null");
  Configuration asked{{given->gridDimX, given->gridDimY, given->gridDimZ},
                      {given->blockDimX, given->blockDimY, given->blockDimZ},
                      given->sharedMemBytes,
                      given->hStream};
  const hipError_t error = take_attributes({given->attrs, given->numAttrs}, asked);
  return error ? error : launch_function(function, asked, arguments, extra);
}
#else
// Triton 3.7 does not start without it, and the torch that pins that one brings a later HIP than
// the toolchain's. It calls it only for clusters of blocks, which no emulated target has.
hipError_t hipDrvLaunchKernelEx() { return refuse("hipDrvLaunchKernelEx before HIP 7"); }
#endif

}  // extern "C"
