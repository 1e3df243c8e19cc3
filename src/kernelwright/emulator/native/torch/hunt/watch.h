// Watches the ops of torch that a hunt for a wrong number must see on the host too.
//
// Their kernels are registered for BackendSelect, which every call passes on its way to the
// device's own kernel. So no Python function is replaced, and tensors of both kinds are seen as
// they are.
#pragma once

#include <torch/library.h>

#include "hunt/operations.h"
#include "torch/device.h"

namespace emulator::device {

constexpr c10::DispatchKeySet kAfterWatching(c10::DispatchKeySet::FULL_AFTER,
                                             c10::DispatchKey::BackendSelect);

// Whether its elements lie in memory as its strides say.
inline bool is_plain(const at::Tensor& tensor) {
  return (tensor.is_cpu() || tensor.is_cuda()) && tensor.layout() == at::kStrided &&
         !tensor.is_nested() && !tensor.is_quantized() && !tensor.is_conj() && !tensor.is_neg() &&
         !tensor.unsafeGetTensorImpl()->is_python_dispatch() && tensor.has_storage() &&
         tensor.numel() && tensor.storage().data();
}

// The tensor's elements, broadcast to these sizes.
hunt::View view_of(const at::Tensor& tensor, at::IntArrayRef sizes);

// Whether the journal knows what has been written at this address.
DEVICE_EXPORT bool emulated_device_is_followed(const void* pointer);

void watch_copies(torch::Library& aten);
void watch_comparisons(torch::Library& aten);

}  // namespace emulator::device
