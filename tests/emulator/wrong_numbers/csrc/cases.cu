// Kernels that break no rule of the emulator. A comment names each line that a test looks for.
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#define KERNEL(name, In, Out)                                                \
  __global__ void name(const In*, Out*);                                     \
  extern "C" void run_##name(const In* x, Out* y, int blocks, int threads) { \
    hipLaunchKernelGGL(name, blocks, threads, 0, 0, x, y);                   \
  }                                                                          \
  __global__ void name(const In* x, Out* y)

__device__ int own() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL(twice, float, float) {
  y[own()] = 2 * x[own()];  // twice
}
KERNEL(twice_half, __half, __half) {
  y[own()] = __hadd(x[own()], x[own()]);  // twice_half
}
KERNEL(reverse, float, float) {
  y[gridDim.x * blockDim.x - 1 - own()] = x[own()];  // reverse
}
KERNEL(add_up, float, float) {
  atomicAdd(y, x[own()]);  // add_up
}
KERNEL(cube, float, float) { y[own()] = x[own()] * x[own()] * x[own()]; }
KERNEL(exponential, float, float) { y[own()] = expf(x[own()]) / (1 + expf(x[own()])); }

KERNEL(two_nans, float, float) {
  __shared__ float tile[128];
  const float value = x[own()];
  const float dropped = value / value;
  tile[threadIdx.x] = (value == 0 ? 1 : dropped) + (value - x[own() ^ 1]);  // two_nans
  __syncthreads();
  y[own()] = tile[127 - threadIdx.x] + 1;
}
KERNEL(root, float, float) {
  const float value = sqrtf(x[own()]);  // root
  y[own()] = value + 1;
}

KERNEL(ones_below, unsigned, unsigned) {
  y[own()] = ~(~0u << x[own()]);  // ones_below
}
KERNEL(scalar_shift, unsigned, unsigned) {
  y[own()] = own() + (0xffffu >> x[0]);  // scalar_shift
}
KERNEL(wide_shift, unsigned, unsigned) {
  y[own()] = (0x1234567800000001ull << x[own()]) >> 7;  // wide_shift
}
KERNEL(masked_shift, unsigned, unsigned) {
  const unsigned bit = x[own()] % 32;
  y[own()] = 1u << bit;
}
__device__ unsigned bit_at(unsigned place) { return 1u << place; }
KERNEL(shift_masked_by_caller, unsigned, unsigned) { y[own()] = bit_at(x[own()] & 31); }
KERNEL(guarded_shift, unsigned, unsigned) {
  const unsigned count = x[own()];
  y[own()] = count < 32 ? 5u << count : 0;
}
KERNEL(rotate, unsigned, unsigned) {
  const unsigned value = own() + 1, count = x[own()];
  y[own()] = (value << count) | (value >> (32 - count));
}

KERNEL(narrow_sum, float, float) {
  float sum = x[own()];
  for (int step = 16; step; step /= 2) sum += __shfl_down(sum, step);  // narrow_sum
  if (threadIdx.x == 0) y[0] = sum;
}
KERNEL(wide_sum, float, float) {
  float sum = x[own()];
  for (int step = warpSize / 2; step; step /= 2) sum += __shfl_xor(sum, step);  // wide_sum
  if (threadIdx.x % 32 == 0) y[threadIdx.x / 32] = sum;
}
KERNEL(sum_of_each_half, float, float) {
  float sum = x[own()];
  for (int step = 16; step; step /= 2) sum += __shfl_down(sum, step, 32);
  if (threadIdx.x % 32 == 0) y[threadIdx.x / 32] = sum;
}
KERNEL(sum_of_wave, float, float) {
  float sum = x[own()];
  for (int step = warpSize / 2; step; step /= 2) sum += __shfl_down(sum, step);
  if (threadIdx.x == 0) y[0] = sum;
}
KERNEL(cut_ballot, unsigned, unsigned) {
  const unsigned votes = __ballot(x[own()] > 0);  // cut_ballot
  y[own()] = __popc(votes);
}
KERNEL(whole_ballot, unsigned, unsigned) { y[own()] = __popcll(__ballot(x[own()] > 0)); }
KERNEL(ballot_of_each_half, unsigned, unsigned) {
  y[own()] = __popc(unsigned(__ballot(x[own()] > 0) >> (threadIdx.x & 32)));
}

KERNEL(widen_fp8, unsigned char, float) {
  y[own()] = __builtin_amdgcn_cvt_f32_fp8(x[own()], 0);  // widen_fp8
}

using Four = float __attribute__((ext_vector_type(4)));
KERNEL(outer_product, float, float) {
  const float a = x[own()] * 2, b = sqrtf(x[own() ^ 4]);                     // root_of_b
  const Four d = __builtin_amdgcn_mfma_f32_4x4x1f32(a, b, Four{}, 0, 0, 0);  // outer_product
  y[own()] = d[1];
}
KERNEL(fp8_product, long, float) {
  const long a = x[own()];
  y[own()] = __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(a, a, Four{}, 0, 0, 0)[0];  // fp8_product
}
