// A grouped GEMM restated as the column-major products that both vendors' libraries take.
#pragma once

#include <optional>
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

// Products of one shape.
using Batch = std::vector<Product>;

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

// How many elements lie from each product's matrices to the next one's.
struct Steps {
  int64_t left;
  int64_t right;
  int64_t out;
};

// None if they differ or lead backwards, which cuBLAS accepts and then reads out of bounds.
inline std::optional<Steps> even_steps(const std::vector<Product>& products, size_t element_bytes) {
  const auto between = [element_bytes](const void* from, const void* to) {
    const int64_t bytes = static_cast<const char*>(to) - static_cast<const char*>(from);
    return bytes / static_cast<int64_t>(element_bytes);
  };
  Steps steps{};
  for (size_t i = 1; i < products.size(); ++i) {
    const Product &from = products[i - 1], &to = products[i];
    const Steps next{between(from.left, to.left), between(from.right, to.right),
                     between(from.out, to.out)};
    if (i > 1 && (next.left != steps.left || next.right != steps.right || next.out != steps.out)) {
      return std::nullopt;
    }
    if (next.left < 0 || next.right < 0 || next.out < 0) return std::nullopt;
    steps = next;
  }
  return steps;
}

// Cuts every product of at least `tokens` tokens into slices of just that many, which one batched
// call can take, and leaves the others in `products`. A product's last slice is moved back to end
// with it. The rows that two slices then share get the same values from both.
inline std::vector<Product> take_slices(std::vector<Product>& products, const Layout& layout,
                                        int tokens) {
  const size_t bytes = size_of(layout.type);
  std::vector<Product> slices, rest;
  for (const Product& product : products) {
    if (product.n < tokens) {
      rest.push_back(product);
      continue;
    }
    for (int64_t start = 0; start < product.n; start += tokens) {
      const int64_t first = smaller(start, product.n - tokens);
      slices.push_back({product.left,
                        static_cast<const char*>(product.right) + first * layout.right_stride * bytes,
                        static_cast<char*>(product.out) + first * product.m * bytes, product.m,
                        tokens, product.k});
    }
  }
  products = std::move(rest);
  return slices;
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
