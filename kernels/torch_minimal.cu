// The kernel of x + y + 1. It includes nothing of torch, which is what makes it quick to compile.
#include <cuda_runtime.h>

constexpr int kBlock = 256;

__global__ void add_and_one_elements(const float* x, const float* y, float* sum, long count) {
  const long i = long{blockIdx.x} * kBlock + threadIdx.x;
  if (i < count) sum[i] = x[i] + y[i] + 1;
}

void launch_add_and_one(const float* x, const float* y, float* sum, long count, cudaStream_t stream) {
  if (count == 0) return;
  const unsigned blocks = (count + kBlock - 1) / kBlock;
  add_and_one_elements<<<blocks, kBlock, 0, stream>>>(x, y, sum, count);
}
