#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "blas/products/product.h"
#include "isa/common/floats.h"

namespace emulator::blas {
namespace {

template <typename Stored>
Stored load(const void* address) {
  Stored value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <typename Stored>
void store(void* address, Stored value) {
  std::memcpy(address, &value, sizeof value);
}

void write_element(Type type, void* address, Scalar value) {
  switch (type) {
    case Type::f16:
      return store<uint16_t>(address, to_half(float(value.real())));
    case Type::bf16:
      return store<uint16_t>(address, to_bfloat(float(value.real())));
    case Type::f32:
      return store<float>(address, value.real());
    case Type::f64:
      return store(address, value.real());
    case Type::c32:
      return store(address, std::complex<float>(value));
    case Type::c64:
      return store(address, value);
    case Type::i8:
      return store<uint8_t>(address, int64_t(value.real()));
    case Type::i32:
      return store<uint32_t>(address, int64_t(value.real()));
  }
}

// Integers are summed without a sign, so that they wrap.
template <typename Sum>
Sum as_sum(Scalar value) {
  if constexpr (std::is_integral_v<Sum>) {
    return Sum(int64_t(value.real()));
  } else if constexpr (std::is_floating_point_v<Sum>) {
    return Sum(value.real());
  } else {
    return Sum(value);
  }
}

// The result is made in tiles, whose sums stay in the processor's registers for all terms.
template <typename Sum>
constexpr size_t kTileRows = 64 / sizeof(Sum);
constexpr size_t kTileColumns = 4;
template <typename Sum>
using Tile = std::array<std::array<Sum, kTileRows<Sum>>, kTileColumns>;

// The rows of a matrix in groups of `width`, each in the order in which a tile reads it.
template <typename Sum>
std::vector<Sum> pack(const Operand& matrix, int64_t batch, size_t width) {
  const size_t rows = matrix.rows(), terms = matrix.columns();
  const int64_t row_stride = matrix.row_stride(), term_stride = matrix.column_stride();
  const char* start = matrix.start_of(batch);
  std::vector<Sum> packed((rows + width - 1) / width * width * terms);
  for (size_t first = 0; first < rows; first += width) {
    for (size_t term = 0; term < terms; ++term) {
      for (size_t row = first; row < std::min(rows, first + width); ++row) {
        const char* address = start + int64_t(row) * row_stride + int64_t(term) * term_stride;
        const Scalar value = read_element(matrix.layout.type, address);
        packed[first * terms + term * width + row - first] =
            as_sum<Sum>(matrix.is_conjugated ? std::conj(value) : value);
      }
    }
  }
  return packed;
}

template <typename Sum>
[[gnu::noinline]] Tile<Sum> multiply(const Sum* a, const Sum* b, size_t terms) {
  Tile<Sum> sums = {};
  for (size_t term = 0; term < terms; ++term, a += kTileRows<Sum>, b += kTileColumns) {
    for (size_t column = 0; column < kTileColumns; ++column) {
      // If GCC unrolls all of this loop first, it vectorises the wrong one, at a quarter of the
      // speed.
#pragma GCC unroll 2
      for (size_t row = 0; row < kTileRows<Sum>; ++row) sums[column][row] += a[row] * b[column];
    }
  }
  return sums;
}

template <typename Sum>
void compute_in(const Product& product, int64_t batch) {
  const auto& [a, b, c, d, alpha, beta] = product;
  const size_t terms = product.reads_factors() ? a.columns() : 0;
  Operand b_columns = b;
  b_columns.is_transposed = !b.is_transposed;
  const std::vector<Sum> left = terms ? pack<Sum>(a, batch, kTileRows<Sum>) : std::vector<Sum>();
  const std::vector<Sum> right = terms ? pack<Sum>(b_columns, batch, kTileColumns) : left;
  const auto element = [batch](const Operand& matrix, int64_t row, int64_t column) {
    return matrix.start_of(batch) + row * matrix.row_stride() + column * matrix.column_stride();
  };
  for (size_t top = 0; top < d.rows(); top += kTileRows<Sum>) {
    for (size_t first = 0; first < d.columns(); first += kTileColumns) {
      const Tile<Sum> sums =
          multiply(left.data() + top * terms, right.data() + first * terms, terms);
      for (size_t column = first; column < std::min(d.columns(), first + kTileColumns); ++column) {
        for (size_t row = top; row < std::min(d.rows(), top + kTileRows<Sum>); ++row) {
          Sum sum = terms ? as_sum<Sum>(alpha) * sums[column - first][row - top] : Sum();
          if (product.reads_c()) {
            const Scalar added = read_element(c.layout.type, element(c, row, column));
            sum += as_sum<Sum>(beta) * as_sum<Sum>(added);
          }
          write_element(d.layout.type, element(d, row, column), Scalar(sum));
        }
      }
    }
  }
}

}  // namespace

size_t element_bytes(Type type) {
  switch (type) {
    case Type::i8:
      return 1;
    case Type::f16:
    case Type::bf16:
      return 2;
    case Type::f32:
    case Type::i32:
      return 4;
    case Type::f64:
    case Type::c32:
      return 8;
    case Type::c64:
      return 16;
  }
  return 0;
}

Scalar read_element(Type type, const void* address) {
  switch (type) {
    case Type::f16:
      return from_half(load<uint16_t>(address));
    case Type::bf16:
      return from_bfloat(load<uint16_t>(address));
    case Type::f32:
      return load<float>(address);
    case Type::f64:
      return load<double>(address);
    case Type::c32:
      return load<std::complex<float>>(address);
    case Type::c64:
      return load<Scalar>(address);
    case Type::i8:
      return load<int8_t>(address);
    case Type::i32:
      return load<int32_t>(address);
  }
  return 0;
}

int64_t Operand::row_stride() const {
  return (is_transposed ? layout.column_step : 1) * element_bytes(layout.type);
}

int64_t Operand::column_stride() const {
  return (is_transposed ? 1 : layout.column_step) * element_bytes(layout.type);
}

char* Operand::start_of(int64_t batch) const {
  const uint64_t pointer = is_list ? load<uint64_t>(static_cast<const uint64_t*>(data) + batch)
                                   : reinterpret_cast<uint64_t>(data);
  const uint64_t elements = uint64_t(batch) * layout.batch_step + offset;
  return reinterpret_cast<char*>(pointer + elements * element_bytes(layout.type));
}

void compute(const Product& product, int64_t batch) {
  switch (product.d.layout.type) {
    case Type::f64:
      return compute_in<double>(product, batch);
    case Type::c32:
      return compute_in<std::complex<float>>(product, batch);
    case Type::c64:
      return compute_in<std::complex<double>>(product, batch);
    case Type::i32:
      return compute_in<uint32_t>(product, batch);
    default:
      return compute_in<float>(product, batch);
  }
}

}  // namespace emulator::blas
