// A matrix product as hipBLASLt's descriptors state it, and its arithmetic on the CPU.
#pragma once

#include <hipblaslt/hipblaslt.h>

#include <cstdint>
#include <string>

namespace emulator::blas {

// Column-major. Steps are in elements.
struct Layout {
  hipDataType type;
  uint64_t rows;
  uint64_t columns;
  int64_t column_step;
  int32_t batches = 1;
  int64_t batch_step = 0;
};

struct Operation {
  int32_t a_transposition = HIPBLAS_OP_N;
  int32_t b_transposition = HIPBLAS_OP_N;
};

// A matrix as the product uses it, which may be the transpose of the one that is stored.
struct Operand {
  Layout layout;
  const void* data = nullptr;
  bool is_transposed = false;

  uint64_t rows() const { return is_transposed ? layout.columns : layout.rows; }
  uint64_t columns() const { return is_transposed ? layout.rows : layout.columns; }
};

// d = alpha·a·b + beta·c
struct Product {
  Operand a, b, c, d;
  float alpha = 1;
  float beta = 0;
};

// Zero for a type that is not emulated.
size_t element_bytes(hipDataType type);
// Sums in float32, in the order of the terms. The product must have been checked.
void compute(const Product& product);

// Records that the emulator lacks `what`.
hipblasStatus_t refuse(const std::string& what);

}  // namespace emulator::blas
