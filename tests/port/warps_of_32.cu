// CUDA code that checks its own results against what 32-lane warps give. It is ported by port.fix.
#include <cassert>
#include <cstdio>
#ifdef USE_ROCM
#include <hip/hip_bf16.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include <hipcub/hipcub.hpp>
#else
#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cub/cub.cuh>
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
  assert(sum == 32);
}

struct Odd {
  char bytes[7];
};

__global__ void types() {
  const int thread = threadIdx.x, first = thread / 32 * 32;
  assert(__half2float(__shfl_sync(FULL, __int2half_rn(thread), 33)) == first + 1);
  assert(__high2float(__shfl_xor_sync(FULL, __floats2half2_rn(0, thread), 34)) == (thread ^ 2));
  assert(__bfloat162float(__shfl_sync(FULL, __float2bfloat16(thread), -1)) == first + 31);
  const __nv_bfloat162 both = __float22bfloat162_rn(make_float2(0, thread));
  assert(__high2float(__shfl_up_sync(FULL, both, 32)) == thread);
  assert(__shfl_sync(FULL, 1ull * thread << 40, 2) == (first + 2ull) << 40);
  assert(sizeof __shfl_sync(FULL, char(1), 0) == 4 && __reduce_add_sync(FULL, true) == 32);
  const Odd odd = {{1, 2, 3, 4, 5, 6, char(thread)}};
  assert(cg::tiled_partition<8>(cg::this_thread_block()).shfl(odd, 1).bytes[6] == thread / 8 * 8 + 1);
  assert(cub::ShuffleIndex<32>(odd, 4, FULL).bytes[6] == first + 4);
  assert(cub::ShuffleUp<16>(thread, 2, 0, FULL) == (thread % 16 < 2 ? thread : thread - 2));
  assert(cub::ShuffleDown<32>(thread, 2, 20, FULL) == (thread % 32 > 18 ? thread : thread + 2));
  assert(cub::WarpMask<8>(1) == 0xff00);
}

__device__ unsigned last_rank(cg::thread_group any) { return any.size() - 1 - any.thread_rank(); }
template <unsigned Size>
__device__ int sum_over(cg::thread_block_tile<Size> tile) {
  return cg::reduce(tile, int(tile.thread_rank()), cg::plus<int>());
}

__global__ void after_exits() {
  const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const auto tile = cg::tiled_partition<32>(cg::this_thread_block());
  const auto odd = cg::binary_partition(tile, lane % 2 == 1);
  assert(odd.size() == 16 && odd.thread_rank() == lane / 2 && odd.meta_group_rank() == lane % 2);
  assert(odd.shfl(threadIdx.x, 3) == warp * 32 + 6 + lane % 2 && odd.ballot(lane > 3) == 0xfffc);
  assert(last_rank(odd) == 15 - lane / 2 && last_rank(tile) == 31 - lane);
  assert(sum_over<64>(cg::tiled_partition<64>(cg::this_thread_block())) == 63 * 32);
  const auto third = labeled_partition(tile, int(lane % 3));
  assert(third.meta_group_size() == 3 && third.meta_group_rank() == lane % 3);
  assert(cg::reduce(third, 1, cg::plus<int>()) == (lane % 3 == 2 ? 10 : 11));

  if (lane % 4 == warp) return;
  const unsigned rest = ~(0x11111111u << warp);
  int all_equal;
  assert(__match_all_sync(FULL, warp, &all_equal) == rest && all_equal);
  assert(__all_sync(FULL, 1) && __uni_sync(FULL, 1) && __ballot_sync(FULL, 1) == rest);
  assert(__reduce_min_sync(FULL, lane + 1) == (warp ? 1 : 2) && tile.ballot(1) == rest);
  __syncwarp();
  const cg::coalesced_group here = cg::coalesced_threads();
  assert(here.size() == 24 && here.shfl(lane, 0) == !warp);
  assert(here.shfl_down(here.thread_rank(), 5) == here.thread_rank() + (here.thread_rank() < 19) * 5);
  assert(here.shfl_up(here.thread_rank(), 5) == here.thread_rank() - (here.thread_rank() > 4) * 5);
}

// One lane sets each variable. If the compiler drops the `if`, all lanes count.
__device__ int tickets;
__device__ int from_first(int value) { return __shfl_sync(FULL, value, 0); }
__global__ void unset() {
  int direct, helped;
  if (threadIdx.x % warpSize == 0) direct = atomicAdd(&tickets, 1);
  if (threadIdx.x % warpSize == 0) helped = atomicAdd(&tickets, 1);
  assert(__shfl_sync(FULL, direct, 0) < from_first(helped));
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
  assert(from_host == 0.25f && tickets == 8);
}

int main() {
  if (cudaFuncSetAttribute(others<16>, cudaFuncAttributeMaxDynamicSharedMemorySize, 1024)) return 1;
  shuffles << <1, 96 >> > ();
  votes<<<1, 128>>>();
  any_width<<<1, 128>>>();
  types<<<1, 128>>>();
  after_exits<<<1, 128>>>();
  unset<<<1, 128>>>();
  others<16><<<1, 128>>>();
  sums<<<1, 1>>>(rsqrtf(16));
  if (cudaDeviceSynchronize()) return 1;
  puts("as on 32 lanes");
}
