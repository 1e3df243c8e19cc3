#include "torch/run_on_cpu.h"

#include <ATen/CPUGeneratorImpl.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <span>
#include <string_view>

#include "torch/device.h"
#include "torch/gpu_rules/rules.h"
#include "torch/op_work.h"
#include "torch/relabel.h"

namespace emulator::device {
namespace {

// The ops and arguments for which a GPU build of torch takes CPU tensors of any size.
constexpr std::pair<std::string_view, std::string_view> kMayBeOnCpu[] = {
    {"aten::copy_", "self"},
    {"aten::copy_", "src"},
    {"aten::index", "indices"},
    {"aten::_index_put_impl_", "indices"},
    {"aten::_ctc_loss", "input_lengths"},
    {"aten::_ctc_loss", "target_lengths"},
    {"aten::_ctc_loss_backward", "input_lengths"},
    {"aten::_ctc_loss_backward", "target_lengths"},
};

template <typename Change>
c10::IValue map_tensors(const c10::IValue& value, const Change& change) {
  if (value.isTensor()) return value.toTensor().defined() ? change(value.toTensor()) : value;
  if (!value.isList() || value.isIntList()) return value;
  c10::impl::GenericList changed(value.toList().elementType());
  for (const c10::IValue& item : value.toListRef()) changed.push_back(map_tensors(item, change));
  return changed;
}

// Code that mixes devices must fail here as it would on a GPU.
void check_device(const at::Tensor& tensor, const c10::FunctionSchema& schema,
                  const c10::Argument& argument) {
  const bool is_written = argument.alias_info() && argument.alias_info()->isWrite();
  const bool is_cpu_scalar = tensor.is_cpu() && tensor.dim() == 0 && !is_written;
  if (tensor.is_cuda() || (is_cpu_scalar && takes_cpu_scalar(schema, argument))) return;
  const std::pair<std::string_view, std::string_view> place(schema.name(), argument.name());
  TORCH_CHECK(std::ranges::count(kMayBeOnCpu, place),
              "Expected all tensors to be on the same device, but found at least two devices, ",
              kDevice, " and ", tensor.device(), "! (when checking argument ", argument.name(),
              " of ", schema.name(), ")");
}

bool is_generator(const c10::Argument& argument) {
  const auto* optional = argument.type()->castRaw<c10::OptionalType>();
  return optional && optional->getElementType()->kind() == c10::TypeKind::GeneratorType;
}

// The CPU has no kernels of many ops for these types, though a GPU has.
bool is_gpu_type(at::ScalarType type) {
  return type == at::kComplexHalf || c10::isReducedFloatingType(type);
}

// For a random op that takes no generator, and so would use the CPU's default one.
void call_with_device_seed(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                           c10::Stack* stack) {
  at::Generator shared = at::detail::getDefaultCPUGenerator();
  const at::Tensor before = shared.get_state();
  const auto restore = c10::make_scope_exit([&] { shared.set_state(before); });
  shared.set_current_seed(draw_cpu_generator(std::nullopt).current_seed());
  op.redispatchBoxed(keys, stack);
}

}  // namespace

void run_on_cpu(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
  const c10::FunctionSchema& schema = op.schema();
  const size_t first = stack->size() - schema.arguments().size();
  const Call call{op, keys, stack};
  check_as_gpu(call);
  const CpuKernel kernel = cpu_kernel_for(call);
  OpWork work(op, std::span(*stack).subspan(first));
  Relabeller relabeller;
  std::optional<at::ScalarType> gpu_type;
  bool needs_seed = op.hasTag(at::Tag::nondeterministic_seeded);

  size_t position = first;
  for (const c10::Argument& argument : schema.arguments()) {
    c10::IValue& value = (*stack)[position++];
    if (is_generator(argument)) {
      value = draw_cpu_generator(value.toOptional<at::Generator>());
      needs_seed = false;
    } else if (value.isDevice() && value.toDevice().is_cuda()) {
      check_index(value.toDevice().index());
      value = c10::Device(c10::kCPU);
    } else if (value.isBool() && !value.toBool() && argument.name() == "pivot") {
      refuse("LU factorisation without pivoting");
    } else {
      value = map_tensors(value, [&](const at::Tensor& tensor) {
        check_device(tensor, schema, argument);
        if (is_gpu_type(tensor.scalar_type())) gpu_type = tensor.scalar_type();
        return relabeller.to_cpu(tensor);
      });
    }
  }

  const auto refuse_type = [&] {
    refuse(c10::str("torch's op ", schema.name(), " for ", *gpu_type));
  };
  // The CPU's FFTs reject a type with a plain error, which could not be told from the caller's.
  if (gpu_type && schema.name().starts_with("aten::_fft_")) refuse_type();
  try {
    // The CPU kernel calls other ops, which the CPU's autocast must leave alone.
    const c10::impl::ExcludeDispatchKeyGuard plain(c10::DispatchKey::AutocastCPU);
    needs_seed ? call_with_device_seed(op, keys, stack) : kernel(call);
  } catch (const c10::NotImplementedError&) {
    if (gpu_type) refuse_type();
    throw;
  }

  relabeller.write_back();
  for (c10::IValue& result : std::span(*stack).subspan(first)) {
    result =
        map_tensors(result, [&](const at::Tensor& each) { return relabeller.to_device(each); });
  }
  work.finish(std::span(*stack).subspan(first));
}

}  // namespace emulator::device
