// Turns each row of a matrix into shares of its total.
#include <cuda_runtime.h>

// One warp adds up one row.
__global__ void add_up(const float* x, float* totals, int columns) {
  float sum = 0;
  for (int i = threadIdx.x; i < columns; i += warpSize) sum += x[blockIdx.x * columns + i];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(__activemask(), sum, step);
  if (threadIdx.x == 0) totals[blockIdx.x] = sum;
}

__global__ void divide(const float* x, const float* totals, float* y, int columns) {
  const int i = blockIdx.x * columns + threadIdx.x;
  y[i] = x[i] / totals[blockIdx.x];
}

extern "C" void shares(const float* x, float* totals, float* y, int rows, int columns) {
  cudaDeviceProp device;
  if (cudaGetDeviceProperties(&device, 0) != cudaSuccess) return;
  add_up<<<rows, device.warpSize>>>(x, totals, columns);
  divide<<<rows, columns>>>(x, totals, y, columns);
}
