// Scenarios that run kernels.
#include <hip/hip_ext.h>

#include "scenarios.h"

__device__ int counter = 5;
__constant__ int factors[2];
__managed__ int shared_total = 100;

__global__ void __launch_bounds__(256) count_from(int* out, int first) {
  out[blockIdx.x * blockDim.x + threadIdx.x] = first + blockIdx.x * blockDim.x + threadIdx.x;
}

__global__ void use_variables() {
  counter = counter * factors[0] + factors[1];
  shared_total += counter;
}

SCENARIO(ways_to_launch) {
  int *out = on_device(4), first = 20;
  count_from<<<2, 2>>>(out, 10);
  EXPECT(on_host(out, 4) == Ints{10, 11, 12, 13});
  void* arguments[] = {&out, &first};
  OK(hipLaunchCooperativeKernel(count_from, 1, 3, arguments, 0, nullptr));
  EXPECT(on_host(out, 4) == Ints{20, 21, 22, 13});
  hipEvent_t start, stop;
  float milliseconds;
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&stop));
  hipExtLaunchKernelGGL(count_from, 1, 2, 0, nullptr, start, stop, 0, out, 30);
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  EXPECT(on_host(out, 4) == Ints{30, 31, 22, 13});
  EXPECT(hipLaunchKernel(&first, 1, 1, arguments, 0, nullptr) == hipErrorInvalidDeviceFunction);
}

SCENARIO(memory_of_the_host) {
  int *pinned, *managed, registered[2];
  OK(hipHostMalloc(&pinned, 8));
  OK(hipMallocManaged(&managed, 8));
  OK(hipHostRegister(registered, 8, 0));
  for (int* memory : {pinned, managed, +registered}) {
    count_from<<<1, 2>>>(memory, 7);
    OK(hipDeviceSynchronize());
    EXPECT(memory[1] == 8);
  }
}

SCENARIO(variables) {
  int given[] = {3, 4}, result;
  size_t bytes;
  OK(hipMemcpyToSymbol(factors, given, 4));
  OK(hipMemcpyToSymbol(factors, given + 1, 4, 4));
  shared_total += 1;
  use_variables<<<1, 1>>>();
  OK(hipMemcpyFromSymbol(&result, counter, 4));
  OK(hipGetSymbolSize(&bytes, factors));
  EXPECT(result == 19 && shared_total == 120 && bytes == 8);
  EXPECT(hipGetSymbolSize(&bytes, result) == hipErrorInvalidSymbol);
}

SCENARIO(occupancy) {
  hipFuncAttributes attributes;
  int blocks, threads;
  const void* kernel = reinterpret_cast<const void*>(count_from);
  OK(hipFuncGetAttributes(&attributes, kernel));
  EXPECT(attributes.maxThreadsPerBlock == 256 && attributes.maxDynamicSharedSizeBytes == 65536);
  EXPECT(hipFuncSetAttribute(kernel, hipFuncAttributeMaxDynamicSharedMemorySize, 65537) != 0);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, 256, 20000));
  EXPECT(blocks == 3);
  OK(hipOccupancyMaxPotentialBlockSize(&blocks, &threads, kernel, 0, 0));
  EXPECT(threads == 1024 && blocks == 304 * 2);
}

SCENARIO(empty_grid) {
  count_from<<<0, 64>>>(nullptr, 0);
  EXPECT(hipGetLastError() ==
         (HIP_VERSION_MAJOR >= 7 ? hipErrorInvalidConfiguration : hipErrorInvalidValue));
}

SCENARIO(fault_is_returned_once) {
  int* out = on_device(3);
  for (const auto notice : {hipGetLastError, hipDeviceSynchronize}) {
    count_from<<<1, 4>>>(out, 0);
    OK(hipSetDevice(0));
    EXPECT(notice() == hipErrorIllegalAddress);
    count_from<<<1, 3>>>(out, 1);
    OK(hipGetLastError());
    EXPECT(on_host(out, 3) == Ints{1, 2, 3});
  }
}

SCENARIO(copy_past_a_variable) {
  int given[2] = {};
  EXPECT(hipMemcpyToSymbol(factors, given, 8, 4) == hipErrorInvalidValue);
}

SCENARIO(cooperative_grid_too_large) {
  int *out = nullptr, first = 0;
  void* arguments[] = {&out, &first};
  EXPECT(hipLaunchCooperativeKernel(count_from, 304 * 8 + 1, 256, arguments, 0, nullptr) ==
         hipErrorCooperativeLaunchTooLarge);
}
