// A block's stable sort of one tile of keys by one digit: the step that a radix sort repeats.
#pragma once

#include <type_traits>

#include "device/collectives.h"

namespace megablocks::gpu::tile_sort {

constexpr int kDigitBits = 8;
constexpr int kRadix = 1 << kDigitBits;
constexpr int kThreads = kRadix;  // thread d keeps the books of digit d
constexpr int kWarps = kThreads / kWarpLanes;
constexpr int kItems = 8;
constexpr int kTile = kThreads * kItems;

// Up to kDigitBits bits of a key, from `shift` and below `end_bit`.
struct Digit {
  int shift;
  int end_bit;

  template <typename Key>
  __device__ int of(Key key) const {
    using Bits = std::make_unsigned_t<Key>;
    // With the sign bit flipped, unsigned order is signed order.
    const Bits ordered = static_cast<Bits>(key) ^ (Bits{1} << (8 * sizeof(Key) - 1));
    const int width = end_bit - shift < kDigitBits ? end_bit - shift : kDigitBits;
    return static_cast<int>(ordered >> shift) & ((1 << width) - 1);
  }
};

// A thread's share of a tile, laid out by tile_slot.
template <typename Key>
struct Items {
  Key keys[kItems];
  Key positions[kItems];
};

template <typename Key>
struct SortedTile {
  Key keys[kTile];
  Key positions[kTile];
  int starts[kWarps][kRadix];  // the first slot of each warp's keys with each digit
};

__device__ inline uint32_t lanes_with_same(int digit) {
  uint32_t lanes = ~0u;
#pragma unroll
  for (int bit = 0; bit < kDigitBits; ++bit) {
    const bool is_set = (digit >> bit) & 1;
    const uint32_t set_lanes = lanes_where(is_set);
    lanes &= is_set ? set_lanes : ~set_lanes;
  }
  return lanes;
}

// Counts every lane's digit, and returns how many equal digits this warp met before this lane's.
__device__ inline int count_in_order(int digit, int* warp_counts) {
  const uint32_t peers = lanes_with_same(digit);
  const int lower_peers = __popc(peers & ((1u << lane_index()) - 1));
  const int earlier = warp_counts[digit];
  sync_warp();
  if (lower_peers == 0) warp_counts[digit] = earlier + __popc(peers);
  sync_warp();
  return earlier + lower_peers;
}

__device__ inline void turn_counts_into_starts(int (&counts)[kWarps][kRadix]) {
  const int digit = threadIdx.x;
  int total = 0;
  for (int warp = 0; warp < kWarps; ++warp) total += counts[warp][digit];
  int start = block_exclusive_sum<kThreads>(total);
  for (int warp = 0; warp < kWarps; ++warp) {
    const int count = counts[warp][digit];
    counts[warp][digit] = start;
    start += count;
  }
}

// Leaves the tile's first `size` items in the first `size` slots of `tile`, ordered by `digit`.
template <typename Key>
__device__ void sort_by_digit(const Items<Key>& items, int size, Digit digit,
                              SortedTile<Key>& tile) {
  for (int warp = 0; warp < kWarps; ++warp) tile.starts[warp][threadIdx.x] = 0;
  __syncthreads();
  int* warp_starts = tile.starts[warp_index()];
  int digits[kItems];
  int ranks[kItems];
#pragma unroll
  for (int item = 0; item < kItems; ++item) {
    // Unused slots come last and take the largest digit, so they stay last.
    digits[item] = tile_slot<kItems>(item) < size ? digit.of(items.keys[item]) : kRadix - 1;
    ranks[item] = count_in_order(digits[item], warp_starts);
  }
  __syncthreads();
  turn_counts_into_starts(tile.starts);
  __syncthreads();
#pragma unroll
  for (int item = 0; item < kItems; ++item) {
    const int slot = warp_starts[digits[item]] + ranks[item];
    tile.keys[slot] = items.keys[item];
    tile.positions[slot] = items.positions[item];
  }
  __syncthreads();
}

}  // namespace megablocks::gpu::tile_sort
