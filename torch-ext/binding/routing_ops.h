// The routing ops: check the arguments, describe the problem, run it where the tensors are.
#pragma once

#include <ATen/ops/empty.h>

#include <tuple>

#include "buffers.h"
#include "checks.h"
#include "cpu_kernels.h"
#include "gpu_queue.h"

namespace megablocks {

template <typename Problem>
void run_into(const at::Tensor& out, const Problem& problem) {
  if (out.numel() == 0) return;
  if (out.is_cpu()) return cpu::run(problem);
  run_on_gpu(problem, out);
}

// Returns the offsets as a dense tensor. Their values are checked only on the CPU: reading them
// from a GPU would make the host wait, so the kernels there clip them instead.
inline Dense checked_offsets(const Argument& bins, int64_t limit) {
  bins.has_rank(1).has_dtype(at::kInt);
  check_range(bins.op, "the number of bins", bins.tensor.numel(), 0, kMaxInt32);
  Dense dense = bins.tensor.expect_contiguous();
  if (!dense->is_cpu()) return dense;
  const Segments segments = segments_of(dense);
  for (int64_t i = 0; i < segments.count; ++i) {
    const int64_t end = segments.ends[i];
    TORCH_CHECK(cpu::begin_of(segments, i) <= end && end <= limit, bins.op, ": ", bins.name,
                " must hold end offsets that rise from 0 to at most ", limit, ", but entry ", i,
                " is ", end);
  }
  return dense;
}

inline void cumsum(const char* op, const at::Tensor& x, int64_t dim, const at::Tensor& out,
                   bool inclusive) {
  const PlainTensorScope scope;
  const Argument input{op, "x", x};
  input.has_rank(2).is_integer();
  TORCH_CHECK(dim == 1 || dim == -1, op, ": dim must be 1 or -1, but is ", dim);
  Argument{op, "out", out}.is_like(input).has_shape(x.sizes()).is_apart_from(input);

  const Dense values = x.expect_contiguous();
  const Output sums(out);
  run_into(out, Cumsum{values->const_data_ptr(), sums.data(), element_bytes(x), x.size(0),
                       x.size(1), inclusive});
  sums.commit();
}

inline void exclusive_cumsum(const at::Tensor& x, int64_t dim, const at::Tensor& out) {
  cumsum("exclusive_cumsum", x, dim, out, /*inclusive=*/false);
}

inline void inclusive_cumsum(const at::Tensor& x, int64_t dim, const at::Tensor& out) {
  cumsum("inclusive_cumsum", x, dim, out, /*inclusive=*/true);
}

inline at::Tensor histogram(const at::Tensor& x, int64_t num_bins) {
  const PlainTensorScope scope;
  const char* op = "histogram";
  TORCH_CHECK(x.dim() == 1 || x.dim() == 2, op, ": x must be 1-D or 2-D, but has shape ",
              x.sizes());
  Argument{op, "x", x}.is_integer();
  check_range(op, "num_bins", num_bins, 0, kMaxInt32);
  check_range(op, "the length of a row of x", x.size(-1), 0, kMaxInt32);

  const int64_t rows = x.dim() == 2 ? x.size(0) : 1;
  const int64_t shape[] = {rows, num_bins};
  const Dense values = x.expect_contiguous();
  at::Tensor counts =
      at::empty(at::IntArrayRef(shape).slice(2 - x.dim()), x.options().dtype(at::kInt));
  run_into(counts, Histogram{values->const_data_ptr(), counts.mutable_data_ptr<int32_t>(),
                             element_bytes(x), rows, x.size(-1), num_bins});
  return counts;
}

inline void indices(const at::Tensor& padded_bins, int64_t block_size, int64_t rows,
                    int64_t columns, const at::Tensor& out) {
  const PlainTensorScope scope;
  const char* op = "indices";
  const Argument bins{op, "padded_bins", padded_bins};
  check_range(op, "block_size", block_size, 1, kMaxInt32);
  check_range(op, "output_block_rows", rows, 0, kMaxInt32);
  check_range(op, "output_block_columns", columns, 0, kMaxInt32);
  Argument{op, "out", out}
      .is_beside(bins)
      .has_dtype(at::kShort)
      .has_shape(rows * columns)
      .is_apart_from(bins);
  // Offsets round down, so the last one may reach into a block row that does not exist.
  const Dense ends = checked_offsets(bins, (rows + 1) * block_size - 1);
  TORCH_CHECK(ends->numel() * columns <= kInt16Values, op, ": ", ends->numel(), " experts of ",
              columns, " block columns need more than the ", kInt16Values,
              " indices that int16 holds");

  const Output result(out);
  run_into(out, Indices{segments_of(ends), static_cast<int16_t*>(result.data()), block_size, rows,
                        columns});
  result.commit();
}

inline void replicate_forward(const at::Tensor& x, const at::Tensor& bins, const at::Tensor& out) {
  const PlainTensorScope scope;
  const char* op = "replicate_forward";
  const Argument input{op, "x", x}, offsets{op, "bins", bins}, output{op, "out", out};
  input.has_rank(2).has_dtype(
      {at::kHalf, at::kBFloat16, at::kFloat, at::kDouble, at::kShort, at::kInt, at::kLong});
  offsets.is_beside(input).has_shape(x.size(1));
  output.is_like(input).has_rank(2).has_shape({x.size(0), out.size(1)});
  output.is_apart_from(input).is_apart_from(offsets);
  const Dense ends = checked_offsets(offsets, out.size(1));

  const Dense values = x.expect_contiguous();
  const Output result(out);
  run_into(out, Replicate{values->const_data_ptr(), result.data(), element_bytes(x),
                          segments_of(ends), out.size(0), out.size(1)});
  result.commit();
}

inline void replicate_backward(const at::Tensor& grad, const at::Tensor& bins,
                               const at::Tensor& out) {
  const PlainTensorScope scope;
  const char* op = "replicate_backward";
  const Argument input{op, "grad", grad}, offsets{op, "bins", bins}, output{op, "out", out};
  input.has_rank(2).has_dtype({at::kHalf, at::kBFloat16, at::kFloat, at::kDouble});
  const Dense ends = checked_offsets(offsets.is_beside(input), grad.size(1));
  output.is_like(input).has_shape({grad.size(0), ends->numel()});
  output.is_apart_from(input).is_apart_from(offsets);

  const Dense values = grad.expect_contiguous();
  const Output sums(out);
  run_into(out, SegmentSum{values->const_data_ptr(), sums.data(), float_type(grad),
                           segments_of(ends), grad.size(0), grad.size(1)});
  sums.commit();
}

inline void check_positions_fit(const char* op, const at::Tensor& keys) {
  const int64_t bits = 8 * keys.element_size();
  TORCH_CHECK(bits == 64 || keys.numel() <= int64_t{1} << (bits - 1), op, ": the positions of ",
              keys.numel(), " keys do not fit ", dtype_name(keys.scalar_type()),
              "; use a wider dtype");
}

inline void sort(const at::Tensor& x, int64_t end_bit, const at::Tensor& x_out,
                 const at::Tensor& iota_out) {
  const PlainTensorScope scope;
  const char* op = "sort";
  const Argument input{op, "x", x}, keys_out{op, "x_out", x_out};
  input.has_rank(1).is_integer();
  check_range(op, "end_bit", end_bit, 0, 8 * x.element_size());
  check_positions_fit(op, x);
  keys_out.is_like(input).has_shape(x.sizes()).is_apart_from(input);
  Argument{op, "iota_out", iota_out}
      .is_like(input)
      .has_shape(x.sizes())
      .is_apart_from(input)
      .is_apart_from(keys_out);

  const Dense keys = x.expect_contiguous();
  const Output sorted_keys(x_out), positions(iota_out);
  run_into(x_out, Sort{keys->const_data_ptr(), sorted_keys.data(), positions.data(),
                       element_bytes(x), x.numel(), static_cast<int>(end_bit)});
  sorted_keys.commit();
  positions.commit();
}

inline std::tuple<at::Tensor, at::Tensor, at::Tensor, at::Tensor> route(const at::Tensor& ids,
                                                                        int64_t experts) {
  const PlainTensorScope scope;
  const char* op = "route";
  Argument{op, "expert_ids", ids}.has_rank(1).is_integer();
  check_range(op, "num_experts", experts, 1, ids.element_size() == 2 ? kInt16Values : kMaxInt32);
  check_range(op, "the length of expert_ids", ids.numel(), 0, kMaxInt32);
  check_positions_fit(op, ids);
  int end_bit = 1;
  while (int64_t{1} << end_bit < experts) ++end_bit;

  const Dense keys = ids.expect_contiguous();
  at::Tensor sorted = at::empty(ids.sizes(), ids.options());
  at::Tensor positions = at::empty(ids.sizes(), ids.options());
  at::Tensor counts = at::empty({experts}, ids.options().dtype(at::kInt));
  at::Tensor ends = at::empty({experts}, counts.options());
  const Sort sort{keys->const_data_ptr(), sorted.mutable_data_ptr(), positions.mutable_data_ptr(),
                  element_bytes(ids),     ids.numel(),               end_bit};
  run_into(counts, Route{sort, counts.mutable_data_ptr<int32_t>(), ends.mutable_data_ptr<int32_t>(),
                         experts});
  return {std::move(sorted), std::move(positions), std::move(counts), std::move(ends)};
}

}  // namespace megablocks
