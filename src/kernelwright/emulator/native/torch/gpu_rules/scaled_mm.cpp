// The fp8 products that torch (ScaledBlas.cpp) and hipBLASLt refuse.
#include <ATen/detail/CUDAHooksInterface.h>

#include "torch/gpu_rules/rules.h"

namespace emulator::device {
namespace {

bool is_arch(const std::string& arch) { return at::detail::getCUDAHooks().isGPUArch({arch}); }

bool is_in_columns(const at::Tensor& matrix) {
  return !matrix.is_contiguous() && matrix.stride(0) == 1 && matrix.stride(1) >= matrix.size(0);
}

void check_fp8_format(at::ScalarType type) {
  const bool is_fnuz = type == at::kFloat8_e4m3fnuz || type == at::kFloat8_e5m2fnuz;
  TORCH_CHECK(is_fnuz == is_arch("gfx942"), "HIPBLAS_STATUS_NOT_SUPPORTED: hipBLASLt has no ", type,
              " for this GPU, whose fp8 types are ",
              is_fnuz ? "float8_e4m3fn and float8_e5m2" : "float8_e4m3fnuz and float8_e5m2fnuz");
}

}  // namespace

void check_scaled_mm(const Call& call) {
  TORCH_CHECK(!is_arch("gfx90a"),
              "torch._scaled_mm is only supported on CUDA devices with compute capability >= 9.0 "
              "or 8.9, or ROCm MI300+");
  const at::Tensor a = call.tensor("self"), b = call.tensor("mat2");
  const auto is_fp8_matrix = [](const at::Tensor& each) {
    return each.dim() == 2 && c10::isFloat8Type(each.scalar_type());
  };
  if (!is_fp8_matrix(a) || !is_fp8_matrix(b)) return;

  TORCH_CHECK(a.size(1) % 16 == 0,
              "Expected trailing dimension of mat1 to be divisible by 16 but got mat1 shape: (",
              a.size(0), "x", a.size(1), ").");
  TORCH_CHECK(b.size(0) % 16 == 0 && b.size(1) % 16 == 0, "mat2 shape (", b.size(0), "x", b.size(1),
              ") must be divisible by 16");
  if (a.numel() == 0 || b.numel() == 0) return;
  TORCH_CHECK(!is_in_columns(a) && is_in_columns(b),
              "Only multiplication of row-major and column-major matrices is supported");
  check_fp8_format(a.scalar_type());
  check_fp8_format(b.scalar_type());
}

}  // namespace emulator::device
