// Sums and votes across threads.
//
// A "warp" here is always 32 lanes; a 64-lane wavefront holds two. Every GPU therefore runs the
// same algorithm with the same tile sizes, and adds floats in the same order.
#pragma once

#include "device/runtime.h"

namespace megablocks::gpu {

constexpr int kWarpLanes = 32;

__device__ inline int lane_index() { return threadIdx.x % kWarpLanes; }
__device__ inline int warp_index() { return threadIdx.x / kWarpLanes; }

#if defined(__HIPCC__)

template <typename T>
__device__ T read_lane(T value, int lane) {
  return __shfl(value, lane, kWarpLanes);
}

template <typename T>
__device__ T read_lower_lane(T value, int distance) {
  return __shfl_up(value, distance, kWarpLanes);
}

__device__ inline uint32_t lanes_where(bool condition) {
  return static_cast<uint32_t>(__ballot(condition) >> (__lane_id() & kWarpLanes));
}

// A wavefront runs in lockstep, so only the order of memory accesses needs holding.
__device__ inline void sync_warp() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

#else

constexpr uint32_t kAllLanes = ~0u;

template <typename T>
__device__ T read_lane(T value, int lane) {
  return __shfl_sync(kAllLanes, value, lane);
}

template <typename T>
__device__ T read_lower_lane(T value, int distance) {
  return __shfl_up_sync(kAllLanes, value, distance);
}

__device__ inline uint32_t lanes_where(bool condition) {
  return __ballot_sync(kAllLanes, condition);
}

__device__ inline void sync_warp() { __syncwarp(); }

#endif

template <typename T>
__device__ T warp_inclusive_sum(T value) {
#pragma unroll
  for (int distance = 1; distance < kWarpLanes; distance *= 2) {
    const T lower = read_lower_lane(value, distance);
    if (lane_index() >= distance) value += lower;
  }
  return value;
}

template <typename T>
struct WarpTotals {
  T earlier_warps;
  T all_warps;
};

// Adds up the totals that the warps hold in their last lanes. The whole block must call this and
// the two functions below.
template <int Threads, typename T>
__device__ WarpTotals<T> add_warp_totals(T warp_total) {
  constexpr int kWarps = Threads / kWarpLanes;
  __shared__ T totals[kWarps];
  if (lane_index() == kWarpLanes - 1) totals[warp_index()] = warp_total;
  __syncthreads();
  const T total = lane_index() < kWarps ? totals[lane_index()] : T{0};
  __syncthreads();
  const T running = warp_inclusive_sum(total);
  return {read_lane(running - total, warp_index()), read_lane(running, kWarps - 1)};
}

template <int Threads, typename T>
__device__ T block_sum(T value) {
  return add_warp_totals<Threads>(warp_inclusive_sum(value)).all_warps;
}

template <int Threads, typename Integer>
__device__ Integer block_exclusive_sum(Integer value) {
  const Integer in_warp = warp_inclusive_sum(value);
  return add_warp_totals<Threads>(in_warp).earlier_warps + in_warp - value;
}

// Where a thread's item lies in a tile. Each warp takes one run of the tile, 32 neighbours at a
// time, which keeps accesses coalesced and the items in order.
template <int ItemsPerThread>
__device__ int tile_slot(int item) {
  return (warp_index() * ItemsPerThread + item) * kWarpLanes + lane_index();
}

}  // namespace megablocks::gpu
