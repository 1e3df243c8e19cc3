// An extension written the usual way: one file with torch/extension.h, a kernel and its binding.
#include <torch/extension.h>

#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

namespace {

constexpr int kBlock = 256;

__global__ void add_elements(const float* x, const float* y, float* sum, int64_t count) {
  const int64_t i = int64_t{blockIdx.x} * kBlock + threadIdx.x;
  if (i < count) sum[i] = x[i] + y[i];
}

torch::Tensor add(const torch::Tensor& x, const torch::Tensor& y) {
  TORCH_CHECK(x.is_cuda() && x.is_contiguous() && y.is_contiguous() && x.sizes() == y.sizes());
  const at::cuda::CUDAGuard guard(x.device());
  torch::Tensor sum = torch::empty_like(x);
  if (x.numel() == 0) return sum;
  const unsigned blocks = (x.numel() + kBlock - 1) / kBlock;
  add_elements<<<blocks, kBlock, 0, at::cuda::getCurrentCUDAStream()>>>(
      x.data_ptr<float>(), y.data_ptr<float>(), sum.data_ptr<float>(), x.numel());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return sum;
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("add", &add); }
