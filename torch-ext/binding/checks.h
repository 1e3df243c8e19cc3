// Argument checks. Every message names the op, the argument, what is wanted and what was given.
#pragma once

#include <ATen/MemoryOverlap.h>
#include <ATen/core/Tensor.h>

#include <cstdlib>
#include <limits>

namespace megablocks {

constexpr int64_t kMaxInt32 = std::numeric_limits<int32_t>::max();
constexpr int64_t kInt16Values = int64_t{1} << 15;  // how many are not negative

// Whether two vectors of one length and step have an element in common.
inline bool vectors_meet(const at::Tensor& a, const at::Tensor& b) {
  if (a.dim() != 1 || b.dim() != 1 || !a.is_alias_of(b)) return false;
  const int64_t distance = std::abs(a.storage_offset() - b.storage_offset());
  const int64_t step = a.stride(0);
  const bool are_alike = step == b.stride(0) && a.dtype() == b.dtype() && step > 0;
  return distance == 0 || (are_alike && distance % step == 0 && distance / step < a.numel());
}

inline const char* dtype_name(at::ScalarType dtype) {
  switch (dtype) {
    case at::kShort:
      return "int16";
    case at::kInt:
      return "int32";
    case at::kLong:
      return "int64";
    case at::kHalf:
      return "float16";
    case at::kBFloat16:
      return "bfloat16";
    case at::kFloat:
      return "float32";
    case at::kDouble:
      return "float64";
    default:
      return c10::toString(dtype);
  }
}

inline std::string dtype_names(c10::ArrayRef<at::ScalarType> dtypes) {
  std::string names;
  for (size_t i = 0; i < dtypes.size(); ++i) {
    if (i > 0) names += i + 1 == dtypes.size() ? " or " : ", ";
    names += dtype_name(dtypes[i]);
  }
  return names;
}

// A tensor argument under the names by which the caller knows it. The checks chain.
struct Argument {
  const char* op;
  const char* name;
  const at::Tensor& tensor;

  const Argument& has_rank(int64_t rank) const {
    TORCH_CHECK(tensor.dim() == rank, op, ": ", name, " must be ", rank, "-D, but has shape ",
                tensor.sizes());
    return *this;
  }

  const Argument& has_shape(at::IntArrayRef shape) const {
    TORCH_CHECK(tensor.sizes() == shape, op, ": ", name, " must have shape ", shape, ", but has ",
                tensor.sizes());
    return *this;
  }

  const Argument& has_dtype(c10::ArrayRef<at::ScalarType> dtypes) const {
    bool allowed = false;
    for (const at::ScalarType dtype : dtypes) allowed |= dtype == tensor.scalar_type();
    TORCH_CHECK(allowed, op, ": ", name, " must be ", dtype_names(dtypes), ", but is ",
                dtype_name(tensor.scalar_type()));
    return *this;
  }

  const Argument& is_integer() const { return has_dtype({at::kShort, at::kInt, at::kLong}); }

  const Argument& is_beside(const Argument& other) const {
    TORCH_CHECK(tensor.device() == other.tensor.device(), op, ": ", name,
                " must be on the device of ", other.name, ", ", other.tensor.device(),
                ", but is on ", tensor.device());
    return *this;
  }

  const Argument& is_like(const Argument& other) const {
    return is_beside(other).has_dtype(other.tensor.scalar_type());
  }

  // torch cannot decide for strided tensors. Kernels get a copy of those, so only two outputs could
  // spoil each other, and those are vectors.
  const Argument& is_apart_from(const Argument& other) const {
    const at::MemOverlapStatus overlap = at::get_overlap_status(tensor, other.tensor);
    const bool overlaps = overlap == at::MemOverlapStatus::TooHard
                              ? vectors_meet(tensor, other.tensor)
                              : overlap != at::MemOverlapStatus::No;
    TORCH_CHECK(!overlaps || tensor.numel() == 0, op, ": ", name, " must not share memory with ",
                other.name);
    return *this;
  }
};

inline void check_range(const char* op, const char* name, int64_t value, int64_t low,
                        int64_t high) {
  TORCH_CHECK(low <= value && value <= high, op, ": ", name, " must be from ", low, " to ", high,
              ", but is ", value);
}

}  // namespace megablocks
