// hipBLAS's products. Their arguments are checked as rocBLAS checks them, and in its order.
#pragma once

#include "blas/hipblas/precisions.h"

namespace emulator::blas::hipblas {

struct Matrix {
  const void* data;
  // The leading dimension, or a vector's increment.
  int64_t step;
  int64_t batch_step = 0;
};

// For gemv, `b` is x and `c` is y, and `b_operation` and `k` are unused.
struct Arguments {
  const char* name;
  void* handle;
  int a_operation, b_operation;
  int64_t m, n, k;
  const void *alpha, *beta;
  Matrix a, b, c;
  int64_t batches = 1;
  bool has_lists = false;
};

hipblasStatus_t gemm(const Arguments& given, Type type);
hipblasStatus_t gemm_ex(const Arguments& given, const ExArguments& further);
hipblasStatus_t gemv(const Arguments& given, Type type);

}  // namespace emulator::blas::hipblas
