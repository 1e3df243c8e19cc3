// A grouped GEMM restated as the column-major products that both vendors' libraries take.
#pragma once

#include <vector>

#include "device/runtime.h"

namespace megablocks::gpu {

// out [m, n] = left [m, k] times right [k, n]. The leading dimension of `out` is m.
struct Product {
  const void* left;
  const void* right;
  void* out;
  int m;
  int n;
  int k;
};

// What all products of one call have in common.
struct Layout {
  FloatType type;
  bool transpose_left;
  bool transpose_right;
  int left_stride;
  int right_stride;
};

struct Workspace {
  void* data;
  size_t bytes;
};

// A row-major matrix is its own transpose in column-major order, so a·b is computed as bᵀ·aᵀ.
inline Layout layout_of(const GroupedGemm& problem) {
  const bool trans_b = problem.mode == GemmMode::trans_b;
  const bool trans_a = problem.mode == GemmMode::trans_a;
  return {problem.type, trans_b, trans_a, trans_b ? problem.k : problem.n, problem.k};
}

// One product for each group that has tokens.
inline std::vector<Product> products_of(const GroupedGemm& problem) {
  const auto* a = static_cast<const char*>(problem.a);
  const auto* b = static_cast<const char*>(problem.b);
  auto* c = static_cast<char*>(problem.c);
  const size_t k_bytes = problem.k * size_of(problem.type);
  const size_t n_bytes = problem.n * size_of(problem.type);
  const size_t matrix_bytes = problem.k * n_bytes;

  std::vector<Product> products;
  products.reserve(problem.groups);
  int64_t first = 0;
  for (int64_t group = 0; group < problem.groups; ++group) {
    const int tokens = static_cast<int>(problem.group_sizes[group]);
    if (tokens == 0) continue;
    if (problem.mode == GemmMode::trans_a) {
      products.push_back({b + first * n_bytes, a + first * k_bytes, c + group * matrix_bytes,
                          problem.n, problem.k, tokens});
    } else {
      products.push_back({b + group * matrix_bytes, a + first * k_bytes, c + first * n_bytes,
                          problem.n, tokens, problem.k});
    }
    first += tokens;
  }
  return products;
}

// Grouped calls read their arguments from device memory. The runtime has staged `values` by the
// time this returns, since they are in pageable memory.
template <typename T>
T* upload(const std::vector<T>& values, Queue& queue) {
  T* copy = scratch_array<T>(queue, values.size());
  check(GPU_API(MemcpyAsync)(copy, values.data(), values.size() * sizeof(T),
                             GPU_API(MemcpyHostToDevice), stream_of(queue)),
        "uploading the groups of gmm");
  return copy;
}

}  // namespace megablocks::gpu
