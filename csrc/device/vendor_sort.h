// A sort by CUB. hipCUB's is not used: with HIP 6.4 it does not compile for every target, and with
// 7.2 it takes longer to compile than all other kernels together.
#pragma once

#include <cub/device/device_radix_sort.cuh>
#include <type_traits>

#include "device/runtime.h"

namespace megablocks::gpu {

template <typename Key>
__global__ void write_positions(Key* positions, int64_t size) {
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += stride) {
    positions[i] = static_cast<Key>(i);
  }
}

template <typename Key>
void vendor_sort(const Sort& problem, Queue& queue) {
  constexpr int kThreads = 256;
  constexpr int kPositionsPerThread = 4;
  constexpr int64_t kAlignment = 256;
  size_t bytes = 0;
  // Positions fit the keys' type, and a narrow size lets the library use narrow offsets.
  const auto size = static_cast<std::make_unsigned_t<Key>>(problem.size);
  const auto sort_pairs = [&](void* scratch, const Key* positions) {
    check(cub::DeviceRadixSort::SortPairs(
              scratch, bytes, static_cast<const Key*>(problem.keys),
              static_cast<Key*>(problem.sorted_keys), positions,
              static_cast<Key*>(problem.positions), size, 0, problem.end_bit, stream_of(queue)),
          "sorting");
  };
  sort_pairs(nullptr, nullptr);
  const int64_t padded_size = ceil_div(problem.size, kAlignment) * kAlignment;
  auto* positions = static_cast<Key*>(queue.scratch(padded_size * sizeof(Key) + bytes));
  const dim3 grid = capped_grid(ceil_div(problem.size, kThreads * kPositionsPerThread));
  launch(write_positions<Key>, grid, kThreads, queue, positions, problem.size);
  sort_pairs(positions + padded_size, positions);
}

}  // namespace megablocks::gpu
