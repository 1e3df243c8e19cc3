#include "torch/relabel.h"

#include <ATen/SparseTensorImpl.h>
#include <c10/core/CPUAllocator.h>

#include <cstring>

#include "torch/device.h"

namespace emulator::device {
namespace {

using c10::DispatchKey;
using c10::DispatchKeySet;

void check_kind(const at::Tensor& tensor) {
  if (tensor.is_sparse()) return;
  if (tensor.layout() != at::kStrided || tensor.is_quantized() || tensor.is_nested()) {
    refuse(kOtherTensors);
  }
}

void copy_shape(const at::Tensor& from, const at::Tensor& to) {
  to.unsafeGetTensorImpl()->set_sizes_and_strides(from.sizes(), from.strides(),
                                                  from.storage_offset());
}

at::Tensor dense_twin(const at::Tensor& like, c10::Storage storage, DispatchKey backend) {
  constexpr DispatchKeySet kLazy(
      {DispatchKey::Conjugate, DispatchKey::Negative, DispatchKey::ZeroTensor});
  const DispatchKeySet keys = DispatchKeySet(backend) | (like.key_set() & kLazy);
  at::Tensor twin =
      at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, like.dtype());
  copy_shape(like, twin);
  return twin;
}

at::SparseTensorImpl& parts_of(const at::Tensor& sparse) {
  return *static_cast<at::SparseTensorImpl*>(sparse.unsafeGetTensorImpl());
}

template <typename Move>
void copy_parts(const at::Tensor& from, const at::Tensor& to, Move move) {
  const at::SparseTensorImpl& parts = parts_of(from);
  parts_of(to).raw_resize_(parts.sparse_dim(), parts.dense_dim(), from.sizes());
  parts_of(to).set_indices_and_values_unsafe(move(parts.indices()), move(parts.values()));
  parts_of(to).set_coalesced(parts.coalesced());
}

template <typename Move>
at::Tensor sparse_twin(const at::Tensor& like, DispatchKey backend, Move move) {
  at::Tensor twin =
      at::detail::make_tensor<at::SparseTensorImpl>(DispatchKeySet(backend), like.dtype());
  copy_parts(like, twin, move);
  return twin;
}

c10::DataPtr copy_to_device(const c10::Storage& storage) {
  // A tensor that is known to be all zeros has a size, but no memory.
  if (!storage.data()) return {nullptr, kDevice};
  c10::DataPtr copy = device_allocator()->allocate(storage.nbytes());
  std::memcpy(copy.get(), storage.data(), storage.nbytes());
  return copy;
}

}  // namespace

c10::Storage Relabeller::storage_on_cpu(const c10::Storage& storage) {
  for (const auto& [device, cpu] : storages_) {
    if (device.is_alias_of(storage)) return cpu;
  }
  // It keeps the memory alive, since a collective goes on after its call has returned.
  c10::DataPtr loan(
      storage.mutable_data(), new c10::Storage(storage),
      [](void* owner) { delete static_cast<c10::Storage*>(owner); }, c10::kCPU);
  const c10::Storage twin({}, storage.nbytes(), std::move(loan), c10::GetCPUAllocator(),
                          storage.resizable());
  storages_.push_back({storage, twin});
  return twin;
}

c10::Storage Relabeller::storage_on_device(const c10::Storage& storage) {
  for (const auto& [device, cpu] : storages_) {
    if (cpu.is_alias_of(storage)) return device;
  }
  const c10::Storage twin({}, storage.nbytes(), copy_to_device(storage), device_allocator(), true);
  storages_.push_back({twin, storage});
  return twin;
}

at::Tensor Relabeller::to_cpu(const at::Tensor& tensor) {
  for (const auto& [device, cpu] : tensors_) {
    if (device.is_same(tensor)) return cpu;
  }
  if (tensor.is_cuda()) check_kind(tensor);
  at::Tensor twin = tensor;
  if (tensor.is_cuda() && tensor.is_sparse()) {
    twin = sparse_twin(tensor, DispatchKey::SparseCPU, [&](auto part) { return to_cpu(part); });
  } else if (tensor.is_cuda()) {
    twin = dense_twin(tensor, storage_on_cpu(tensor.storage()), DispatchKey::CPU);
  }
  tensors_.push_back({tensor, twin});
  return twin;
}

at::Tensor Relabeller::to_device(const at::Tensor& tensor) {
  for (const auto& [device, cpu] : tensors_) {
    if (cpu.is_same(tensor)) return device;
  }
  check_kind(tensor);
  if (tensor.is_sparse()) {
    return sparse_twin(tensor, DispatchKey::SparseCUDA, [&](auto part) { return to_device(part); });
  }
  return dense_twin(tensor, storage_on_device(tensor.storage()), DispatchKey::CUDA);
}

void Relabeller::write_back() {
  for (const auto& [device, cpu] : storages_) {
    if (cpu.data() == device.data()) continue;
    device.set_data_ptr_noswap(copy_to_device(cpu));
    device.set_nbytes(cpu.nbytes());
  }
  // Only what differs is written, since other threads may be reading the same inputs.
  for (const auto& [device, cpu] : tensors_) {
    if (!device.is_cuda()) continue;
    if (device.is_sparse()) {
      copy_parts(cpu, device, [&](auto part) { return to_device(part); });
      continue;
    }
    if (const c10::Storage storage = storage_on_device(cpu.storage());
        !storage.is_alias_of(device.storage())) {
      device.unsafeGetTensorImpl()->set_storage_keep_dtype(storage);
    }
    if (cpu.sizes() != device.sizes() || cpu.strides() != device.strides() ||
        cpu.storage_offset() != device.storage_offset()) {
      copy_shape(cpu, device);
    }
  }
}

}  // namespace emulator::device
