// Casts of floats to integers that cannot hold them. C++ leaves the result open, and x86 gives the
// lowest integer. These are the results of the code that hipcc makes of `c10::convert`.
#include <ATen/ops/aminmax.h>
#include <ATen/ops/empty_like.h>

#include <algorithm>
#include <cmath>

#include "torch/gpu_rules/rules.h"

namespace emulator::device {
namespace {

// As the GPU's instructions convert: to the nearest end of the range, and NaN to 0.
template <typename Integer>
int64_t saturated(double x) {
  using Limits = std::numeric_limits<Integer>;
  return std::isnan(x) ? 0
                       : static_cast<int64_t>(std::clamp<double>(x, Limits::min(), Limits::max()));
}

// No instruction gives 64 bits. Each half saturates by itself, so the whole does not.
template <typename High>
uint64_t in_halves(double x) {
  const double whole = std::trunc(x), high = std::floor(whole / 0x1p32);
  return static_cast<uint64_t>(saturated<High>(high)) << 32 |
         saturated<uint32_t>(whole - high * 0x1p32);
}

// An integer whose low bits are the result.
int64_t cast_on_gpu(double x, at::ScalarType from, at::ScalarType to) {
  if (from == at::kHalf) {
    return to == at::kShort || to == at::kChar ? saturated<int16_t>(x) : saturated<int32_t>(x);
  }
  // torch casts to uint8 by way of int64.
  if (to != at::kLong && to != at::kByte) return saturated<int32_t>(x);
  if (from == at::kDouble) return in_halves<int32_t>(x);
  return x < 0 ? -in_halves<uint32_t>(-x) : in_halves<uint32_t>(x);
}

bool fits(const at::Tensor& floats, at::ScalarType type) {
  const int bits = 8 * c10::elementSize(type) - (type != at::kByte);
  const double end = std::ldexp(1, bits), start = type == at::kByte ? 0 : -end;
  const bool is_fp8 = floats.element_size() == 1;
  const auto [least, most] = at::aminmax(is_fp8 ? floats.to(at::kFloat) : floats);
  return least.item<double>() >= start && most.item<double>() < end;
}

}  // namespace

void copy_as_gpu(const Call& call) {
  const at::Tensor source = call.tensor("src");
  const at::ScalarType from = source.scalar_type(), to = call.tensor("self").scalar_type();
  const bool is_to_integer = c10::isIntegralType(to, false) && !c10::isBarebonesUnsignedType(to);
  if (is_to_integer && source.is_floating_point() && source.numel() > 0 && !fits(source, to)) {
    const at::Tensor floats = source.to(at::kDouble).resolve_neg().contiguous();
    const at::Tensor integers = at::empty_like(floats, at::kLong);
    const double* first = floats.const_data_ptr<double>();
    std::transform(first, first + floats.numel(), integers.mutable_data_ptr<int64_t>(),
                   [&](double x) { return cast_on_gpu(x, from, to); });
    call["src"] = integers;
  }
  call.run_cpu_kernel();
}

}  // namespace emulator::device
