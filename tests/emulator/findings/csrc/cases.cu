// Each kernel is faulty, and is its own corrected twin when `fixed` is set. A comment names the
// kernel whose finding belongs on that line.
#include <cuda_runtime.h>

#include <cassert>
#include <cstdio>
#include <cstdlib>

#include "helpers.h"

constexpr int kCount = 100;

#define CASE(name, threads, shared_bytes)                                    \
  extern "C" void run_##name(bool fixed) {                                   \
    int* out;                                                                \
    (void)cudaMalloc(&out, kCount * sizeof(int));                            \
    (void)cudaMemset(out, 0, kCount * sizeof(int));                          \
    name<<<1, threads, shared_bytes>>>(out, fixed);                          \
    (void)cudaDeviceSynchronize();                                           \
  }

template <typename T>
__global__ void past_the_end(T* out, bool fixed) {
  if (threadIdx.x < kCount + !fixed) out[threadIdx.x] = 1;  // past_the_end
}
CASE(past_the_end, 128, 0)

extern "C" void run_past_the_end_again(bool fixed) {
  float* out;
  (void)cudaMalloc(&out, kCount * sizeof(float));
  past_the_end<<<2, 128>>>(out, fixed);
}

__global__ void past_the_end_in_a_header(int* out, bool fixed) { count_one(out + kCount - fixed); }
CASE(past_the_end_in_a_header, 1, 0)

__global__ void after_free(int* out) {
  out[threadIdx.x] = 1;  // after_free
}
extern "C" void run_after_free(bool fixed) {
  int* out;
  (void)cudaMalloc(&out, kCount * sizeof(int));
  if (!fixed) (void)cudaFree(out);
  after_free<<<1, 1>>>(out);
}

__global__ void host_pointer(int* out) {
  out[threadIdx.x] = 2;  // host_pointer
}
extern "C" void run_host_pointer(bool fixed) {
  int* out = static_cast<int*>(std::malloc(sizeof(int)));
  if (fixed) (void)cudaMallocManaged(&out, sizeof(int));
  host_pointer<<<1, 1>>>(out);
}

__global__ void past_shared_memory(int* out, bool) {
  extern __shared__ int slots[];
  slots[threadIdx.x] = threadIdx.x;  // past_shared_memory
  __syncthreads();
  out[0] = slots[0];
}
CASE(past_shared_memory, 64, (fixed ? 64 : 32) * sizeof(int))

__global__ void missing_barrier(int* out, bool fixed) {
  __shared__ int slots[128];
  slots[threadIdx.x] = threadIdx.x;  // missing_barrier
  if (fixed) __syncthreads();
  if (threadIdx.x >= 64) out[threadIdx.x - 64] = slots[threadIdx.x - 64];  // missing_barrier
}
CASE(missing_barrier, 128, 0)

__global__ void slot_for_each_32_lanes(int* out, bool fixed) {
  __shared__ int slots[4];
  if (threadIdx.x % warpSize == 0) slots[threadIdx.x / warpSize] = threadIdx.x;
  __syncthreads();
  if (threadIdx.x >= blockDim.x / (fixed ? warpSize : 32)) return;
  const int slot = slots[threadIdx.x];  // slot_for_each_32_lanes
  out[threadIdx.x] = slot + 1;
}
CASE(slot_for_each_32_lanes, 128, 0)

__global__ void failed_assert(int*, bool fixed) {
  assert(fixed || threadIdx.x != 70);  // failed_assert
}
CASE(failed_assert, 128, 0)

__global__ void trap(int* out, bool fixed) {
  if (!fixed) __builtin_trap();  // trap
  out[0] = 1;
}
CASE(trap, 1, 0)

__global__ void huge_block(int* out, bool) { out[0] = 1; }  // huge_block
CASE(huge_block, fixed ? 1024 : 2048, 0)

__global__ void huge_shared_memory(int* out, bool) { out[0] = 1; }  // huge_shared_memory
CASE(huge_shared_memory, 1, (fixed ? 64 : 96) << 10)

__global__ void spin(volatile int* out, bool fixed) {
  while (out[0] == 0 && !fixed) {}  // spin
}
CASE(spin, 64, 0)

__global__ void empty_loop(int*, bool) {  // empty_loop
  while (true) {}
}
CASE(empty_loop, 64, 0)

__global__ void slow(volatile int* out, bool fixed) {
  for (long turn = 0; !fixed && turn < 1L << 50; ++turn) (void)out[0];  // slow
}
CASE(slow, 64, 0)

// The emulator has no instructions for graphics.
__global__ void cube_map(int* out, bool fixed) {
  if (fixed) return;
  out[0] = __builtin_amdgcn_cubeid(out[1], out[2], out[3]);  // cube_map
}
CASE(cube_map, 64, 0)

__global__ void greet(int*, bool) {
  if (threadIdx.x == 65) printf("thread %d of a wave of %d\n", threadIdx.x, int{warpSize});
}
CASE(greet, 128, 0)
