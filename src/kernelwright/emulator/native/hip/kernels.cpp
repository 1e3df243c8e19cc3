// Questions about a kernel: its attributes and its occupancy.
#include <algorithm>
#include <tuple>

#include "engine/launch.h"
#include "engine/target.h"
#include "hip/modules.h"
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

hipError_t hipFuncGetAttribute(int* value, hipFunction_attribute attribute,
                               hipFunction_t function) {
  if (!kernel_of(function)) return finish(hipErrorInvalidHandle, kNoFunction);
  hipFuncAttributes all;
  std::ignore = hipFuncGetAttributes(&all, function);
  const std::pair<hipFunction_attribute, int> answers[] = {
      {HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, all.maxThreadsPerBlock},
      {HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, all.sharedSizeBytes},
      {HIP_FUNC_ATTRIBUTE_CONST_SIZE_BYTES, all.constSizeBytes},
      {HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, all.localSizeBytes},
      {HIP_FUNC_ATTRIBUTE_NUM_REGS, all.numRegs},
      {HIP_FUNC_ATTRIBUTE_PTX_VERSION, all.ptxVersion},
      {HIP_FUNC_ATTRIBUTE_BINARY_VERSION, all.binaryVersion},
      {HIP_FUNC_ATTRIBUTE_CACHE_MODE_CA, all.cacheModeCA},
      {HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, all.maxDynamicSharedSizeBytes},
      {HIP_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, all.preferredShmemCarveout},
  };
  for (const auto& [each, number] : answers) {
    if (each == attribute) return answer(value, number);
  }
  return finish(hipErrorInvalidValue, "there is no attribute " + std::to_string(attribute));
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

hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, hipFunction_t function,
                                                              int threads, size_t shared_bytes) {
  return hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads,
                                                                     shared_bytes, 0);
}

hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int* blocks, hipFunction_t function, int threads, size_t shared_bytes, unsigned flags) {
  if (!kernel_of(function)) return finish(hipErrorInvalidValue, kNoFunction);
  return hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
      blocks, static_cast<const void*>(function), threads, shared_bytes, flags);
}

hipError_t hipModuleOccupancyMaxPotentialBlockSize(int* blocks, int* threads,
                                                   hipFunction_t function, size_t shared_bytes,
                                                   int max_threads) {
  if (!kernel_of(function)) return finish(hipErrorInvalidValue, kNoFunction);
  return hipOccupancyMaxPotentialBlockSize(blocks, threads, static_cast<const void*>(function),
                                           shared_bytes, max_threads);
}

hipError_t hipModuleOccupancyMaxPotentialBlockSizeWithFlags(int* blocks, int* threads,
                                                            hipFunction_t function,
                                                            size_t shared_bytes, int max_threads,
                                                            unsigned flags) {
  if (flags > hipOccupancyDisableCachingOverride) return reject_flags(flags);
  return hipModuleOccupancyMaxPotentialBlockSize(blocks, threads, function, shared_bytes,
                                                 max_threads);
}

}  // extern "C"
