#include <algorithm>
#include <cstring>
#include <vector>

#include "blas/product.h"
#include "isa/common/floats.h"

namespace emulator::blas {
namespace {

struct Format {
  hipDataType type;
  size_t bytes;
  float (*widen)(uint32_t);
  uint32_t (*narrow)(float);
};

constexpr Format kFormats[] = {
    {HIP_R_32F, 4, float_of, bits_of},
    {HIP_R_16F, 2, [](u32 a) { return from_half(a); }, [](float a) -> u32 { return to_half(a); }},
    {HIP_R_16BF, 2, [](u32 a) { return from_bfloat(a); },
     [](float a) -> u32 { return to_bfloat(a); }},
};

const Format* format_of(hipDataType type) {
  return std::ranges::find(kFormats, type, &Format::type);
}

// Calls `visit` with the address of each element, and its index in a dense column-major copy.
template <typename Visit>
void each_element(const Operand& matrix, int64_t batch, Visit visit) {
  const Layout& layout = matrix.layout;
  const size_t bytes = element_bytes(layout.type);
  char* first =
      static_cast<char*>(const_cast<void*>(matrix.data)) + batch * layout.batch_step * bytes;
  for (uint64_t column = 0; column < layout.columns; ++column) {
    for (uint64_t row = 0; row < layout.rows; ++row) {
      visit(first + (column * layout.column_step + row) * bytes,
            matrix.is_transposed ? row * layout.columns + column : column * layout.rows + row);
    }
  }
}

std::vector<float> load(const Operand& matrix, int64_t batch) {
  const Format& format = *format_of(matrix.layout.type);
  std::vector<float> values(matrix.rows() * matrix.columns());
  each_element(matrix, batch, [&](const char* address, size_t index) {
    uint32_t bits = 0;
    format.bytes == 2 ? std::memcpy(&bits, address, 2) : std::memcpy(&bits, address, 4);
    values[index] = format.widen(bits);
  });
  return values;
}

void store(const std::vector<float>& values, const Operand& matrix, int64_t batch) {
  const Format& format = *format_of(matrix.layout.type);
  each_element(matrix, batch, [&](char* address, size_t index) {
    const uint32_t bits = format.narrow(values[index]);
    format.bytes == 2 ? std::memcpy(address, &bits, 2) : std::memcpy(address, &bits, 4);
  });
}

// a [m, k] times b [k, n]. A few columns of `a` at a time stay in the cache for all of `b`.
std::vector<float> multiply(const std::vector<float>& a, const std::vector<float>& b, size_t m,
                            size_t n, size_t k) {
  constexpr size_t kTermsAtOnce = 32;
  std::vector<float> sums(m * n);
  for (size_t first = 0; first < k; first += kTermsAtOnce) {
    for (size_t column = 0; column < n; ++column) {
      for (size_t term = first; term < std::min(k, first + kTermsAtOnce); ++term) {
        const float factor = b[column * k + term];
        for (size_t row = 0; row < m; ++row) sums[column * m + row] += a[term * m + row] * factor;
      }
    }
  }
  return sums;
}

}  // namespace

size_t element_bytes(hipDataType type) {
  return format_of(type) == std::end(kFormats) ? 0 : format_of(type)->bytes;
}

void compute(const Product& product) {
  const size_t m = product.d.rows(), n = product.d.columns(), k = product.a.columns();
  for (int64_t batch = 0; batch < product.d.layout.batches; ++batch) {
    // As in every BLAS, a matrix whose factor is zero is not read, so it may hold NaNs.
    std::vector<float> sums =
        product.alpha == 0 ? std::vector<float>(m * n)
                           : multiply(load(product.a, batch), load(product.b, batch), m, n, k);
    for (float& sum : sums) sum *= product.alpha;
    if (product.beta != 0) {
      const std::vector<float> added = load(product.c, batch);
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += product.beta * added[i];
    }
    store(sums, product.d, batch);
  }
}

}  // namespace emulator::blas
