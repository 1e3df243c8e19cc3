// hipBLASLt's descriptors, made from our own types and freed when they go out of scope.
#pragma once

#include <hipblaslt/hipblaslt.h>

#include <memory>
#include <type_traits>

#include "grouped_gemm/products.h"

namespace megablocks::gpu {

inline void check_blas(hipblasStatus_t status, const char* action) {
  if (status != HIPBLAS_STATUS_SUCCESS) {
    throw std::runtime_error(std::string("gmm: ") + action + " failed in hipBLASLt with status " +
                             std::to_string(static_cast<int>(status)));
  }
}

template <typename Descriptor>
using Owned = std::unique_ptr<std::remove_pointer_t<Descriptor>, hipblasStatus_t (*)(Descriptor)>;

struct Matrices {
  Owned<hipblasLtMatrixLayout_t> left;
  Owned<hipblasLtMatrixLayout_t> right;
  Owned<hipblasLtMatrixLayout_t> out;
};

inline hipDataType data_type(FloatType type) {
  if (type == FloatType::float16) return HIP_R_16F;
  return type == FloatType::bfloat16 ? HIP_R_16BF : HIP_R_32F;
}

inline hipblasOperation_t transposition(bool transpose) {
  return transpose ? HIPBLAS_OP_T : HIPBLAS_OP_N;
}

inline Owned<hipblasLtMatmulDesc_t> describe_operation(const Layout& layout) {
  hipblasLtMatmulDesc_t operation;
  check_blas(hipblasLtMatmulDescCreate(&operation, HIPBLAS_COMPUTE_32F, HIP_R_32F),
             "describing a product");
  Owned<hipblasLtMatmulDesc_t> owned(operation, hipblasLtMatmulDescDestroy);
  const auto set = [&](hipblasLtMatmulDescAttributes_t operand, bool transpose) {
    const int32_t value = transposition(transpose);
    check_blas(hipblasLtMatmulDescSetAttribute(operation, operand, &value, sizeof(value)),
               "describing a transposition");
  };
  set(HIPBLASLT_MATMUL_DESC_TRANSA, layout.transpose_left);
  set(HIPBLASLT_MATMUL_DESC_TRANSB, layout.transpose_right);
  return owned;
}

// `rows` and `columns` are those of the operand; the library wants them as they are stored.
inline Owned<hipblasLtMatrixLayout_t> describe_matrix(FloatType type, int rows, int columns,
                                                      int stride, bool transpose) {
  hipblasLtMatrixLayout_t matrix;
  check_blas(hipblasLtMatrixLayoutCreate(&matrix, data_type(type), transpose ? columns : rows,
                                         transpose ? rows : columns, stride),
             "describing a matrix");
  return {matrix, hipblasLtMatrixLayoutDestroy};
}

inline Matrices describe_matrices(const Layout& layout, const Product& product) {
  return {
      describe_matrix(layout.type, product.m, product.k, layout.left_stride, layout.transpose_left),
      describe_matrix(layout.type, product.k, product.n, layout.right_stride,
                      layout.transpose_right),
      describe_matrix(layout.type, product.m, product.n, product.m, /*transpose=*/false),
  };
}

// Makes it the first of `count` matrices, each `step` elements after the one before.
inline void describe_batch(hipblasLtMatrixLayout_t matrix, int32_t count, int64_t step) {
  const auto set = [&](hipblasLtMatrixLayoutAttribute_t attribute, auto value) {
    check_blas(hipblasLtMatrixLayoutSetAttribute(matrix, attribute, &value, sizeof(value)),
               "describing a batch");
  };
  set(HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT, count);
  set(HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, step);
}

inline Owned<hipblasLtMatmulPreference_t> describe_workspace(uint64_t bytes) {
  hipblasLtMatmulPreference_t preference;
  check_blas(hipblasLtMatmulPreferenceCreate(&preference), "creating a preference");
  Owned<hipblasLtMatmulPreference_t> owned(preference, hipblasLtMatmulPreferenceDestroy);
  check_blas(hipblasLtMatmulPreferenceSetAttribute(
                 preference, HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &bytes, sizeof(bytes)),
             "describing the workspace");
  return owned;
}

}  // namespace megablocks::gpu
