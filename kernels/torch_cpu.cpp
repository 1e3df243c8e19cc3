// The least that an extension can be: host code only.
#include <ATen/core/Tensor.h>
#include <torch/library.h>

namespace {
at::Tensor add(const at::Tensor& x, const at::Tensor& y) { return x.add(y); }
}  // namespace

TORCH_LIBRARY(kernelwright_cpu, library) { library.def("add", add); }
