#include <cuda_fp16.h>

__global__ void add_bias(__half* values, const __half* bias) {
  values[threadIdx.x] = values[threadIdx.x] + bias[0];  // fault
}
