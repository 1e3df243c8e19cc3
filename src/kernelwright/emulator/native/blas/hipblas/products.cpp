#include "blas/hipblas/products.h"

namespace emulator::blas::hipblas {
namespace {

void check_operation(int operation) {
  require(operation == HIPBLAS_OP_N || operation == HIPBLAS_OP_T || operation == HIPBLAS_OP_C,
          "the unknown operation " + std::to_string(operation), HIPBLAS_STATUS_INVALID_ENUM);
}

void check_sizes(const Arguments& given) {
  for (const auto& [name, size] :
       {std::pair{"m", given.m}, {"n", given.n}, {"k", given.k}, {"batchCount", given.batches}}) {
    require(size >= 0, name + (" = " + std::to_string(size)));
  }
}

void check_leading_dimension(const Operand& matrix) {
  const Layout& layout = matrix.layout;
  require(layout.column_step >= int64_t(layout.rows),
          "a leading dimension of " + std::to_string(layout.column_step) + " for " + matrix.name +
              ", which has " + std::to_string(layout.rows) + " rows");
}

// `rows` and `columns` are those that it has after the operation.
Operand operand(const char* name, const Arguments& given, const Matrix& matrix, Type type,
                int operation, uint64_t rows, uint64_t columns) {
  const bool is_transposed = operation != HIPBLAS_OP_N;
  if (is_transposed) std::swap(rows, columns);
  return {.name = name,
          .layout = {type, rows, columns, matrix.step, given.batches, matrix.batch_step},
          .data = matrix.data,
          .is_transposed = is_transposed,
          .is_conjugated = operation == HIPBLAS_OP_C,
          .is_list = given.has_lists};
}

// A vector is the transpose of one row, whose leading dimension is the increment.
Operand vector(const char* name, const Arguments& given, const Matrix& matrix, Type type,
               uint64_t length) {
  require(matrix.step != 0, std::string("an increment of 0 for ") + name);
  Operand column = operand(name, given, matrix, type, HIPBLAS_OP_T, length, 1);
  // With a negative increment, the caller points at the last element.
  if (matrix.step < 0) column.offset = (1 - length) * matrix.step;
  return column;
}

Call call_of(const Arguments& given, const Handle& handle) {
  return {given.name, handle.stream, handle.workspace, Extent::some};
}

Scalar read_scalar(const char* name, const void* address, Type type, const Handle& handle,
                   const Call& call, bool is_copied_to_host) {
  require(address, std::string("a null ") + name);
  if (!handle.has_scalars_on_device) return read_element(type, address);
  const std::optional<Scalar> value = read_on_stream(name, type, address, call, is_copied_to_host);
  if (!value) throw Failure{HIPBLAS_STATUS_EXECUTION_FAILED};
  return *value;
}

void check_alignment(const Operand& matrix) {
  const size_t bytes = matrix.is_list ? sizeof(void*) : element_bytes(matrix.layout.type);
  require(reinterpret_cast<uint64_t>(matrix.data) % bytes == 0,
          "an address for " + std::string(matrix.name) + " that is no multiple of " +
              std::to_string(bytes));
}

void finish(const Product& product, const Call& call) {
  if (!product.reads_factors() && product.beta == 1.0) return;
  for (const Operand& matrix : {product.a, product.b}) {
    require(matrix.data || !product.reads_factors(), std::string("a null ") + matrix.name);
  }
  require(product.d.data, std::string("a null ") + product.d.name);
  if (!submit(product, call)) throw Failure{HIPBLAS_STATUS_EXECUTION_FAILED};
  record_note("hipBLAS's products were computed on the CPU, not by rocBLAS's kernels");
}

void multiply_matrices(const Arguments& given, const Precision& types, bool is_ex) {
  check_operation(given.a_operation);
  check_operation(given.b_operation);
  const Handle& handle = live_handle(given.name, given.handle);
  check_sizes(given);
  const Operand c = operand("C", given, given.c, types.result, HIPBLAS_OP_N, given.m, given.n);
  Product product{operand("A", given, given.a, types.factors, given.a_operation, given.m, given.k),
                  operand("B", given, given.b, types.factors, given.b_operation, given.k, given.n),
                  c, c};
  for (const Operand& matrix : {product.a, product.b, c}) check_leading_dimension(matrix);
  if (given.m == 0 || given.n == 0 || given.batches == 0) return;
  // rocBLAS's gemm kernels take alpha and beta by value, so it waits for those on the device.
  const Call call = call_of(given, handle);
  product.alpha =
      given.k ? read_scalar("alpha", given.alpha, types.scalars, handle, call, true) : 0;
  product.beta = read_scalar("beta", given.beta, types.scalars, handle, call, true);
  if (is_ex) {
    require(c.data, "a null C");
    for (const Operand& matrix : {product.a, product.b, c}) check_alignment(matrix);
  }
  finish(product, call);
}

void multiply_vector(const Arguments& given, Type type) {
  check_operation(given.a_operation);
  const Handle& handle = live_handle(given.name, given.handle);
  check_sizes(given);
  const bool is_transposed = given.a_operation != HIPBLAS_OP_N;
  const int64_t rows = is_transposed ? given.n : given.m, terms = is_transposed ? given.m : given.n;
  const Operand y = vector("y", given, given.c, type, rows);
  Product product{operand("A", given, given.a, type, given.a_operation, rows, terms),
                  vector("x", given, given.b, type, terms), y, y};
  check_leading_dimension(product.a);
  require(given.a.step > 0, "a leading dimension of 0 for A");
  if (given.m == 0 || given.n == 0 || given.batches == 0) return;
  const Call call = call_of(given, handle);
  product.alpha = read_scalar("alpha", given.alpha, type, handle, call, false);
  product.beta = read_scalar("beta", given.beta, type, handle, call, false);
  finish(product, call);
}

}  // namespace

hipblasStatus_t gemm(const Arguments& given, Type type) {
  return run(given.name, [&] { multiply_matrices(given, {type, type, type}, false); });
}

hipblasStatus_t gemm_ex(const Arguments& given, const ExArguments& further) {
  return run(given.name, [&] { multiply_matrices(given, precision_of(further), true); });
}

hipblasStatus_t gemv(const Arguments& given, Type type) {
  return run(given.name, [&] { multiply_vector(given, type); });
}

}  // namespace emulator::blas::hipblas
