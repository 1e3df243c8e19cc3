#include <Python.h>

#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

constexpr int kThreads = 128;
constexpr int kRowsPerBlock = 4;

// One warp adds up one row.
__global__ void add_up_rows(const float* x, float* sums, int rows, int columns) {
  const int row = blockIdx.x * kRowsPerBlock + threadIdx.x / warpSize;
  const int lane = threadIdx.x % warpSize;
  float sum = 0;
  for (int i = lane; i < columns; i += warpSize) sum += x[row * columns + i];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(0xffffffff, sum, step);
  if (lane == 0 && row < rows) sums[row] = sum;
}

at::Tensor row_sums(const at::Tensor& x) {
  TORCH_CHECK(x.dim() == 2 && x.is_contiguous(), "row_sums takes a contiguous matrix");
  at::Tensor sums = x.new_empty({x.size(0)});
  const int blocks = (x.size(0) + kRowsPerBlock - 1) / kRowsPerBlock;
  add_up_rows<<<blocks, kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(
      x.data_ptr<float>(), sums.data_ptr<float>(), x.size(0), x.size(1));
  return sums;
}

TORCH_LIBRARY(demo, m) { m.def("row_sums(Tensor x) -> Tensor"); }
TORCH_LIBRARY_IMPL(demo, CUDA, m) { m.impl("row_sums", &row_sums); }

// Importing the module registers the op.
PyMODINIT_FUNC PyInit_row_sums_cuda() {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "row_sums_cuda"};
  return PyModule_Create(&definition);
}
