// Histograms of all rows in one launch: the grid is rows by the blocks that share a row.
#include "device/runtime.h"

namespace megablocks::gpu {
namespace {

constexpr int kThreads = 512;
constexpr int kItems = 8;
constexpr int kTile = kThreads * kItems;
constexpr int kSharedBins = 8192;
constexpr int64_t kLongestUnsharedRow = 4 * kTile;
constexpr int64_t kBlocksToFillDevice = 512;

// Adds this block's share of one row to `counts`.
template <typename T>
__device__ void count_values(const Histogram& problem, int64_t row, int32_t* counts) {
  const T* x = static_cast<const T*>(problem.x) + row * problem.columns;
  const int64_t stride = int64_t{gridDim.y} * kTile;
  for (int64_t first = blockIdx.y * kTile + threadIdx.x; first < problem.columns; first += stride) {
    // All loads come first, or each would wait for the atomic before it.
    T values[kItems];
#pragma unroll
    for (int item = 0; item < kItems; ++item) {
      const int64_t column = first + item * kThreads;
      values[item] = column < problem.columns ? x[column] : T{-1};
    }
#pragma unroll
    for (const T value : values) {
      if (value >= 0 && value < problem.bins) atomicAdd(&counts[value], 1);
    }
  }
}

template <typename T>
__global__ void __launch_bounds__(kThreads) count_in_shared_memory(Histogram problem) {
  __shared__ int32_t block_counts[kSharedBins];
  for (int64_t row = blockIdx.x; row < problem.rows; row += gridDim.x) {
    for (int bin = threadIdx.x; bin < problem.bins; bin += kThreads) block_counts[bin] = 0;
    __syncthreads();
    count_values<T>(problem, row, block_counts);
    __syncthreads();
    int32_t* counts = problem.counts + row * problem.bins;
    for (int bin = threadIdx.x; bin < problem.bins; bin += kThreads) {
      if (gridDim.y == 1) {
        counts[bin] = block_counts[bin];
      } else if (block_counts[bin] != 0) {
        atomicAdd(&counts[bin], block_counts[bin]);
      }
    }
  }
}

template <typename T>
__global__ void __launch_bounds__(kThreads) count_in_global_memory(Histogram problem) {
  for (int64_t row = blockIdx.x; row < problem.rows; row += gridDim.x) {
    count_values<T>(problem, row, problem.counts + row * problem.bins);
  }
}

int64_t blocks_per_row(const Histogram& problem) {
  if (problem.columns <= kLongestUnsharedRow) return 1;
  return smaller(ceil_div(problem.columns, kTile), ceil_div(kBlocksToFillDevice, problem.rows));
}

}  // namespace

void run(const Histogram& problem, Queue& queue) {
  const dim3 grid = capped_grid(problem.rows, blocks_per_row(problem));
  const bool fits_shared_memory = problem.bins <= kSharedBins;
  const bool overwrites_counts = fits_shared_memory && grid.y == 1;
  if (!overwrites_counts) {
    fill_with_zeros(problem.counts, problem.rows * problem.bins * sizeof(int32_t), queue);
  }
  with_integer_type(problem.element_bytes, [&](auto zero) {
    using T = decltype(zero);
    if (fits_shared_memory) {
      launch(count_in_shared_memory<T>, grid, kThreads, queue, problem);
    } else {
      launch(count_in_global_memory<T>, grid, kThreads, queue, problem);
    }
  });
}

}  // namespace megablocks::gpu
