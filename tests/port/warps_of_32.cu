// CUDA code that checks its own results against what 32-lane warps give. It is ported by port.fix.
#include <cassert>
#include <cstdio>
#ifdef USE_ROCM
#include <hip/hip_bf16.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>
#else
#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif
#include <cooperative_groups/reduce.h>
#include <device_launch_parameters.h>

namespace cg = cooperative_groups;
#define FULL 0xffffffff
#define BROADCAST(value) __shfl_sync(FULL, value, 3)

__global__ void shuffles() {
  const int thread = threadIdx.x, lane = thread % 32, first = thread - lane;
  assert(BROADCAST(thread) == first + 3);
  assert(__shfl_down_sync(FULL, thread, 5) == (lane < 27 ? thread + 5 : thread));
  assert(__shfl_up_sync(FULL, thread, 5) == (lane < 5 ? thread : thread - 5));
  assert(__shfl_xor_sync(FULL, 0.5f * thread, 16) == 0.5f * (thread ^ 16));
  assert(__shfl_sync(FULL, thread, 1, 8) == thread / 8 * 8 + 1);
}

__device__ int count(unsigned mask, bool vote) { return __popc(__ballot_sync(mask, vote)); }

// Each warp votes differently, so a result from the wavefront's other half would show.
__global__ void votes() {
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  assert(__ballot_sync(FULL, lane <= warp) == (2u << warp) - 1);
  assert(!!__any_sync(FULL, warp == 1 && lane == 7) == (warp == 1));
  assert(!!__all_sync(FULL, warp != 2 || lane != 7) == (warp != 2));
  assert(count(FULL, lane < warp) == warp);
  const unsigned some = __ballot_sync(FULL, lane < 4 + warp);
  if (lane < 4 + warp) {
    __syncwarp(some);
    assert(__activemask() == some);
    assert(__reduce_add_sync(some, 1) == 4 + warp);
    assert(__reduce_max_sync(some, (int)threadIdx.x) == warp * 33 + 3);
    assert(__reduce_or_sync(some, 1u << lane) == some);
    assert(__match_any_sync(some, lane % 2) == (some & 0x55555555u << lane % 2));
    int all_equal;
    assert(__match_all_sync(some, warp, &all_equal) == some && all_equal);
  }
}

__global__ void any_width() {
  int sum = 1;
  for (int step = warpSize / 2; step; step /= 2) sum += __shfl_xor_sync(FULL, sum, step);
  assert(sum == warpSize);
}

__device__ __half2 pair;
// An atomic on 16 bits works on the 32 around them.
__device__ __align__(4) __nv_bfloat16 total[2];
__device__ float cached = 2;

template <int Tile>
__global__ void others() {
#if __CUDA_ARCH__ >= 700
  atomicAdd(&pair, __floats2half2_rn(1, 2));
#endif
  atomicAdd(total, __float2bfloat16(1));
  auto tile = cg::tiled_partition<Tile>(cg::this_thread_block());
  assert(cg::reduce(tile, (int)threadIdx.x, cg::less<int>()) == threadIdx.x / Tile * Tile);
  if (__ldcs(&cached) != 2) __trap();
}

__global__ void sums(float from_host) {
  assert(__low2float(pair) == 128 && __high2float(pair) == 256 && __bfloat162float(*total) == 128);
  assert(from_host == 0.25f);
}

int main() {
  if (cudaFuncSetAttribute(others<16>, cudaFuncAttributeMaxDynamicSharedMemorySize, 1024)) return 1;
  shuffles << <1, 96 >> > ();
  votes<<<1, 128>>>();
  any_width<<<1, 128>>>();
  others<16><<<1, 128>>>();
  sums<<<1, 1>>>(rsqrtf(16));
  if (cudaDeviceSynchronize()) return 1;
  puts("as on 32 lanes");
}
