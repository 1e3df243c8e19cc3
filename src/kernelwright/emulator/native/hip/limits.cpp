// The limits that a program can set for its kernels.
#include "engine/stack.h"
#include "hip/properties.h"
#include "hip/streams.h"

namespace emulator::hip {
namespace {

// What HIP makes of the 15 bits in which gfx9 counts a wave's private memory.
constexpr size_t kLargestStack = 131004;

// It is only the heap's first size. The heap grows as it is used, on a GPU too.
size_t heap_limit = 8 << 20;

hipError_t fail_for_other_limit(hipLimit_t limit) {
  const std::string name = "limit " + std::to_string(limit);
  if (limit >= hipLimitRange) return finish(hipErrorInvalidValue, "HIP has no " + name);
#if HIP_VERSION_MAJOR >= 7
  if (limit >= hipExtLimitScratchMin) return refuse("HIP's " + name + ", on scratch memory,");
#endif
  return finish(hipErrorUnsupportedLimit, "HIP has limits only for the stack and the heap");
}

hipError_t set_stack_limit(size_t bytes) {
  if (bytes > kLargestStack) {
    return finish(hipErrorInvalidValue, "a stack of " + std::to_string(bytes) +
                                            " bytes is over HIP's limit of " +
                                            std::to_string(kLargestStack));
  }
  std::lock_guard lock(device_in_use);
  return answer(&stack_limit, (bytes + 15) & -16);
}

}  // namespace
}  // namespace emulator::hip

using namespace emulator;
using namespace emulator::hip;

extern "C" {

hipError_t hipDeviceGetLimit(size_t* value, hipLimit_t limit) {
  if (limit == hipLimitStackSize) return answer(value, stack_limit);
  if (limit == hipLimitMallocHeapSize) return answer(value, heap_limit);
  return fail_for_other_limit(limit);
}

hipError_t hipDeviceSetLimit(hipLimit_t limit, size_t value) {
  if (limit == hipLimitStackSize) return set_stack_limit(value);
  if (limit != hipLimitMallocHeapSize) return fail_for_other_limit(limit);
  if (value < properties().totalGlobalMem) return answer(&heap_limit, value);
  return finish(hipErrorInvalidValue, "the heap must be smaller than the GPU's memory");
}

}  // extern "C"
