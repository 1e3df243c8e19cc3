// The binding of x + y + 1, with only the headers that it uses.
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

void launch_add_and_one(const float* x, const float* y, float* sum, long count, cudaStream_t stream);

namespace {

at::Tensor add_and_one(const at::Tensor& x, const at::Tensor& y) {
  TORCH_CHECK(x.is_cuda() && x.is_contiguous() && y.is_contiguous() && x.sizes() == y.sizes());
  const at::cuda::CUDAGuard guard(x.device());
  at::Tensor sum = at::empty_like(x);
  launch_add_and_one(x.data_ptr<float>(), y.data_ptr<float>(), sum.data_ptr<float>(), x.numel(),
                     at::cuda::getCurrentCUDAStream());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return sum;
}

}  // namespace

TORCH_LIBRARY(kernelwright_minimal, library) { library.def("add", add_and_one); }
