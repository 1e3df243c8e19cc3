#include "torch/gpu_rules/rules.h"

#include <ATen/ops/histc.h>
#include <pthread.h>

#include <span>

namespace emulator::device {
namespace {

// torch itself refuses only to make a new tensor there. The rest fails in the GPU's runtime.
void check_not_forked() {
  static bool is_forked = false;
  [[maybe_unused]] static const int once =
      pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
  TORCH_CHECK(!is_forked,
              "Cannot use CUDA in a forked subprocess. To use CUDA with multiprocessing, you must "
              "use the 'spawn' start method");
}

// The CPU also takes float32 parameters for an input of 16 bits.
void check_norm_parameters(const Call& call) {
  const at::Tensor input = call.tensor("input");
  for (const char* name : {"weight", "bias"}) {
    if (input.numel() == 0 || !call.has(name)) continue;
    const at::ScalarType found = call.tensor(name).scalar_type();
    TORCH_CHECK(found == input.scalar_type(), "expected scalar type ", input.scalar_type(),
                " but found ", found);
  }
}

// A copy between the host and the GPU converts on the host, unless it is asynchronous.
bool is_converted_on_gpu(const Call& copy) {
  const bool is_within_gpu = copy.tensor("self").is_cuda() && copy.tensor("src").is_cuda();
  return is_within_gpu || copy["non_blocking"].toBool();
}

// On a GPU it also takes integers.
void histc_as_gpu(const Call& call) {
  const at::Tensor numbers = call.tensor("self");
  if (!c10::isIntegralType(numbers.scalar_type(), false)) return call.run_cpu_kernel();
  at::Tensor counts = at::histc(numbers.to(at::kDouble), call["bins"].toInt(),
                                call["min"].toScalar(), call["max"].toScalar())
                          .to(numbers.scalar_type());
  if (call.has("out")) counts = call.tensor("out").resize_(counts.sizes()).copy_(counts);
  torch::jit::drop(call.stack, call.op.schema().arguments().size());
  call.stack->push_back(counts);
}

// For these ops the CPU keeps sums of 16-bit numbers in 16 bits, and a GPU in float32.
void compute_in_float(const Call& call) {
  const size_t first = call.stack->size() - call.op.schema().arguments().size();
  const at::ScalarType type = (*call.stack)[first].toTensor().scalar_type();
  if (!c10::isReducedFloatingType(type) || call.op.schema().is_mutable()) {
    return call.run_cpu_kernel();
  }
  const auto convert = [&](size_t end, at::ScalarType from, at::ScalarType to) {
    for (c10::IValue& value : std::span(*call.stack).subspan(first, end - first)) {
      if (!value.isTensor() || !value.toTensor().defined()) continue;
      if (value.toTensor().scalar_type() == from) value = value.toTensor().to(to);
    }
  };
  convert(call.stack->size(), type, at::kFloat);
  call.run_cpu_kernel();
  // The mean and the deviation of a layer norm stay in float32.
  convert(call.name() == "aten::native_layer_norm" ? first + 1 : call.stack->size(), at::kFloat,
          type);
}

}  // namespace

void check_as_gpu(const Call& call) {
  check_not_forked();
  if (!call.is_dense()) return;
  check_dtype(call);
  const std::string_view name = call.name();
  if (name == "aten::native_layer_norm" || name == "aten::native_group_norm") {
    check_norm_parameters(call);
  } else if (name == "aten::_scaled_mm" || name == "aten::_scaled_mm_v2") {
    check_scaled_mm(call);
  }
  if (at::globalContext().deterministicAlgorithms()) alert_if_nondeterministic(call);
}

CpuKernel cpu_kernel_for(const Call& call) {
  static const auto& kernels = *new std::unordered_map<std::string_view, CpuKernel>{
      {"aten::copy", copy_as_gpu},
      {"aten::histc", histc_as_gpu},
      {"aten::div", divide_as_gpu},
      {"aten::floor_divide", divide_as_gpu},
      {"aten::remainder", divide_as_gpu},
      {"aten::fmod", divide_as_gpu},
      {"aten::native_layer_norm", compute_in_float},
      {"aten::native_layer_norm_backward", compute_in_float},
      {"aten::embedding_dense_backward", compute_in_float}};
  const auto found = kernels.find(call.name());
  const bool differs = found != kernels.end() && call.is_dense() &&
                       (found->second != copy_as_gpu || is_converted_on_gpu(call));
  return differs ? found->second : [](const Call& call) { call.run_cpu_kernel(); };
}

}  // namespace emulator::device
