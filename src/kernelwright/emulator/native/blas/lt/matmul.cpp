// hipblasLtMatmul. It checks more than the library does, which runs on whatever it is given.
#include <optional>
#include <utility>

#include "blas/lt/descriptors.h"

namespace emulator::blas::lt {
namespace {

hipblasStatus_t reject(const std::string& reason) {
  record_at_caller(kRefusedCall, "hipblasLtMatmul was given " + reason);
  return HIPBLAS_STATUS_INVALID_VALUE;
}

std::string shape_of(const Operand& matrix) {
  return std::to_string(matrix.rows()) + " x " + std::to_string(matrix.columns());
}

std::optional<Product> describe(const void* operation_handle, const void* a_handle,
                                const void* b_handle, const void* c_handle, const void* d_handle) {
  const Operation* operation = find<Operation>(operation_handle);
  const Layout *a = find<Layout>(a_handle), *b = find<Layout>(b_handle);
  const Layout *c = find<Layout>(c_handle), *d = find<Layout>(d_handle);
  if (!operation || !a || !b || !c || !d) return std::nullopt;
  return Product{{"A", *a, nullptr, operation->a_transposition != HIPBLAS_OP_N},
                 {"B", *b, nullptr, operation->b_transposition != HIPBLAS_OP_N},
                 {"C", *c},
                 {"D", *d}};
}

hipblasStatus_t check_layout(const std::string& name, const Layout& layout, int64_t batches) {
  if (layout.batches != batches) return reject("different numbers of batches");
  if (batches < 1) return reject(std::to_string(batches) + " batches, and needs at least 1");
  if (layout.batch_step < 0) return reject("a negative batch stride for " + name);
  // With no step, C is one column that is added to all.
  if (layout.column_step == 0 && name == "C") return HIPBLAS_STATUS_SUCCESS;
  if (layout.columns > 1 && std::cmp_less(layout.column_step, layout.rows)) {
    return reject("a leading dimension of " + std::to_string(layout.column_step) + " for " + name +
                  ", which has " + std::to_string(layout.rows) + " rows");
  }
  return HIPBLAS_STATUS_SUCCESS;
}

hipblasStatus_t check_shapes(const std::optional<Product>& product) {
  if (!product) return reject("a descriptor that is null or was destroyed");
  const auto& [a, b, c, d, alpha, beta] = *product;
  const bool is_usual = d.layout.type == a.layout.type || d.layout.type == Type::f32;
  if (a.layout.type != b.layout.type || c.layout.type != d.layout.type || !is_usual) {
    return refuse("product of mixed types");
  }
  if (a.columns() != b.rows() || a.rows() != d.rows() || b.columns() != d.columns() ||
      shape_of(c) != shape_of(d)) {
    return reject("shapes that do not fit: A is " + shape_of(a) + ", B " + shape_of(b) + ", C " +
                  shape_of(c) + " and D " + shape_of(d));
  }
  for (const Operand& matrix : {a, b, c, d}) {
    if (const auto status = check_layout(matrix.name, matrix.layout, d.layout.batches))
      return status;
  }
  return HIPBLAS_STATUS_SUCCESS;
}

// On CUDA, torch's handle of cuBLAS serves cuBLASLt too. On ROCm each library has its own.
hipblasStatus_t check_handle(hipblasLtHandle_t library) {
  if (find<Library>(library)) return HIPBLAS_STATUS_SUCCESS;
  if (library) reject("a handle that was destroyed, or is hipBLAS's and not hipBLASLt's");
  return HIPBLAS_STATUS_NOT_INITIALIZED;
}

}  // namespace
}  // namespace emulator::blas::lt

using namespace emulator;
using namespace emulator::blas;
using namespace emulator::blas::lt;

extern "C" {

// There is one algorithm, which needs no workspace.
hipblasStatus_t hipblasLtMatmulAlgoGetHeuristic(
    hipblasLtHandle_t library, hipblasLtMatmulDesc_t operation, hipblasLtMatrixLayout_t a,
    hipblasLtMatrixLayout_t b, hipblasLtMatrixLayout_t c, hipblasLtMatrixLayout_t d,
    hipblasLtMatmulPreference_t preference, int wanted, hipblasLtMatmulHeuristicResult_t results[],
    int* found) {
  if (const auto status = check_handle(library)) return status;
  if (!find<Preference>(preference) || wanted < 1 || !results || !found) {
    return HIPBLAS_STATUS_INVALID_VALUE;
  }
  if (const auto status = check_shapes(describe(operation, a, b, c, d))) return status;
  results[0] = {};
  *found = 1;
  return HIPBLAS_STATUS_SUCCESS;
}

hipblasStatus_t hipblasLtMatmul(hipblasLtHandle_t library, hipblasLtMatmulDesc_t operation,
                                const void* alpha, const void* a, hipblasLtMatrixLayout_t a_layout,
                                const void* b, hipblasLtMatrixLayout_t b_layout, const void* beta,
                                const void* c, hipblasLtMatrixLayout_t c_layout, void* d,
                                hipblasLtMatrixLayout_t d_layout, const hipblasLtMatmulAlgo_t*,
                                void* workspace, size_t workspace_bytes, hipStream_t stream) {
  if (const auto status = check_handle(library)) return status;
  if (!alpha || !beta) return reject("a null alpha or beta");
  std::optional<Product> product = describe(operation, a_layout, b_layout, c_layout, d_layout);
  if (const auto status = check_shapes(product)) return status;
  if (!c && product->d.rows() > 0 && product->d.columns() > 0) {
    return reject("a null C, which it refuses even if beta is 0");
  }
  product->alpha = *static_cast<const float*>(alpha);
  product->beta = *static_cast<const float*>(beta);
  product->a.data = a;
  product->b.data = b;
  product->c.data = c;
  product->d.data = d;
  if (!submit(*product, {"hipblasLtMatmul", stream, {workspace, workspace_bytes}, Extent::all})) {
    return HIPBLAS_STATUS_INVALID_VALUE;
  }
  record_note("hipBLASLt's products were computed on the CPU, not by its kernels");
  return HIPBLAS_STATUS_SUCCESS;
}

}  // extern "C"
