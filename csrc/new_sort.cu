// A stable radix sort, lowest digit first, that also reports where each key came from.
//
// A pass counts each tile's digits, scans the counts, and moves every tile's keys into place.
// Up to 256 experts need one pass. The vendors' device-wide sorts are not used: they need the
// positions written out beforehand, and would take longer to compile than all other kernels.
#include <utility>

#include "device/tile_sort.h"

namespace megablocks::gpu {
namespace {

using namespace tile_sort;

template <typename Key>
struct Source {
  const Key* keys;
  const Key* positions;  // null while every key is still where it started
};

template <typename Key>
struct Target {
  Key* keys;
  Key* positions;
};

__host__ __device__ int64_t tile_count(int64_t size) { return ceil_div(size, kTile); }

__device__ int tile_size(int64_t tile, int64_t size) {
  return static_cast<int>(smaller(size - tile * kTile, kTile));
}

template <typename Key>
__device__ Items<Key> load_items(Source<Key> source, int64_t first, int size) {
  Items<Key> items{};
#pragma unroll
  for (int item = 0; item < kItems; ++item) {
    const int slot = tile_slot<kItems>(item);
    if (slot < size) {
      const int64_t index = first + slot;
      items.keys[item] = source.keys[index];
      items.positions[item] = source.positions ? source.positions[index] : static_cast<Key>(index);
    }
  }
  return items;
}

// Keys that fit one tile go through all their passes in one launch.
template <typename Key>
__global__ void __launch_bounds__(kThreads)
    sort_one_tile(Source<Key> source, Target<Key> target, int size, int end_bit) {
  __shared__ SortedTile<Key> sorted;
  sort_by_digit(load_items(source, 0, size), size, Digit{0, end_bit}, sorted);
  for (int shift = kDigitBits; shift < end_bit; shift += kDigitBits) {
    const Items<Key> items = load_items(Source<Key>{sorted.keys, sorted.positions}, 0, size);
    sort_by_digit(items, size, Digit{shift, end_bit}, sorted);
  }
  for (int slot = threadIdx.x; slot < size; slot += kThreads) {
    target.keys[slot] = sorted.keys[slot];
    target.positions[slot] = sorted.positions[slot];
  }
}

// `counts` is [kRadix, tiles].
template <typename Key>
__global__ void __launch_bounds__(kThreads)
    count_digits(const Key* keys, int64_t size, Digit digit, int64_t* counts) {
  __shared__ int tile_counts[kRadix];
  const int64_t tiles = tile_count(size);
  for (int64_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    const int used = tile_size(tile, size);
    const Items<Key> items = load_items(Source<Key>{keys, nullptr}, tile * kTile, used);
    tile_counts[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (int item = 0; item < kItems; ++item) {
      if (tile_slot<kItems>(item) < used) atomicAdd(&tile_counts[digit.of(items.keys[item])], 1);
    }
    __syncthreads();
    counts[threadIdx.x * tiles + tile] = tile_counts[threadIdx.x];
  }
}

// `running_counts` is [kRadix, tiles], summed along the tiles.
template <typename Key>
__global__ void __launch_bounds__(kThreads)
    move_keys(Source<Key> source, Target<Key> target, int64_t size, Digit digit,
              const int64_t* running_counts) {
  __shared__ SortedTile<Key> sorted;
  __shared__ int64_t slot_to_index[kRadix];
  const int64_t tiles = tile_count(size);
  const int64_t* own_counts = running_counts + threadIdx.x * tiles;
  const int64_t with_smaller_digit = block_exclusive_sum<kThreads>(own_counts[tiles - 1]);
  for (int64_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    const int used = tile_size(tile, size);
    const int64_t in_earlier_tiles = tile == 0 ? 0 : own_counts[tile - 1];
    // Sorting the tile first makes keys with one digit leave as one contiguous write.
    sort_by_digit(load_items(source, tile * kTile, used), used, digit, sorted);
    slot_to_index[threadIdx.x] =
        with_smaller_digit + in_earlier_tiles - sorted.starts[0][threadIdx.x];
    __syncthreads();
    for (int slot = threadIdx.x; slot < used; slot += kThreads) {
      const int64_t index = slot_to_index[digit.of(sorted.keys[slot])] + slot;
      target.keys[index] = sorted.keys[slot];
      target.positions[index] = sorted.positions[slot];
    }
  }
}

template <typename Key>
void sort_many_tiles(Source<Key> source, Target<Key> target, int64_t size, int end_bit,
                     Queue& queue) {
  const int64_t passes = larger(ceil_div(end_bit, kDigitBits), 1);
  const int64_t tiles = tile_count(size);
  int64_t* counts = scratch_array<int64_t>(queue, kRadix * tiles);
  Target<Key> spare{};
  if (passes > 1) {
    spare.keys = scratch_array<Key>(queue, 2 * size);
    spare.positions = spare.keys + size;
  }
  // Passes alternate between the two buffers, and the last must write the caller's.
  if (passes % 2 == 0) std::swap(target, spare);
  for (int pass = 0; pass < passes; ++pass) {
    const Digit digit{pass * kDigitBits, end_bit};
    launch(count_digits<Key>, capped_grid(tiles), kThreads, queue, source.keys, size, digit,
           counts);
    run(Cumsum{counts, counts, sizeof(int64_t), kRadix, tiles, /*inclusive=*/true}, queue);
    launch(move_keys<Key>, capped_grid(tiles), kThreads, queue, source, target, size, digit,
           counts);
    source = {target.keys, target.positions};
    std::swap(target, spare);
  }
}

template <typename Key>
void sort(const Sort& problem, Queue& queue) {
  const Source<Key> source{static_cast<const Key*>(problem.keys), nullptr};
  const Target<Key> target{static_cast<Key*>(problem.sorted_keys),
                           static_cast<Key*>(problem.positions)};
  if (problem.size <= kTile) {
    launch(sort_one_tile<Key>, dim3(1), kThreads, queue, source, target,
           static_cast<int>(problem.size), problem.end_bit);
  } else {
    sort_many_tiles(source, target, problem.size, problem.end_bit, queue);
  }
}

}  // namespace

void run(const Sort& problem, Queue& queue) {
  with_integer_type(problem.element_bytes,
                    [&](auto zero) { sort<decltype(zero)>(problem, queue); });
}

}  // namespace megablocks::gpu
