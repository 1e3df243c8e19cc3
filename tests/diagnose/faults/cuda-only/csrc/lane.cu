#include <cuda_runtime.h>

__global__ void lane_numbers(unsigned* out) {
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));  // fault
  out[threadIdx.x] = lane;
}
