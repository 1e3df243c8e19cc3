// A stable radix sort, lowest digit first, that also reports where each key came from.
//
// A pass counts each tile's digits, scans the counts, and moves every tile's keys into place.
// Up to 256 experts need one pass, whose counts are also the histogram that `route` returns.
#include <utility>

#include "device/tile_sort.h"

#if !defined(__HIPCC__)
#include "device/vendor_sort.h"
#endif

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

// Up to here each block counts all keys itself, which is quicker than two more launches.
constexpr int64_t kFewTiles = 16;

// Where a one-pass sort leaves the histogram of its keys. With no experts, it leaves none.
struct Tally {
  int32_t* counts;
  int32_t* ends;
  int experts;

  // A key that is no expert's is still sorted by its low bits, but is not counted.
  template <typename Key>
  __device__ bool excludes(Key key) const {
    return experts > 0 && (key < 0 || key >= experts);
  }

  // The whole block calls this, thread d with the count of digit d.
  __device__ void write(int count) const {
    if (experts == 0 || blockIdx.x != 0) return;
    const int before = block_exclusive_sum<kThreads>(count);
    if (static_cast<int>(threadIdx.x) < experts) {
      counts[threadIdx.x] = count;
      ends[threadIdx.x] = before + count;
    }
  }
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

// Adds a tile's keys to the counts of their digits, and those that `tally` excludes to `strays` too.
template <typename Key>
__device__ void count_tile(const Key* keys, int64_t tile, int64_t size, Digit digit, Tally tally,
                           int* counts, int* strays) {
  const int used = tile_size(tile, size);
  const Items<Key> items = load_items(Source<Key>{keys, nullptr}, tile * kTile, used);
#pragma unroll
  for (int item = 0; item < kItems; ++item) {
    if (tile_slot<kItems>(item) >= used) continue;
    atomicAdd(&counts[digit.of(items.keys[item])], 1);
    if (tally.excludes(items.keys[item])) atomicAdd(&strays[digit.of(items.keys[item])], 1);
  }
}

// Thread d says where this tile's first key with digit d belongs.
// Unless this is inlined, HIP 6.4 gives each kernel the shared memory of all three key types.
template <typename Key>
__device__ __forceinline__ void move_tile(Source<Key> source, Target<Key> target, int64_t tile,
                                          int64_t size, Digit digit, int64_t first_index) {
  __shared__ SortedTile<Key> sorted;
  __shared__ int64_t slot_to_index[kRadix];
  const int used = tile_size(tile, size);
  // Sorting the tile first makes keys with one digit leave as one contiguous write.
  sort_by_digit(load_items(source, tile * kTile, used), used, digit, sorted);
  slot_to_index[threadIdx.x] = first_index - sorted.starts[0][threadIdx.x];
  __syncthreads();
  for (int slot = threadIdx.x; slot < used; slot += kThreads) {
    const int64_t index = slot_to_index[digit.of(sorted.keys[slot])] + slot;
    target.keys[index] = sorted.keys[slot];
    target.positions[index] = sorted.positions[slot];
  }
}

template <typename Key>
__global__ void __launch_bounds__(kThreads)
    count_and_move(Source<Key> source, Target<Key> target, int size, Digit digit, Tally tally) {
  __shared__ int earlier[kRadix], later[kRadix], strays[kRadix];
  earlier[threadIdx.x] = later[threadIdx.x] = strays[threadIdx.x] = 0;
  __syncthreads();
  for (unsigned tile = 0; tile < gridDim.x; ++tile) {
    count_tile(source.keys, tile, size, digit, tally, tile < blockIdx.x ? earlier : later, strays);
  }
  __syncthreads();
  const int total = earlier[threadIdx.x] + later[threadIdx.x];
  tally.write(total - strays[threadIdx.x]);
  const int first_index = block_exclusive_sum<kThreads>(total) + earlier[threadIdx.x];
  move_tile(source, target, blockIdx.x, size, digit, first_index);
}

// `counts` is [kRadix, tiles]. A tally has under 2^31 keys, so its strays ride in the upper halves.
template <typename Key>
__global__ void __launch_bounds__(kThreads)
    count_digits(const Key* keys, int64_t size, Digit digit, Tally tally, int64_t* counts) {
  __shared__ int tile_counts[kRadix], strays[kRadix];
  const int64_t tiles = tile_count(size);
  for (int64_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    tile_counts[threadIdx.x] = strays[threadIdx.x] = 0;
    __syncthreads();
    count_tile(keys, tile, size, digit, tally, tile_counts, strays);
    __syncthreads();
    counts[threadIdx.x * tiles + tile] =
        int64_t{strays[threadIdx.x]} << 32 | tile_counts[threadIdx.x];
  }
}

// `running_counts` is [kRadix, tiles], summed along the tiles.
template <typename Key>
__global__ void __launch_bounds__(kThreads)
    move_keys(Source<Key> source, Target<Key> target, int64_t size, Digit digit, Tally tally,
              const int64_t* running_counts) {
  const int64_t tiles = tile_count(size);
  const int64_t* own_counts = running_counts + threadIdx.x * tiles;
  const int64_t without_strays = tally.experts > 0 ? 0xffffffff : ~int64_t{0};
  const int64_t total = own_counts[tiles - 1] & without_strays;
  tally.write(static_cast<int>(total - (own_counts[tiles - 1] >> 32)));
  const int64_t with_smaller_digit = block_exclusive_sum<kThreads>(total);
  for (int64_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    const int64_t in_earlier_tiles = tile == 0 ? 0 : own_counts[tile - 1] & without_strays;
    move_tile(source, target, tile, size, digit, with_smaller_digit + in_earlier_tiles);
  }
}

template <typename Key>
void sort_in_passes(Source<Key> source, Target<Key> target, int64_t size, int end_bit, Tally tally,
                    Queue& queue) {
  const int64_t passes = larger(ceil_div(end_bit, kDigitBits), 1);
  const int64_t tiles = tile_count(size);
  const dim3 grid = capped_grid(tiles);
  int64_t* counts = tiles > kFewTiles ? scratch_array<int64_t>(queue, kRadix * tiles) : nullptr;
  Target<Key> spare{};
  if (passes > 1) {
    spare.keys = scratch_array<Key>(queue, 2 * size);
    spare.positions = spare.keys + size;
  }
  // Passes alternate between the two buffers, and the last must write the caller's.
  if (passes % 2 == 0) std::swap(target, spare);
  for (int pass = 0; pass < passes; ++pass) {
    const Digit digit{pass * kDigitBits, end_bit};
    if (counts) {
      launch(count_digits<Key>, grid, kThreads, queue, source.keys, size, digit, tally, counts);
      run(Cumsum{counts, counts, sizeof(int64_t), kRadix, tiles, /*inclusive=*/true}, queue);
      launch(move_keys<Key>, grid, kThreads, queue, source, target, size, digit, tally, counts);
    } else {
      launch(count_and_move<Key>, grid, kThreads, queue, source, target, static_cast<int>(size),
             digit, tally);
    }
    source = {target.keys, target.positions};
    std::swap(target, spare);
  }
}

#if !defined(__HIPCC__)
// CUB counts for all passes at once, and has a larger single tile. Measured on an H200.
bool vendor_is_quicker(const Sort& problem) {
  constexpr int64_t kVendorTileBytes = 19 * 1024;
  constexpr int64_t kLongestOwnTwoPasses = 1'500'000;
  const int64_t passes = ceil_div(problem.end_bit, kDigitBits);
  if (problem.size * problem.element_bytes <= kVendorTileBytes) return passes > 2;
  if (tile_count(problem.size) <= kFewTiles) return false;
  return passes > (problem.size <= kLongestOwnTwoPasses ? 2 : 1);
}
#endif

template <typename Key>
void sort(const Sort& problem, Tally tally, Queue& queue) {
  const Source<Key> source{static_cast<const Key*>(problem.keys), nullptr};
  const Target<Key> target{static_cast<Key*>(problem.sorted_keys),
                           static_cast<Key*>(problem.positions)};
  if (problem.size <= kTile && tally.experts == 0) {
    return launch(sort_one_tile<Key>, dim3(1), kThreads, queue, source, target,
                  static_cast<int>(problem.size), problem.end_bit);
  }
#if !defined(__HIPCC__)
  if constexpr (sizeof(Key) > sizeof(int16_t)) {
    if (vendor_is_quicker(problem)) return vendor_sort<Key>(problem, queue);
  }
#endif
  sort_in_passes(source, target, problem.size, problem.end_bit, tally, queue);
}

void sort(const Sort& problem, Tally tally, Queue& queue) {
  with_integer_type(problem.element_bytes,
                    [&](auto zero) { sort<decltype(zero)>(problem, tally, queue); });
}

}  // namespace

void run(const Sort& problem, Queue& queue) { sort(problem, Tally{}, queue); }

void run(const Route& problem, Queue& queue) {
  if (problem.sort.size > 0 && problem.experts <= kRadix) {
    const Tally tally{problem.counts, problem.ends, static_cast<int>(problem.experts)};
    return sort(problem.sort, tally, queue);
  }
  if (problem.sort.size > 0) run(problem.sort, queue);
  run(problem.histogram(), queue);
  run(problem.cumsum(), queue);
}

}  // namespace megablocks::gpu
