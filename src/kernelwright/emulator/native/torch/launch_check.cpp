#include "torch/launch_check.h"

#include <algorithm>
#include <span>
#include <string_view>

#include "hip/unread_errors.h"
#include "torch/device.h"
#include "torch/gpu_names.h"

namespace emulator::device {
namespace {

// Ops that a copy, a fill or another library may do alone. Only their own results are checked then.
// Where that is in doubt an op is listed, since the error then just waits for a later one.
constexpr std::string_view kWithoutOwnKernel[] = {"_local_scalar_dense",
                                                  "is_pinned",
                                                  "_pin_memory",
                                                  "zero_",
                                                  "mm",
                                                  "bmm",
                                                  "addmm",
                                                  "addmm_",
                                                  "baddbmm",
                                                  "baddbmm_",
                                                  "addbmm",
                                                  "addbmm_",
                                                  "addmv",
                                                  "addmv_",
                                                  "dot",
                                                  "vdot",
                                                  "_int_mm",
                                                  "_scaled_mm",
                                                  "_addmm_activation"};
constexpr std::string_view kFamiliesWithoutOwnKernel[] = {"convolution", "_fft_", "linalg_"};

// Any other copy may be a plain hipMemcpy.
bool copies_with_a_kernel(const at::Tensor& to, const at::Tensor& from) {
  return to.is_cuda() && from.is_cuda() && to.layout() == at::kStrided &&
         (to.dtype() != from.dtype() || to.is_contiguous() != from.is_contiguous());
}

bool has_elements(std::span<const c10::IValue> arguments) {
  bool has_tensor = false;
  for (const c10::IValue& argument : arguments) {
    if (argument.isList() && has_elements(argument.toListRef())) has_tensor = true;
    if (!argument.isTensor() || !argument.toTensor().defined()) continue;
    if (argument.toTensor().numel() == 0) return false;
    has_tensor = true;
  }
  return has_tensor;
}

bool launches_a_kernel(std::string_view op, std::span<const c10::IValue> arguments) {
  const std::string_view name = op.substr(op.rfind(':') + 1);
  const auto is_family = [&](std::string_view part) { return name.find(part) != name.npos; };
  if (!op.starts_with("aten::") || !has_elements(arguments) ||
      std::ranges::count(kWithoutOwnKernel, name) ||
      std::ranges::any_of(kFamiliesWithoutOwnKernel, is_family)) {
    return false;
  }
  return name != "copy_" || copies_with_a_kernel(arguments[0].toTensor(), arguments[1].toTensor());
}

}  // namespace

void check_launch(const c10::OperatorHandle& op, const c10::Stack& stack) {
  if (!hip::has_unread_error()) return;
  const c10::FunctionSchema& schema = op.schema();
  if (!launches_a_kernel(schema.name(), std::span(stack).last(schema.arguments().size()))) return;
  hip::record_unread_error(schema.name());
  C10_CUDA_CHECK(hipGetLastError());
}

}  // namespace emulator::device
