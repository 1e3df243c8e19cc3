// Cumulative sums of all rows at once. A block scans one chunk of a row, tile by tile.
// Only a few long rows are cut into several chunks, which costs a first pass for their totals.
#include <type_traits>

#include "device/collectives.h"

namespace megablocks::gpu {
namespace {

constexpr int kThreads = 512;
constexpr int kItems = 8;
constexpr int kTile = kThreads * kItems;
constexpr int64_t kLongestUncutRow = 4 * kTile;
constexpr int64_t kBlocksToFillDevice = 1024;

// Unsigned, so that overflow wraps, and wide enough to pass between lanes.
template <typename T>
using Sum = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

struct Chunks {
  int64_t rows;
  int64_t columns;
  int64_t length;

  __device__ int64_t begin() const { return blockIdx.y * length; }
  __device__ int64_t end() const { return smaller(begin() + length, columns); }
};

template <typename T>
__global__ void __launch_bounds__(kThreads)
    total_chunks(const T* x, Chunks chunks, Sum<T>* totals) {
  for (int64_t row = blockIdx.x; row < chunks.rows; row += gridDim.x) {
    const T* values = x + row * chunks.columns;
    Sum<T> sum = 0;
#pragma unroll 8
    for (int64_t column = chunks.begin() + threadIdx.x; column < chunks.end(); column += kThreads) {
      sum += values[column];
    }
    sum = block_sum<kThreads>(sum);
    if (threadIdx.x == 0) totals[row * gridDim.y + blockIdx.y] = sum;
  }
}

template <typename S>
__device__ S sum_of_earlier_chunks(const S* totals, int64_t row) {
  if (blockIdx.y == 0) return 0;
  S sum = 0;
  for (unsigned chunk = threadIdx.x; chunk < blockIdx.y; chunk += kThreads) {
    sum += totals[row * gridDim.y + chunk];
  }
  return block_sum<kThreads>(sum);
}

// Scans `size` values on top of `carry`, and returns their total.
template <typename T>
__device__ Sum<T> scan_tile(const T* x, T* out, int size, Sum<T> carry, bool inclusive) {
  Sum<T> sums[kItems];
#pragma unroll
  for (int item = 0; item < kItems; ++item) {
    const int slot = tile_slot<kItems>(item);
    sums[item] = slot < size ? x[slot] : 0;
  }
  Sum<T> warp_total = 0;
#pragma unroll
  for (int item = 0; item < kItems; ++item) {
    const Sum<T> with_own = warp_total + warp_inclusive_sum(sums[item]);
    sums[item] = inclusive ? with_own : with_own - sums[item];
    warp_total = read_lane(with_own, kWarpLanes - 1);
  }
  const auto totals = add_warp_totals<kThreads>(warp_total);
#pragma unroll
  for (int item = 0; item < kItems; ++item) {
    const int slot = tile_slot<kItems>(item);
    if (slot < size) out[slot] = static_cast<T>(carry + totals.earlier_warps + sums[item]);
  }
  return totals.all_warps;
}

template <typename T>
__global__ void __launch_bounds__(kThreads)
    scan_chunks(const T* x, T* out, Chunks chunks, const Sum<T>* totals, bool inclusive) {
  for (int64_t row = blockIdx.x; row < chunks.rows; row += gridDim.x) {
    Sum<T> carry = sum_of_earlier_chunks(totals, row);
    for (int64_t column = chunks.begin(); column < chunks.end(); column += kTile) {
      const int64_t offset = row * chunks.columns + column;
      const int size = static_cast<int>(smaller(chunks.end() - column, kTile));
      carry += scan_tile(x + offset, out + offset, size, carry, inclusive);
    }
  }
}

int64_t chunk_length(int64_t rows, int64_t columns) {
  if (columns <= kLongestUncutRow) return columns;
  const int64_t chunks_per_row = ceil_div(kBlocksToFillDevice, rows);
  return ceil_div(ceil_div(columns, kTile), chunks_per_row) * kTile;
}

template <typename T>
void cumsum(const Cumsum& problem, Queue& queue) {
  const auto* x = static_cast<const T*>(problem.x);
  const Chunks chunks{problem.rows, problem.columns, chunk_length(problem.rows, problem.columns)};
  const dim3 grid = capped_grid(chunks.rows, ceil_div(chunks.columns, chunks.length));
  Sum<T>* totals = nullptr;
  if (grid.y > 1) {
    totals = scratch_array<Sum<T>>(queue, chunks.rows * grid.y);
    launch(total_chunks<T>, grid, kThreads, queue, x, chunks, totals);
  }
  launch(scan_chunks<T>, grid, kThreads, queue, x, static_cast<T*>(problem.out), chunks, totals,
         problem.inclusive);
}

}  // namespace

void run(const Cumsum& problem, Queue& queue) {
  with_integer_type(problem.element_bytes,
                    [&](auto zero) { cumsum<decltype(zero)>(problem, queue); });
}

}  // namespace megablocks::gpu
