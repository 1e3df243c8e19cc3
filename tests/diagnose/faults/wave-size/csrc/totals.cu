// No include: hipify adds one at the top, which must not shift the line.
__global__ void last_of_warp(int* values) {
  __shared__ int held[warpSize];  // fault
  held[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = held[0];
}
