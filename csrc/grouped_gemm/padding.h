// Under trans_a, groups differ in the length of their sums, and a batch cannot. So groups of
// similar length take that of the longest. The wider operand stays in place and is read on into its
// neighbours' rows; the narrower is copied, with zeros to face those rows.
#pragma once

#include <algorithm>

#include "device/floats.h"
#include "device/packs.h"
#include "grouped_gemm/products.h"

namespace megablocks::gpu::padding {

constexpr int kThreads = 256;
// Libraries sum this many rows at a time, and remember their choice of kernel for each length.
constexpr int kLengthStep = 64;
// What an H200 could compute in the time of one more batch, and of moving one byte.
constexpr double kBatchFlops = 8e9;
constexpr double kByteFlops = 200;

// A group's own rows, and where they lie in its padded copy.
struct Group {
  const void* wide;
  const void* narrow;
  void* copy;
  void* out;
  int tokens;
  int rows_before;
  int length;
};

// In elements. A step leads to the next output along that operand's width.
struct Widths {
  int wide;
  int narrow;
  int64_t wide_step;
  int64_t narrow_step;
};

template <typename Unit>
__global__ void __launch_bounds__(kThreads)
    copy_between_zeros(const Group* groups, int count, int64_t units_per_row) {
  for (int index = blockIdx.y; index < count; index += gridDim.y) {
    const Group group = groups[index];
    const int64_t begin = group.rows_before * units_per_row;
    const int64_t end = begin + group.tokens * units_per_row;
    const auto* from = static_cast<const Unit*>(group.narrow);
#pragma unroll 4
    for (int64_t i = blockIdx.x * kThreads + threadIdx.x; i < group.length * units_per_row;
         i += gridDim.x * kThreads) {
      static_cast<Unit*>(group.copy)[i] = i >= begin && i < end ? from[i - begin] : Unit{};
    }
  }
}

template <typename Float, typename Stored = typename Float::Stored>
__device__ void sum_again(const Stored* wide, const Stored* narrow, Stored* out, int tokens,
                          Widths widths) {
  constexpr int kWidth = kFullWidth<Stored>;
  for (int first = 0; first < widths.narrow; first += kWidth) {
    float sums[kWidth] = {};
#pragma unroll 4
    for (int64_t token = 0; token < tokens; ++token) {
      const float factor = Float::widen(wide[token * widths.wide]);
      const Stored* row = narrow + token * widths.narrow;
      const auto pack = *reinterpret_cast<const Pack<Stored>*>(row + first);
#pragma unroll
      for (int i = 0; i < kWidth; ++i) sums[i] += factor * Float::widen(pack.values[i]);
    }
#pragma unroll
    for (int i = 0; i < kWidth; ++i) out[(first + i) * widths.narrow_step] = Float::narrow(sums[i]);
  }
}

// A neighbour's infinity or NaN, times the zeros, makes a whole line of outputs NaN. So one look at
// each line finds those that must be summed again from the group's own rows.
template <typename Float>
__global__ void __launch_bounds__(kThreads)
    mend_spoilt_lines(const Group* groups, int count, Widths widths) {
  using Stored = typename Float::Stored;
  for (int index = blockIdx.y; index < count; index += gridDim.y) {
    const Group group = groups[index];
    for (int64_t line = blockIdx.x * kThreads + threadIdx.x; line < widths.wide;
         line += gridDim.x * kThreads) {
      Stored* out = static_cast<Stored*>(group.out) + line * widths.wide_step;
      if (isnan(Float::widen(*out))) {
        sum_again<Float>(static_cast<const Stored*>(group.wide) + line,
                         static_cast<const Stored*>(group.narrow), out, group.tokens, widths);
      }
    }
  }
}

inline bool left_is_wide(const Product& product) { return product.m >= product.n; }

inline int padded_length(const Product& product, int64_t all_tokens) {
  const int64_t rounded = ceil_div(product.k, kLengthStep) * kLengthStep;
  return static_cast<int>(smaller(rounded, smaller(all_tokens, INT32_MAX)));
}

// Longest first. A batch takes in shorter groups until their padding costs as much as a new batch.
inline std::vector<Batch> similar_lengths(std::vector<Product> products, int64_t all_tokens,
                                          size_t element_bytes) {
  const auto longer = [](const Product& a, const Product& b) { return a.k > b.k; };
  std::stable_sort(products.begin(), products.end(), longer);
  const double m = products[0].m, n = products[0].n;
  const double row_flops = 2 * m * n + kByteFlops * element_bytes * (m + n);
  std::vector<Batch> batches(1);
  int length = padded_length(products[0], all_tokens);
  double waste = 0;
  for (const Product& product : products) {
    waste += (length - padded_length(product, all_tokens)) * row_flops;
    if (waste > kBatchFlops) {
      batches.emplace_back();
      length = padded_length(product, all_tokens);
      waste = 0;
    }
    batches.back().push_back(product);
  }
  return batches;
}

// Points a batch's products at operands of one length, and notes the copies that this needs.
inline void lengthen(Batch& batch, int length, const void* end_of_wide, size_t element_bytes,
                     std::vector<Group>& groups, Queue& queue) {
  const int64_t m = batch[0].m, n = batch[0].n;
  const int64_t wide_row = larger(m, n) * element_bytes;
  const int64_t copy_bytes = length * smaller(m, n) * element_bytes;
  char* copy = scratch_array<char>(queue, batch.size() * copy_bytes);
  for (Product& product : batch) {
    const void*& wide = left_is_wide(product) ? product.left : product.right;
    const void*& narrow = left_is_wide(product) ? product.right : product.left;
    const auto* first_row = static_cast<const char*>(wide);
    // The last groups read back, so as to stay inside the tensor.
    const int64_t rows_left = (static_cast<const char*>(end_of_wide) - first_row) / wide_row;
    const int rows_before = static_cast<int>(larger(length - rows_left, 0));
    groups.push_back({wide, narrow, copy, product.out, product.k, rows_before, length});
    wide = first_row - rows_before * wide_row;
    narrow = copy;
    product.k = length;
    copy += copy_bytes;
  }
}

// Takes all products of one call, in the order of their rows, which must be aligned to 16 bytes.
template <typename Library>
void multiply(Library& blas, const Layout& layout, const std::vector<Product>& products,
              Queue& queue) {
  constexpr int kBlocksPerCopy = 32;
  const Product& last = products.back();
  const size_t bytes = size_of(layout.type);
  const Widths widths =
      left_is_wide(last) ? Widths{last.m, last.n, 1, last.m} : Widths{last.n, last.m, last.m, 1};
  const auto* last_rows = static_cast<const char*>(left_is_wide(last) ? last.left : last.right);
  const char* end_of_wide = last_rows + bytes * last.k * widths.wide;
  int64_t all_tokens = 0;
  for (const Product& product : products) all_tokens += product.k;

  std::vector<Batch> batches;
  std::vector<Group> groups;
  for (Batch& batch : similar_lengths(products, all_tokens, bytes)) {
    if (batch.size() == 1) {
      blas.multiply(layout, batch[0]);
    } else {
      lengthen(batch, padded_length(batch[0], all_tokens), end_of_wide, bytes, groups, queue);
      batches.push_back(std::move(batch));
    }
  }
  if (groups.empty()) return;

  const Group* uploaded = upload(groups, queue);
  const int count = static_cast<int>(groups.size());
  launch(copy_between_zeros<uint4>, capped_grid(kBlocksPerCopy, count), kThreads, queue, uploaded,
         count, widths.narrow * bytes / sizeof(uint4));
  blas.multiply_batches(layout, batches, queue);
  const auto mend = layout.type == FloatType::float16    ? mend_spoilt_lines<Float16>
                    : layout.type == FloatType::bfloat16 ? mend_spoilt_lines<BFloat16>
                                                         : mend_spoilt_lines<NativeFloat<float>>;
  const dim3 lines = capped_grid(ceil_div(widths.wide, kThreads), count);
  launch(mend, lines, kThreads, queue, uploaded, count, widths);
}

}  // namespace megablocks::gpu::padding
