// Under trans_a, groups differ in the length of their sums, and a batch cannot. Copies of the
// operands, lengthened with rows of zeros, bring the groups down to a few lengths.
#pragma once

#include <map>

#include "grouped_gemm/products.h"

namespace megablocks::gpu {

// In units of 16 bytes: `used` are copied, and the rest of `size` is zeroed.
struct PaddedCopy {
  const uint4* from;
  uint4* to;
  int64_t used;
  int64_t size;
};

template <int Threads>
__global__ void __launch_bounds__(Threads) copy_with_padding(const PaddedCopy* copies, int count) {
  for (int index = blockIdx.y; index < count; index += gridDim.y) {
    const PaddedCopy copy = copies[index];
#pragma unroll 4
    for (int64_t i = blockIdx.x * Threads + threadIdx.x; i < copy.size; i += gridDim.x * Threads) {
      copy.to[i] = i < copy.used ? copy.from[i] : uint4{0, 0, 0, 0};
    }
  }
}

// The next of 32, 48, 64, 96, 128 and so on, which wastes a sixth on average.
inline int padded_length(int tokens) {
  int64_t length = 32;
  while (length * 3 / 2 < tokens) length *= 2;
  return static_cast<int>(tokens <= length ? length : length * 3 / 2);
}

// The products on padded copies, by length. Rows must be aligned to 16 bytes.
template <int Threads = 256>
std::map<int, std::vector<Product>> pad_to_few_lengths(const std::vector<Product>& products,
                                                       const Layout& layout, Queue& queue) {
  constexpr int kBlocksPerCopy = 64;
  const int64_t left_row = layout.left_stride * size_of(layout.type) / sizeof(uint4);
  const int64_t right_row = layout.right_stride * size_of(layout.type) / sizeof(uint4);
  int64_t rows = 0;
  for (const Product& product : products) rows += padded_length(product.k);
  uint4* next = scratch_array<uint4>(queue, rows * (left_row + right_row));

  std::vector<PaddedCopy> copies;
  std::map<int, std::vector<Product>> by_length;
  for (const Product& product : products) {
    const int length = padded_length(product.k);
    const auto padded = [&](const void* operand, int64_t row) {
      copies.push_back({static_cast<const uint4*>(operand), next, product.k * row, length * row});
      next += length * row;
      return copies.back().to;
    };
    by_length[length].push_back({padded(product.left, left_row), padded(product.right, right_row),
                                 product.out, product.m, product.n, length});
  }
  launch(copy_with_padding<Threads>, capped_grid(kBlocksPerCopy, copies.size()), Threads, queue,
         upload(copies, queue), static_cast<int>(copies.size()));
  return by_length;
}

}  // namespace megablocks::gpu
