// A batch of matrix products, as the stand-ins for hipBLAS and hipBLASLt both state it. This folder
// is a part of the engine, so it includes none of ROCm's headers.
#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <string>

#include "engine/work.h"

namespace emulator::blas {

// The code of a fault in a library's arguments.
constexpr char kRefusedCall[] = "refused-call";

// Numbered as hipDataType is.
enum class Type { f32 = 0, f64 = 1, f16 = 2, i8 = 3, c32 = 4, c64 = 5, i32 = 10, bf16 = 14 };

// It holds a value of any of those exactly.
using Scalar = std::complex<double>;

// Column-major. Steps are in elements, and may be negative.
struct Layout {
  Type type;
  uint64_t rows;
  uint64_t columns;
  int64_t column_step;
  int64_t batches = 1;
  int64_t batch_step = 0;
};

// A matrix as the product uses it, which may be the transpose of the one that is stored.
struct Operand {
  const char* name;
  Layout layout;
  const void* data = nullptr;
  bool is_transposed = false;
  bool is_conjugated = false;
  // Whether `data` is an array with a pointer for each batch.
  bool is_list = false;
  // The elements from each pointer to its matrix.
  int64_t offset = 0;

  uint64_t rows() const { return is_transposed ? layout.columns : layout.rows; }
  uint64_t columns() const { return is_transposed ? layout.rows : layout.columns; }
  // The bytes from an element to that in the next row, and in the next column.
  int64_t row_stride() const;
  int64_t column_stride() const;
  char* start_of(int64_t batch) const;
};

// d = alpha·a·b + beta·c
struct Product {
  Operand a, b, c, d;
  Scalar alpha = 1;
  Scalar beta = 0;

  // As in every BLAS, a matrix whose factor is zero is not read, so it may hold NaNs.
  bool reads_factors() const { return alpha != 0.0 && a.columns() > 0; }
  bool reads_c() const { return beta != 0.0; }
};

// The call of a library that asks for a product.
struct Call {
  std::string name;
  StreamHandle stream;
  Region workspace;
  // Whether the library is taken to write all of that.
  Extent workspace_use;
  CallSite site = CallSite::of_caller();
};

size_t element_bytes(Type type);
Scalar read_element(Type type, const void* address);

// Types of 16 bits are summed in float32, and others in the type of `d`, in the order of the terms.
void compute(const Product& product, int64_t batch);

// Checks the bounds, then computes the product as work on the call's stream. False after a fault.
bool submit(const Product& product, const Call& call);

// Reads an alpha or a beta in the order of the call's stream. Empty after a fault. If the library
// copies it to the host, the host waits, and it may lie in the host's memory too.
std::optional<Scalar> read_on_stream(const char* name, Type type, const void* address,
                                     const Call& call, bool is_copied_to_host);

// Records a fault at the line that called the library.
void record_at_caller(const char* code, const std::string& message, bool is_warning = false);

}  // namespace emulator::blas
