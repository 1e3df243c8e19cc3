// One call of hipblasLtMatmul, whose D is C. Its numbers and matrices come on standard input.
// With an argument, the pointer to C is null.
#include <hipblaslt/hipblaslt.h>

#include <iostream>

#include "scenarios.h"

struct Matrix {
  hipblasLtMatrixLayout_t layout;
  char* data;
  size_t bytes;
};

Matrix read_matrix() {
  Matrix matrix;
  int32_t type, batches;
  int64_t rows, columns, column_step, batch_step;
  std::cin >> type >> rows >> columns >> column_step >> batches >> batch_step >> matrix.bytes;
  matrix.data = on_device<char>(matrix.bytes);
  std::cin.ignore().read(matrix.data, matrix.bytes);
  if (hipblasLtMatrixLayoutCreate(&matrix.layout, hipDataType(type), rows, columns, column_step)) {
    std::exit(2);
  }
  EXPECT(!hipblasLtMatrixLayoutSetAttribute(matrix.layout, HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                                            &batches, 4));
  EXPECT(!hipblasLtMatrixLayoutSetAttribute(
      matrix.layout, HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &batch_step, 8));
  return matrix;
}

int main(int count, char** words) {
  const std::string mistake = count > 1 ? words[1] : "";
  hipblasLtHandle_t library;
  hipblasLtMatmulDesc_t operation;
  EXPECT(!hipblasLtCreate(&library));
  EXPECT(!hipblasLtMatmulDescCreate(&operation, HIPBLAS_COMPUTE_32F, HIP_R_32F));
  for (const auto operand : {HIPBLASLT_MATMUL_DESC_TRANSA, HIPBLASLT_MATMUL_DESC_TRANSB}) {
    bool is_transposed;
    std::cin >> is_transposed;
    const int32_t value = is_transposed ? HIPBLAS_OP_T : HIPBLAS_OP_N;
    EXPECT(!hipblasLtMatmulDescSetAttribute(operation, operand, &value, 4));
  }
  float alpha, beta;
  std::cin >> alpha >> beta;
  const Matrix a = read_matrix(), b = read_matrix(), c = read_matrix();
  if (hipblasLtMatmul(library, operation, &alpha, a.data, a.layout, b.data, b.layout, &beta,
                      mistake == "null" ? nullptr : c.data, c.layout, c.data, c.layout, nullptr,
                      nullptr, 0, nullptr)) {
    return 2;
  }
  if (mistake == "early_fill") {
    hipStream_t side;
    OK(hipStreamCreateWithFlags(&side, hipStreamNonBlocking));
    // First the last byte of A, which is padding, then one that the product reads.
    OK(hipMemsetAsync(a.data + a.bytes - 1, 0, 1, side));
    OK(hipMemsetAsync(b.data, 0, 1, side));
  }
  OK(hipDeviceSynchronize());
  std::cout.write(c.data, c.bytes);
}
