// Gives each of torch's own ops a kernel for the device. No fallback is registered, so a project's
// op that has no GPU kernel fails as it would on a GPU.
#include <ATen/native/Resize.h>
#include <ATen/native/transformers/attention.h>
#include <torch/library.h>

#include <algorithm>
#include <string_view>

#include "torch/device.h"
#include "torch/gpu_names.h"
#include "torch/gpu_rules/rules.h"
#include "torch/launch_check.h"
#include "torch/op_flow.h"
#include "torch/relabel.h"
#include "torch/run_on_cpu.h"

namespace emulator::device {
namespace {

using c10::DispatchKey;
using c10::OperatorHandle;
using std::optional;

// Their CPU kernels deal only in shapes and storages, and must see the tensors themselves.
constexpr std::string_view kForAnyDevice[] = {
    "aten::as_strided", "aten::view", "aten::_reshape_alias", "aten::unfold", "aten::view_as_real",
    "aten::view_as_complex", "aten::resize_", "aten::set_", "aten::is_set_to",
    // Of sparse tensors.
    "aten::_sparse_coo_tensor_with_dims", "aten::_sparse_coo_tensor_with_dims_and_tensors",
    "aten::empty", "aten::_indices", "aten::_values", "aten::indices", "aten::values",
    "aten::_coalesced_", "aten::is_coalesced", "aten::_nnz", "aten::sparse_dim", "aten::dense_dim"};

// These have one kernel for all devices, but it chooses what to call by the device.
constexpr std::string_view kChooseByDevice[] = {"aten::copy_", "aten::convolution",
                                                "aten::_convolution", "aten::convolution_backward"};

constexpr std::pair<DispatchKey, DispatchKey> kRefusedKinds[] = {
    {DispatchKey::SparseCsrCUDA, DispatchKey::SparseCsrCPU},
    {DispatchKey::QuantizedCUDA, DispatchKey::QuantizedCPU},
    {DispatchKey::NestedTensorCUDA, DispatchKey::NestedTensorCPU},
};

template <DispatchKey cpu_key>
void run_as_it_is(const OperatorHandle& op, c10::Stack* stack) {
  op.redispatchBoxed(c10::DispatchKeySet(cpu_key), stack);
}

template <DispatchKey cpu_key>
void run_relabelled(const OperatorHandle& op, c10::Stack* stack) {
  check_launch(op, *stack);
  run_on_cpu(op, c10::DispatchKeySet(cpu_key), stack);
}

void run_resize(const OperatorHandle& op, c10::Stack* stack) {
  const c10::Storage storage = stack->end()[-op.schema().arguments().size()].toTensor().storage();
  const auto [start, old_bytes] = std::pair(storage.data(), storage.nbytes());
  run_as_it_is<DispatchKey::CPU>(op, stack);
  note_resized(storage, start, old_bytes);
}

void refuse_op(const OperatorHandle& op, c10::Stack*) {
  refuse("torch's op " + c10::toString(op.operator_name()));
}
void refuse_tensor(const OperatorHandle&, c10::Stack*) { refuse(kOtherTensors); }

// Kernels stay registered for as long as their library lives.
torch::Library& library_for(const OperatorHandle& op) {
  static auto& libraries = *new std::map<std::string, torch::Library>;
  const std::string space(*op.operator_name().getNamespace());
  return libraries.try_emplace(space, torch::Library::IMPL, space, std::nullopt, __FILE__, __LINE__)
      .first->second;
}

template <auto kernel>
void give(const OperatorHandle& op, DispatchKey key) {
  library_for(op).impl(c10::toString(op.operator_name()).c_str(),
                       torch::dispatch(key, torch::CppFunction::makeFromBoxedFunction<kernel>()));
}

template <DispatchKey gpu_key, DispatchKey cpu_key>
void give_kernel(const OperatorHandle& op) {
  const std::string& name = op.operator_name().name;
  const auto has = [&](DispatchKey key) { return op.hasKernelForDispatchKey(key); };
  const bool is_composite = has(DispatchKey::CompositeImplicitAutograd) ||
                            has(DispatchKey::CompositeExplicitAutograd) ||
                            has(DispatchKey::CompositeExplicitAutogradNonFunctional);

  if (has(cpu_key) && cpu_key == DispatchKey::CPU && name == "aten::resize_") {
    give<run_resize>(op, gpu_key);
  } else if (has(cpu_key) && std::ranges::count(kForAnyDevice, name)) {
    give<run_as_it_is<cpu_key>>(op, gpu_key);
  } else if (has(cpu_key) || std::ranges::count(kChooseByDevice, name)) {
    give<run_relabelled<cpu_key>>(op, gpu_key);
  } else if (is_composite && has(gpu_key)) {
    // A CUDA build has a fused kernel for it, and may have a fused backward op too.
    give<run_as_it_is<cpu_key>>(op, gpu_key);
    if (has(DispatchKey::CompositeImplicitAutograd)) {
      give<run_as_it_is<DispatchKey::AutogradCPU>>(op, DispatchKey::AutogradCUDA);
    }
  } else if (has(gpu_key) || (!is_composite && gpu_key == DispatchKey::CUDA)) {
    // A CPU build does not say which of the ops without a CPU kernel have one for GPUs.
    give<refuse_op>(op, gpu_key);
  }
}

void give_kernels(const OperatorHandle& op) {
  if (!is_cpu_only(op.operator_name())) give_kernel<DispatchKey::CUDA, DispatchKey::CPU>(op);
  give_kernel<DispatchKey::SparseCUDA, DispatchKey::SparseCPU>(op);
  for (const auto [gpu_key, cpu_key] : kRefusedKinds) {
    if (op.hasKernelForDispatchKey(gpu_key) || op.hasKernelForDispatchKey(cpu_key)) {
      give<refuse_tensor>(op, gpu_key);
    }
  }
}

at::Tensor empty(at::IntArrayRef size, optional<at::ScalarType> dtype, optional<at::Layout> layout,
                 optional<at::Device> device, optional<bool> pin,
                 optional<at::MemoryFormat> format) {
  return at::detail::empty_cuda(size, dtype, layout, device, pin, format);
}

at::Tensor empty_strided(at::IntArrayRef size, at::IntArrayRef stride,
                         optional<at::ScalarType> dtype, optional<at::Layout> layout,
                         optional<at::Device> device, optional<bool> pin) {
  return at::detail::empty_strided_cuda(size, stride, dtype, layout, device, pin);
}

at::Tensor& set_empty(at::Tensor& self) {
  return self.set_(c10::Storage({}, 0, device_allocator(), true), 0, {0}, {});
}

void resize_storage(c10::Storage storage, int64_t bytes) {
  const auto [start, old_bytes] = std::pair(storage.data(), storage.nbytes());
  at::native::resize_bytes_cpu(storage.unsafeGetStorageImpl(), bytes);
  note_resized(storage, start, old_bytes);
}

struct Quiet : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

}  // namespace

void install_ops() {
  // torch warns when a kernel is replaced.
  Quiet quiet;
  const c10::WarningUtils::WarningHandlerGuard guard(&quiet);

  // Only torch's own libraries are loaded yet, so every op is its own.
  auto& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    if (const optional<OperatorHandle> op = dispatcher.findSchema(name)) give_kernels(*op);
  }
  auto& aten =
      *new torch::Library(torch::Library::IMPL, "aten", DispatchKey::CUDA, __FILE__, __LINE__);
  aten.impl("empty.memory_format", empty);
  aten.impl("empty_strided", empty_strided);
  aten.impl("set_", set_empty);
  aten.impl("record_stream", [](at::Tensor& self, at::Stream stream) {
    record_stream(self.storage().data_ptr(), stream);
  });
  // With no one to choose a fused kernel, attention is computed from plain ops.
  at::native::_fused_sdp_choice_stub.set_cuda_dispatch_ptr(nullptr);

  // For the Python side: as ops, these can take and return torch's own objects.
  auto& own =
      *new torch::Library(torch::Library::DEF, "emulated_device", std::nullopt, __FILE__, __LINE__);
  own.def("default_generator", [] { return at::cuda::detail::getDefaultCUDAGenerator(); });
  own.def("resize_storage", resize_storage);
}

}  // namespace emulator::device
