// Questions about a kernel: its attributes and its occupancy.
#include <algorithm>

#include "engine/launch.h"
#include "engine/target.h"
#include "hip/registry.h"

namespace emulator::hip {
namespace {

// Does `work`, which ends the call, if `function` is a kernel.
template <typename Work>
hipError_t with_kernel(const void* function, Work work) {
  const Kernel* kernel = nullptr;
  const hipError_t error = find_kernel(function, kernel);
  return error ? finish(error) : work(*kernel);
}

int max_dynamic_shared_bytes(const Kernel& kernel) {
  return target().lds_bytes - kernel.shared_bytes;
}

int resident_blocks(const Kernel& kernel, int threads, size_t shared_bytes) {
  if (threads > static_cast<int>(kMaxThreads)) return 0;
  return blocks_per_compute_unit(kernel, threads, shared_bytes);
}

}  // namespace
}  // namespace emulator::hip

using namespace emulator;
using namespace emulator::hip;

extern "C" {

hipError_t hipFuncGetAttributes(hipFuncAttributes* attributes, const void* function) {
  return with_kernel(function, [&](const Kernel& kernel) {
    hipFuncAttributes found{};
    found.binaryVersion = found.ptxVersion = target().major * 10 + target().minor;
    found.localSizeBytes = kernel.private_bytes;
    found.sharedSizeBytes = kernel.shared_bytes;
    found.maxDynamicSharedSizeBytes = max_dynamic_shared_bytes(kernel);
    found.maxThreadsPerBlock = kernel.max_threads;
    found.numRegs = kernel.vector_registers;
    return answer(attributes, found);
  });
}

// Unlike CUDA's, a kernel may use all shared memory without asking, so this only checks the value.
hipError_t hipFuncSetAttribute(const void* function, hipFuncAttribute attribute, int value) {
  return with_kernel(function, [&](const Kernel& kernel) {
    if (attribute != hipFuncAttributeMaxDynamicSharedMemorySize) {
      if (value >= -1 && value <= 100) return finish(hipSuccess);
      return finish(hipErrorInvalidValue, std::to_string(value) + " is not a percentage");
    }
    const int most = max_dynamic_shared_bytes(kernel);
    if (value >= 0 && value <= most) return finish(hipSuccess);
    return finish(hipErrorInvalidValue, "it asks for " + std::to_string(value) +
                                            " bytes of shared memory, and on " +
                                            std::string(target().arch) + " " + kernel.name() +
                                            " can have " + std::to_string(most));
  });
}

// AMD's GPUs ignore these settings too.
hipError_t hipFuncSetCacheConfig(const void*, hipFuncCache_t) { return finish(hipSuccess); }
hipError_t hipFuncSetSharedMemConfig(const void*, hipSharedMemConfig) { return finish(hipSuccess); }

hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function,
                                                        int threads, size_t shared_bytes) {
  if (threads <= 0) return finish(hipErrorInvalidValue, "the block has no threads");
  return with_kernel(function, [&](const Kernel& kernel) {
    return answer(blocks, resident_blocks(kernel, threads, shared_bytes));
  });
}

hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* function,
                                                                 int threads, size_t shared_bytes,
                                                                 unsigned flags) {
  if (flags > hipOccupancyDisableCachingOverride) return reject_flags(flags);
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes);
}

// The largest block of whole waves that there are registers for, and the number of those that fills
// the GPU. Unlike CUDA's, it ignores the kernel's __launch_bounds__.
hipError_t hipOccupancyMaxPotentialBlockSize(int* blocks, int* threads, const void* function,
                                             size_t shared_bytes, int max_threads) {
  if (!threads) return finish(hipErrorInvalidValue);
  const uint32_t wanted = max_threads > 0 ? std::min<int>(max_threads, kMaxThreads) : kMaxThreads;
  return with_kernel(function, [&](const Kernel& kernel) {
    *threads = std::min((wanted + kLanes - 1) / kLanes, waves_per_compute_unit(kernel)) * kLanes;
    return answer(blocks, target().compute_units * resident_blocks(kernel, *threads, shared_bytes));
  });
}

}  // extern "C"
