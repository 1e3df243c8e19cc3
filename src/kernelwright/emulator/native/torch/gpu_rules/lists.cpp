// What kernelwright_device/lists.py has read from the installed torch.
#include <cstring>
#include <map>
#include <set>
#include <sstream>
#include <unordered_set>

#include "torch/device.h"
#include "torch/gpu_rules/rules.h"

namespace emulator::device {
namespace {

struct Lists {
  std::unordered_set<c10::OperatorName> cpu_only, checks_devices;
  // By `Call::name`.
  std::map<std::string, std::set<std::string>, std::less<>> lacking_dtypes;
};

// Never destroyed: ops still run while the process exits.
Lists& lists = *new Lists;

c10::OperatorName with_overload(const std::string& text) {
  const size_t dot = text.find('.');
  return {text.substr(0, dot), dot == text.npos ? "" : text.substr(dot + 1)};
}

// Whether the op's kernel is certain to be asked for the dtype of `self`. With nothing to compute
// it is not asked at all, and another dtype among the arguments may take that one's place.
bool computes_in_dtype_of(const at::Tensor& self, const Call& call) {
  for (const c10::Argument& argument : call.op.schema().arguments()) {
    if (argument.is_out() || !call.has(argument.name())) continue;
    if (argument.name().ends_with("dtype")) return false;
    if (!call[argument.name()].isTensor()) continue;
    const at::Tensor tensor = call.tensor(argument.name());
    const bool is_mask = tensor.scalar_type() == at::kBool;
    if (tensor.numel() == 0 || (tensor.dtype() != self.dtype() && !is_mask)) return false;
  }
  return true;
}

// These calls take a way round the op's kernel, which none of torch's samples takes.
bool has_shortcut(const at::Tensor& self, const Call& call) {
  if (call.name() == "aten::bmm") return self.sizes().back() == 1;  // An outer product, by Triton.
  return call.name() == "aten::upsample_bilinear2d" && self.dim() == 4 &&
         self.sizes().slice(2) == at::IntArrayRef(call["output_size"].toDimVector());
}

}  // namespace

bool is_cpu_only(const c10::OperatorName& op) { return lists.cpu_only.contains(op); }

bool takes_cpu_scalar(const c10::FunctionSchema& schema, const c10::Argument& argument) {
  // torch's generated check passes over the arguments that are given by keyword alone.
  return argument.kwarg_only() || !lists.checks_devices.contains(schema.operator_name());
}

void check_dtype(const Call& call) {
  const auto lacking = lists.lacking_dtypes.find(call.name());
  if (lacking == lists.lacking_dtypes.end()) return;
  const c10::IValue& first = call[call.op.schema().arguments().front().name()];
  if (!first.isTensor()) return;
  const at::Tensor& self = first.toTensor();
  const std::string dtype(c10::getDtypeNames(self.scalar_type()).first);
  const bool is_lacking = lacking->second.contains(dtype) && computes_in_dtype_of(self, call) &&
                          !has_shortcut(self, call);
  TORCH_CHECK_NOT_IMPLEMENTED(!is_lacking, '"', call.name().substr(std::strlen("aten::")),
                              "_cuda\" not implemented for '", self.scalar_type(), "'");
}

// Before `emulated_device_install`.
DEVICE_EXPORT void emulated_device_read_lists(const char* text) {
  std::istringstream words(text);
  for (std::string fact, op, dtype; words >> fact >> op;) {
    if (fact == "cpu-only") lists.cpu_only.insert(with_overload(op));
    if (fact == "checks-devices") lists.checks_devices.insert(with_overload(op));
    if (fact == "lacks-dtype" && words >> dtype) lists.lacking_dtypes[op].insert(dtype);
  }
}

}  // namespace emulator::device
