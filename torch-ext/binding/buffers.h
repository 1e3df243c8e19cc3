// From tensors of any layout to the dense buffers that kernels take.
#pragma once

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/Tensor.h>

#include "problems.h"

namespace megablocks {

// Held for the length of an op, so that neither autograd nor autocast sees its inner torch calls.
class PlainTensorScope {
  at::AutoDispatchBelowADInplaceOrView no_autograd_;
  c10::impl::ExcludeDispatchKeyGuard no_autocast_{c10::autocast_dispatch_keyset};
};

// A tensor itself if it is dense, or else a copy.
using Dense = c10::MaybeOwned<at::Tensor>;

// A tensor that an op writes. A strided one is staged in a dense copy until `commit`.
class Output {
 public:
  explicit Output(const at::Tensor& target) : target_(target), dense_(target.expect_contiguous()) {
    // Lets autograd notice when a tensor that it saved is overwritten.
    target.unsafeGetTensorImpl()->bump_version();
  }

  const at::Tensor& dense() const { return *dense_; }
  void* data() const { return dense_->mutable_data_ptr(); }

  void commit() const {
    if (!dense_->is_same(target_)) target_.copy_(*dense_);
  }

 private:
  const at::Tensor& target_;
  Dense dense_;
};

inline size_t element_bytes(const at::Tensor& tensor) { return tensor.element_size(); }

inline FloatType float_type(const at::Tensor& tensor) {
  switch (tensor.scalar_type()) {
    case at::kHalf:
      return FloatType::float16;
    case at::kBFloat16:
      return FloatType::bfloat16;
    case at::kFloat:
      return FloatType::float32;
    default:
      return FloatType::float64;
  }
}

inline Segments segments_of(const Dense& bins) {
  return {bins->const_data_ptr<int32_t>(), bins->numel()};
}

}  // namespace megablocks
