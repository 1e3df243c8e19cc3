// The grouped matrix product: its checks, and its CPU form.
#pragma once

#include "buffers.h"
#include "checks.h"
#include "gpu_queue.h"

namespace megablocks {

// Returns the sizes as a dense CPU tensor. Sizes on a GPU make the host wait for them.
inline at::Tensor checked_group_sizes(const at::Tensor& batch_sizes, int64_t tokens) {
  Argument{"gmm", "batch_sizes", batch_sizes}.has_rank(1).has_dtype(at::kLong);
  at::Tensor sizes = batch_sizes.cpu().contiguous();
  int64_t total = 0;
  for (const int64_t size : at::IntArrayRef(sizes.const_data_ptr<int64_t>(), sizes.numel())) {
    check_range("gmm", "each of batch_sizes", size, 0, kMaxInt32);
    total += size;
  }
  TORCH_CHECK(total == tokens, "gmm: batch_sizes must add up to the ", tokens,
              " rows of a, but add up to ", total);
  return sizes;
}

// Returns n, the last dimension of the result.
inline int64_t check_gmm_shapes(const Argument& a, const Argument& b, const Argument& c,
                                int64_t groups, GemmMode mode) {
  const int64_t tokens = a.tensor.size(0);
  const int64_t k = a.tensor.size(1);
  b.has_rank(mode == GemmMode::trans_a ? 2 : 3);
  const int64_t n = b.tensor.size(mode == GemmMode::plain ? 2 : 1);
  check_range("gmm", "the width of a", k, 0, kMaxInt32);
  check_range("gmm", "the width of c", n, 0, kMaxInt32);
  if (mode == GemmMode::trans_a) {
    b.has_shape({tokens, n});
    c.has_shape({groups, k, n});
  } else {
    const bool trans_b = mode == GemmMode::trans_b;
    b.has_shape({groups, trans_b ? n : k, trans_b ? k : n});
    c.has_shape({tokens, n});
  }
  return n;
}

// Multiplies in float32, as the GPU libraries do; torch's own half-precision product may not.
inline void gmm_on_cpu(const at::Tensor& a, const at::Tensor& b, const at::Tensor& c,
                       at::IntArrayRef group_sizes, GemmMode mode) {
  int64_t first = 0;
  for (size_t group = 0; group < group_sizes.size(); ++group) {
    const int64_t tokens = group_sizes[group];
    const at::Tensor rows = a.narrow(0, first, tokens).to(at::kFloat);
    if (mode == GemmMode::trans_a) {
      c.select(0, group).copy_(rows.t().mm(b.narrow(0, first, tokens).to(at::kFloat)));
    } else if (tokens > 0) {
      const at::Tensor matrix = b.select(0, group).to(at::kFloat);
      c.narrow(0, first, tokens).copy_(rows.mm(mode == GemmMode::trans_b ? matrix.t() : matrix));
    }
    first += tokens;
  }
}

inline void gmm(const at::Tensor& a, const at::Tensor& b, const at::Tensor& c,
                const at::Tensor& batch_sizes, bool trans_a, bool trans_b) {
  const PlainTensorScope scope;
  TORCH_CHECK(!(trans_a && trans_b), "gmm: trans_a and trans_b cannot both be set");
  const GemmMode mode = trans_a ? GemmMode::trans_a : trans_b ? GemmMode::trans_b : GemmMode::plain;
  const Argument left{"gmm", "a", a}, right{"gmm", "b", b}, output{"gmm", "c", c};
  left.has_rank(2).has_dtype({at::kBFloat16, at::kHalf, at::kFloat});
  right.is_like(left);
  output.is_like(left).is_apart_from(left).is_apart_from(right);
  const at::Tensor sizes = checked_group_sizes(batch_sizes, a.size(0));
  const int64_t* group_sizes = sizes.const_data_ptr<int64_t>();
  const int64_t groups = sizes.numel();
  const int64_t k = a.size(1);
  const int64_t n = check_gmm_shapes(left, right, output, groups, mode);

  const at::Tensor dense_a = a.contiguous(), dense_b = b.contiguous();
  const Output result(c);
  if (k == 0 || n == 0) {
    result.dense().zero_();
  } else if (c.is_cpu()) {
    gmm_on_cpu(dense_a, dense_b, result.dense(), at::IntArrayRef(group_sizes, groups), mode);
  } else {
    run_on_gpu(GroupedGemm{dense_a.const_data_ptr(), dense_b.const_data_ptr(), result.data(),
                           float_type(a), mode, group_sizes, groups, static_cast<int>(k),
                           static_cast<int>(n)},
               c);
  }
  result.commit();
}

}  // namespace megablocks
