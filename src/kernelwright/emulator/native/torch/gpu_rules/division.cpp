// Division of integers by 0, for which the CPU's kernels raise. A GPU has no instruction that
// divides, and none that traps: these are the results of the sequences that hipcc makes.
#include <ATen/ScalarOps.h>
#include <ATen/TensorOperators.h>
#include <ATen/native/TypeProperties.h>
#include <ATen/ops/where.h>

#include <span>

#include "torch/gpu_names.h"
#include "torch/gpu_rules/rules.h"

namespace emulator::device {
namespace {

// The dividend is multiplied by a reciprocal that has saturated, and then corrected twice by 1.
uint64_t unsigned_quotient(uint64_t dividend, uint64_t reciprocal, int bits) {
  return static_cast<uint64_t>(static_cast<__uint128_t>(dividend) * reciprocal >> bits) + 2;
}

// An integer whose low bits are `dividend / 0`.
int64_t quotient_by_zero(int64_t dividend, at::ScalarType type) {
  // Narrow integers are divided as floats, and infinity saturates.
  if (c10::elementSize(type) < 4) return dividend > 0 ? -1 : 0;
  const uint64_t size = dividend < 0 ? -static_cast<uint64_t>(dividend) : dividend;
  // Where both operands fit in 32 bits without a sign, 64 bits take that shorter sequence too.
  const bool is_short = type == at::kInt || dividend >> 32 == 0;
  const uint64_t quotient = is_short ? uint32_t(unsigned_quotient(size, UINT32_MAX, 32))
                                     : unsigned_quotient(size, uint64_t{UINT32_MAX} << 32, 64);
  return dividend < 0 ? -quotient : quotient;
}

// A new tensor with the op's result for each dividend, were its divisor 0.
at::Tensor results_by_zero(const at::Tensor& dividends, const Call& call) {
  if (call.name() == "aten::fmod" || call.name() == "aten::remainder") return dividends.clone();
  const bool rounds_down =
      call.name() == "aten::floor_divide" || call["rounding_mode"].toStringRef() == "floor";
  if (rounds_down && TORCH_SINCE(12)) return dividends.new_zeros({});

  const at::ScalarType type = dividends.scalar_type();
  const at::Tensor results = dividends.to(at::kLong).clone(at::MemoryFormat::Contiguous);
  for (int64_t& each : std::span(results.mutable_data_ptr<int64_t>(), results.numel())) {
    each = quotient_by_zero(each, type) - (rounds_down && each < 0);
  }
  return results.to(type);
}

at::Tensor operand(const c10::IValue& value) {
  return value.isTensor() ? value.toTensor() : at::native::wrapped_scalar_tensor(value.toScalar());
}

}  // namespace

void divide_as_gpu(const Call& call) {
  if (call.name() == "aten::div" && !call.has("rounding_mode")) return call.run_cpu_kernel();
  const at::Tensor dividends = operand(call["self"]), given = operand(call["other"]);
  const at::ScalarType type = at::native::result_type({dividends, given});
  if (!c10::isIntegralType(type, false) || !call["other"].isTensor()) return call.run_cpu_kernel();
  const at::Tensor divisors = given.to(type);
  if (divisors.numel() == 0 || divisors.min().item<int64_t>() > 0) return call.run_cpu_kernel();

  // The lowest integer over -1 kills the process on x86. A GPU wraps round, as if it were over 1.
  const int64_t lowest = type == at::kLong ? INT64_MIN : INT32_MIN;
  const at::Tensor is_zero = divisors == 0;
  const at::Tensor overflows = (divisors == -1) & (dividends.to(at::kLong) == lowest);
  call["other"] = divisors.masked_fill(is_zero | overflows, 1);
  if (!is_zero.any().item<bool>()) return call.run_cpu_kernel();

  // First, since the kernel may work in place.
  const at::Tensor by_zero = results_by_zero(dividends.to(type), call);
  call.run_cpu_kernel();
  const at::Tensor results = call.stack->back().toTensor();
  results.copy_(at::where(is_zero, by_zero.to(results.scalar_type()), results));
}

}  // namespace emulator::device
