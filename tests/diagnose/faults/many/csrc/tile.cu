#include <cuda_runtime.h>

__global__ void reverse(float* values, int index) {  // shared-memory: 80,000 bytes
  __shared__ float tile[20000];
  tile[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = tile[index];
}

__device__ float halve(float value) { return value / 2; }
