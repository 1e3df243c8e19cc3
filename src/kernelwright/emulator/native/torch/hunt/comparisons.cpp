// Keeps the operands of the last `allclose`, `equal` and `==` that found a difference. By the time
// that an `assert` fails on such a call, Python has dropped them.
#include <ATen/ops/allclose_ops.h>
#include <ATen/ops/eq_ops.h>
#include <ATen/ops/equal_ops.h>

#include <cstring>
#include <map>
#include <mutex>

#include "engine/json.h"
#include "torch/device.h"
#include "torch/hunt/watch.h"

namespace emulator::device {
namespace {

// Copies, so that no tensor lives longer than it would otherwise.
struct Comparison {
  std::vector<hunt::View> views;
  std::vector<std::string> contents;
  double rtol = 0;
  double atol = 0;
  bool equal_nan = false;
  uint64_t position = 0;
  uint64_t epoch = 0;
};

// Programs that pass make masks with `==` all the time, so less is copied for that.
constexpr size_t kMaxMaskOperandBytes = 1 << 20;
constexpr size_t kMaxOperandBytes = 32 << 20;

std::mutex comparisons_mutex;
auto& last_comparisons = *new std::map<std::string, Comparison>;

void keep(const char* name, bool differs, const at::Tensor& a, const at::Tensor& b,
          size_t max_bytes, Comparison kept = {}) {
  for (const at::Tensor* each : {&a, &b}) {
    if (!differs || !is_plain(*each)) break;
    hunt::View view = view_of(*each, each->sizes());
    const size_t bytes = view.end() - view.address;
    if (bytes > max_bytes) break;
    if (!emulated_device_is_followed(each->const_data_ptr())) view.address = 0;
    kept.views.push_back(view);
    kept.contents.emplace_back(static_cast<const char*>(each->const_data_ptr()), bytes);
  }
  kept.position = hunt::position();
  kept.epoch = hunt::epoch();
  std::lock_guard lock(comparisons_mutex);
  last_comparisons[name] = std::move(kept);
}

bool watched_allclose(c10::DispatchKeySet keys, const at::Tensor& a, const at::Tensor& b,
                      double rtol, double atol, bool equal_nan) {
  const bool is_close =
      at::_ops::allclose::redispatch(keys & kAfterWatching, a, b, rtol, atol, equal_nan);
  keep("allclose", !is_close, a, b, kMaxOperandBytes, {{}, {}, rtol, atol, equal_nan});
  return is_close;
}

bool watched_equal(c10::DispatchKeySet keys, const at::Tensor& a, const at::Tensor& b) {
  const bool is_equal = at::_ops::equal::redispatch(keys & kAfterWatching, a, b);
  keep("equal", !is_equal, a, b, kMaxOperandBytes);
  return is_equal;
}

at::Tensor watched_eq(c10::DispatchKeySet keys, const at::Tensor& a, const at::Tensor& b) {
  at::Tensor mask = at::_ops::eq_Tensor::redispatch(keys & kAfterWatching, a, b);
  // That is how torch tests for NaN, as when pytest prints the operands of a failed `assert`.
  if (a.is_same(b)) return mask;
  const bool differs = is_plain(mask) && mask.is_non_overlapping_and_dense() &&
                       std::memchr(mask.const_data_ptr(), 0, mask.numel());
  keep("eq", differs, a, b, kMaxMaskOperandBytes);
  return mask;
}

std::string describe_operand(const hunt::View& view, const std::string& content) {
  const auto size = [](hunt::View::Axis axis) { return std::to_string(axis.size); };
  const auto stride = [](hunt::View::Axis axis) { return std::to_string(axis.stride); };
  return json_object({{"address", json(view.address)},
                      {"copy", json(reinterpret_cast<uint64_t>(content.data()))},
                      {"type", json(view.type)},
                      {"sizes", json_list(view.axes, size)},
                      {"strides", json_list(view.axes, stride)}});
}

std::string exactly(double number) {
  char text[32];
  std::snprintf(text, sizeof text, "%a", number);
  return json(text);
}

}  // namespace

void watch_comparisons(torch::Library& aten) {
  aten.impl("allclose", watched_allclose);
  aten.impl("equal", watched_equal);
  aten.impl("eq.Tensor", watched_eq);
}

// As JSON. Null unless the last call of this op found a difference, and no launch has followed it.
DEVICE_EXPORT const char* emulated_device_last_comparison(const char* name) {
  static auto& text = *new std::string;
  std::lock_guard lock(comparisons_mutex);
  const Comparison& last = last_comparisons[name];
  if (last.views.size() < 2 || last.epoch != hunt::epoch()) return nullptr;
  text = json_object({{"first", describe_operand(last.views[0], last.contents[0])},
                      {"second", describe_operand(last.views[1], last.contents[1])},
                      {"rtol", exactly(last.rtol)},
                      {"atol", exactly(last.atol)},
                      {"equal_nan", json(uint64_t{last.equal_nan})},
                      {"position", json(last.position)}});
  return text.c_str();
}

}  // namespace emulator::device
