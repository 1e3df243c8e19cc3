// New tensors on the device. Extensions may call these directly.
#include <ATen/EmptyTensor.h>

#include "torch/device.h"
#include "torch/gpu_names.h"

namespace at::detail {

using emulator::device::device_allocator;
using std::optional;

TensorBase empty_cuda(IntArrayRef size, ScalarType dtype, optional<Device> device,
                      optional<MemoryFormat> format) {
  if (device) emulator::device::check_index(device->index());
  return empty_generic(size, device_allocator(), DispatchKeySet(DispatchKey::CUDA), dtype, format);
}

TensorBase empty_cuda(IntArrayRef size, optional<ScalarType> dtype, optional<Layout>,
                      optional<Device> device, optional<bool> pin, optional<MemoryFormat> format) {
  TORCH_CHECK(!pin.value_or(false), "Only dense CPU tensors can be pinned");
  return empty_cuda(size, dtype_or_default(dtype), device, format);
}

TensorBase empty_cuda(IntArrayRef size, const TensorOptions& options) {
  return empty_cuda(size, options.dtype().toScalarType(), options.device_opt(),
                    options.memory_format_opt());
}

TensorBase empty_strided_cuda(IntArrayRef size, IntArrayRef stride, ScalarType dtype,
                              optional<Device> device) {
  if (device) emulator::device::check_index(device->index());
  return empty_strided_generic(size, stride, device_allocator(), DispatchKeySet(DispatchKey::CUDA),
                               dtype);
}

TensorBase empty_strided_cuda(IntArrayRef size, IntArrayRef stride, optional<ScalarType> dtype,
                              optional<Layout>, optional<Device> device, optional<bool> pin) {
  TORCH_CHECK(!pin.value_or(false), "Only dense CPU tensors can be pinned");
  return empty_strided_cuda(size, stride, dtype_or_default(dtype), device);
}

TensorBase empty_strided_cuda(IntArrayRef size, IntArrayRef stride, const TensorOptions& options) {
  return empty_strided_cuda(size, stride, options.dtype().toScalarType(), options.device_opt());
}

}  // namespace at::detail
