// Scenarios in which HIP has limits and answers of its own, which differ from CUDA's.
#include "scenarios.h"

constexpr bool kIsHip7 = HIP_VERSION_MAJOR >= 7;
#define INVALID(...) EXPECT((__VA_ARGS__) == hipErrorInvalidValue)

__global__ void __launch_bounds__(128) bounded() {}
__global__ void many_scalar_registers() { asm volatile("" ::: "s100"); }
__global__ void __launch_bounds__(256) many_vector_registers() { asm volatile("" ::: "v200"); }

// Each call takes a little over 256 bytes of the stack.
__device__ __noinline__ int descend(int depth) {
  volatile int frame[64];
  frame[depth % 64] = depth;
  const int below = depth ? descend(depth - 1) : 0;
  return below + frame[depth % 64];
}

__global__ void recurse(int* out, int depth) { *out = descend(depth); }

SCENARIO(suggested_block_size) {
  int blocks, threads;
  OK(hipOccupancyMaxPotentialBlockSize(&blocks, &threads, bounded, 0, 65));
  EXPECT(threads == 128 && blocks == 304 * 16);
  OK(hipOccupancyMaxPotentialBlockSize(&blocks, &threads, many_vector_registers));
  EXPECT(threads == 512 && blocks == 304);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, many_scalar_registers, 64, 0));
  EXPECT(blocks == 28);
}

SCENARIO(launch_as_suggested) {
  int blocks, threads;
  OK(hipOccupancyMaxPotentialBlockSize(&blocks, &threads, bounded));
  bounded<<<1, threads>>>();
  EXPECT(hipGetLastError() != hipSuccess);
}

SCENARIO(stack_within_its_limit) {
  int* out = on_device(1);
  recurse<<<1, 1>>>(out, 2);
  EXPECT(on_host(out, 1) == Ints{3});
  size_t bytes;
  OK(hipDeviceSetLimit(hipLimitStackSize, 40001));
  OK(hipDeviceGetLimit(&bytes, hipLimitStackSize));
  recurse<<<1, 1>>>(out, 100);
  EXPECT(bytes == 40016 && on_host(out, 1) == Ints{5050});
}

SCENARIO(stack_over_its_limit) {
  recurse<<<1, 1>>>(on_device(1), 5);
  EXPECT(hipDeviceSynchronize() == hipErrorIllegalAddress);
}

SCENARIO(limits) {
  size_t bytes;
  EXPECT(hipDeviceSetLimit(hipLimitPrintfFifoSize, 1 << 20) == hipErrorUnsupportedLimit);
  EXPECT(hipDeviceGetLimit(&bytes, hipLimitPrintfFifoSize) == hipErrorUnsupportedLimit);
  INVALID(hipDeviceGetLimit(&bytes, hipLimitRange));
  INVALID(hipDeviceSetLimit(hipLimitStackSize, 128 << 10));
  INVALID(hipDeviceSetLimit(hipLimitMallocHeapSize, size_t{192} << 30));
  OK(hipDeviceSetLimit(hipLimitMallocHeapSize, 1 << 30));
  OK(hipDeviceGetLimit(&bytes, hipLimitMallocHeapSize));
  EXPECT(bytes == 1 << 30);
}

SCENARIO(flags_of_allocations) {
  void* memory;
  int own[4];
  INVALID(hipHostMalloc(&memory, 8, hipHostMallocCoherent | hipHostMallocNonCoherent));
#ifdef hipHostMallocUncached
  INVALID(hipHostMalloc(&memory, 8, hipHostMallocCoherent | hipHostMallocUncached));
#endif
  OK(hipHostMalloc(&memory, 8, 0x100));
  INVALID(hipHostGetDevicePointer(&memory, memory, 1));
  INVALID(hipHostAlloc(&memory, 8, hipHostMallocCoherent));
  OK(hipHostAlloc(&memory, 8, hipHostMallocPortable | hipHostMallocMapped));
  INVALID(hipMallocManaged(&memory, 8, 0));
  INVALID(hipExtMallocWithFlags(&memory, 8, 5));
  INVALID(hipExtMallocWithFlags(&memory, 4, hipMallocSignalMemory));
  OK(hipExtMallocWithFlags(&memory, 4, hipDeviceMallocUncached));
  INVALID(hipHostRegister(own, sizeof own, 0x10));
  OK(hipHostRegister(own, sizeof own, hipHostRegisterMapped));
  INVALID(hipSetDeviceFlags(hipDeviceScheduleSpin | hipDeviceScheduleYield));
  OK(hipSetDeviceFlags(hipDeviceScheduleBlockingSync | hipDeviceMapHost));
  EXPECT(hipFreeAsync(nullptr, nullptr) == (kIsHip7 ? hipSuccess : hipErrorInvalidValue));
}

SCENARIO(hints_about_memory) {
  char *managed, own[8];
  OK(hipMallocManaged(&managed, 8));
  OK(hipMemPrefetchAsync(managed + 4, 4, 0));
  OK(hipMemPrefetchAsync(own, 8, hipCpuDeviceId));
  INVALID(hipMemPrefetchAsync(managed, 0, 0));
  INVALID(hipMemPrefetchAsync(managed + 4, 5, 0));
  EXPECT(hipMemPrefetchAsync(managed, 8, 1) == hipErrorInvalidDevice);
  EXPECT(hipMemPrefetchAsync(own, 8, 0) == hipErrorNotSupported);
  OK(hipMemAdvise(managed, 8, hipMemAdviseSetReadMostly, 1));
  EXPECT(hipMemAdvise(managed, 8, hipMemAdviseSetAccessedBy, 1) == hipErrorInvalidDevice);
  OK(hipStreamAttachMemAsync(nullptr, managed, 0, hipMemAttachGlobal));
  INVALID(hipStreamAttachMemAsync(nullptr, managed, 4, hipMemAttachGlobal));
  INVALID(hipStreamAttachMemAsync(nullptr, managed, 0, hipMemAttachSingle));
}

SCENARIO(sizes_and_attributes) {
  hipDeviceProp_t device;
  OK(hipGetDeviceProperties(&device, 0));
  EXPECT(device.totalGlobalMem >> 20 == 196592);
  EXPECT(device.sharedMemPerMultiprocessor == (kIsHip7 ? 1 : 304) * 65536);
  // The counts are those of the cases in the real libraries' hipDeviceGetAttribute.
  int answered = 0, value[2];
  for (int number = 0; number < 10100; ++number) {
    if (number == 200) number = hipDeviceAttributeAmdSpecificBegin;
    answered += hipDeviceGetAttribute(value, hipDeviceAttribute_t(number), 0) == hipSuccess;
  }
  EXPECT(answered == (kIsHip7 ? 91 : 87));
  INVALID(hipDeviceGetAttribute(value, hipDeviceAttributeClockInstructionRate, 0));
#if HIP_VERSION_MAJOR >= 7
  OK(hipDeviceGetAttribute(value, hipDeviceAttributePciChipId, 0));
  EXPECT(value[0] == 0x74a1);
#endif
}
