#include <cuda_runtime.h>

__global__ void count_up(long* out, int count) {
  if (threadIdx.x < count) out[threadIdx.x] = threadIdx.x;
}

void launch_count_up(long* out, int count, int threads, cudaStream_t stream) {
  count_up<<<1, threads, 0, stream>>>(out, count);
}
