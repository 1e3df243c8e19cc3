#include "torch/op_flow.h"

#include <algorithm>
#include <string_view>

namespace emulator::device {
namespace {

using Dependence = taint::WorkFlow::Dependence;

// The host gets the answer of these.
constexpr std::string_view kAnswering[] = {"_local_scalar_dense", "equal"};
constexpr std::string_view kReductions[] = {
    "all",  "any",  "sum",           "mean",     "max",
    "min",  "amax", "amin",          "prod",     "dot",
    "norm", "std",  "count_nonzero", "mse_loss", "linalg_vector_norm"};
// Parts of the names of ops in which one operand can drop another.
constexpr std::string_view kMasking[] = {"_and", "_or", "shift", "where", "masked"};
// Of those in which one operand can make the result 0, as the input of ReLU does to a gradient.
constexpr std::string_view kZeroing[] = {"mul", "minimum", "_backward"};

bool is_dense(const at::Tensor& tensor) {
  return tensor.defined() && tensor.layout() == at::kStrided && tensor.has_storage() &&
         !tensor.is_nested() && tensor.storage().data();
}

taint::Array array_of(const at::Tensor& tensor) {
  const uint64_t bytes = tensor.itemsize();
  taint::Array array{
      static_cast<const char*>(tensor.storage().data()) + tensor.storage_offset() * bytes, bytes};
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
    array.axes.push_back({uint64_t(tensor.sizes()[axis]), tensor.strides()[axis] * bytes});
  }
  return array;
}

// It is empty unless a kernel may have left a tainted value in one of them.
std::vector<taint::Array> operands_of(const c10::FunctionSchema& schema,
                                      std::span<const c10::IValue> arguments) {
  std::vector<taint::Array> operands;
  bool has_results = false;
  for (size_t index = 0; index < arguments.size(); ++index) {
    if (!arguments[index].isTensor() || schema.arguments()[index].is_out()) continue;
    const at::Tensor& tensor = arguments[index].toTensor();
    if (!is_dense(tensor) || !tensor.numel()) continue;
    has_results |= taint::WorkFlow::may_hold_results(tensor.storage().data());
    operands.push_back(array_of(tensor));
  }
  if (!has_results) operands.clear();
  return operands;
}

Dependence dependence_of_elements(std::string_view name) {
  const auto is_part = [&](auto part) { return name.find(part) != name.npos; };
  if (std::ranges::any_of(kMasking, is_part)) return Dependence::all_operands;
  return std::ranges::any_of(kZeroing, is_part) ? Dependence::unless_zero : Dependence::any_operand;
}

void state_copy(const at::Tensor& from, const at::Tensor& to, taint::WorkFlow& flow) {
  if (!is_dense(from) || !is_dense(to) || !to.numel()) return;
  if (from.dtype() == to.dtype()) return flow.copies(array_of(from), array_of(to));
  if (!taint::WorkFlow::may_hold_results(from.storage().data())) return;
  flow.computes(Dependence::any_operand, {array_of(from)});
  flow.gives(array_of(to));
}

}  // namespace

void OpFlow::start(const c10::OperatorHandle& op, std::span<const c10::IValue> arguments,
                   taint::WorkFlow& flow) {
  std::string_view name = op.schema().name();
  if (!name.starts_with("aten::")) return;
  name.remove_prefix(name.rfind(':') + 1);
  if (name == "copy_") return state_copy(arguments[1].toTensor(), arguments[0].toTensor(), flow);
  if (name == "cat" && arguments[1].isInt()) {
    parts_ = arguments[0].toTensorVector();
    axis_ = arguments[1].toInt();
    return;
  }
  is_reduction_ = std::ranges::count(kReductions, name);
  const bool is_whole = is_reduction_ || std::ranges::count(kAnswering, name);
  if (!is_whole && !op.hasTag(at::Tag::pointwise)) return;
  const std::vector<taint::Array> operands = operands_of(op.schema(), arguments);
  if (operands.empty()) return;
  flow.computes(is_whole ? Dependence::all_elements : dependence_of_elements(name), operands);
}

void OpFlow::finish(std::span<const c10::IValue> results, taint::WorkFlow& flow) const {
  if (results.empty() || !results[0].isTensor()) return;
  const at::Tensor& result = results[0].toTensor();
  if (!is_dense(result) || (is_reduction_ && result.numel() != 1)) return flow.drops_operands();
  taint::Array rest = array_of(result);
  if (parts_.empty()) return flow.gives(std::move(rest));
  for (const at::Tensor& part : parts_) {
    if (!part.numel()) continue;
    Region::Repeat& axis = rest.axes[axis_ < 0 ? axis_ + result.dim() : axis_];
    axis.count = part.size(axis_);
    if (is_dense(part) && part.dtype() == result.dtype()) flow.copies(array_of(part), rest);
    rest.start = static_cast<const char*>(rest.start) + axis.count * axis.stride;
  }
}

void note_resized(const c10::Storage& storage, const void* old_start, size_t old_bytes) {
  if (storage.data() == old_start) return;
  taint::WorkFlow::has_written({storage.data(), std::min(old_bytes, storage.nbytes())});
}

}  // namespace emulator::device
