#include <cuda_runtime.h>
#include "rocm_compat.h"

__global__ void sum(int* x) {
  int v = __ldcs(x + threadIdx.x);
  for (int step = warpSize / 2; step; step /= 2) v += __shfl_down_sync(ALL_LANES_MASK, v, step);
  if (v < 0) __trap();
  if (threadIdx.x % warpSize == 0) atomicAdd(x, v);
}

__global__ void count(int* x) { x[threadIdx.x] = warp32_reduce_add_sync(0xffffffff, x[threadIdx.x]); }
