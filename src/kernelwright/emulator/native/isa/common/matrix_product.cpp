// Each sum has a fixed order, so every host gets the same bits.
#include "isa/common/matrix_product.h"

#include <algorithm>

#include "isa/common/mode.h"

namespace emulator {
namespace {

constexpr int kNextRow = Matrix::kMaxColumns;

// The sum of `count` products, by halves. `a` and `b` each point into a column of Elements.
template <int count, typename T>
[[gnu::always_inline]] inline T sum_of_products(const T* a, const T* b) {
  constexpr int kHalf = count / 2, kOffset = kHalf * kNextRow;
  if constexpr (count == 1) {
    return *a * *b;
  } else {
    return sum_of_products<kHalf>(a, b) + sum_of_products<kHalf>(a + kOffset, b + kOffset);
  }
}

template <int group, typename T>
[[gnu::always_inline]] inline T add_group(const T* a, const T* b, T sum) {
  if constexpr (group == 1) {
    return std::fma(*a, *b, sum);
  } else {
    return sum + sum_of_products<group>(a, b);
  }
}

// Four rows of D go together, so that they share each load of B.
template <int group, int width, typename T>
void add_to_strips(const T* a, const T* b, int depth, T* sums) {
  for (; depth > 0; depth -= group, a += group * kNextRow, b += group * kNextRow) {
    across_strip<width>([&](int column) __attribute__((always_inline)) {
      T results[4];
      for (int row = 0; row < 4; ++row) {
        results[row] = add_group<group>(a + row, b + column, sums[row * kNextRow + column]);
      }
      for (int row = 0; row < 4; ++row) sums[row * kNextRow + column] = results[row];
    });
  }
}

// Adds the products of `depth` rows of the factors, which start at `a` and `b`.
template <int group, typename T>
void add_products(const MatrixProduct& product, const T* a, const T* b, int depth,
                  Elements<T>& sums) {
  const int size = product.size(), rows = product.d.rows;
  for (int tile = 0; tile < rows; tile += size) {
    for (int row = tile; row < tile + size; row += 4) {
      if (size == 4) add_to_strips<group, 4>(a + row, b + tile, depth, sums[row]);
      for (int column = 0; column + 16 <= size; column += 16) {
        add_to_strips<group, 16>(a + row, b + tile + column, depth, sums[row] + column);
      }
    }
  }
}

template <typename T>
struct ProductValues {
  ProductValues(Wave& wave, const MatrixProduct& product) {
    read_matrix(wave, product.a, a);
    read_matrix(wave, product.b, b);
    read_matrix(wave, product.c, sums);
  }

  template <int group>
  void add(const MatrixProduct& product) {
    add_products<group>(product, a[0], b[0], product.a.rows, sums);
  }

  Elements<T> a, b, sums;
};

void flush_denormals(const Matrix& matrix, Elements<float>& values, bool keeps_sign) {
  const float smallest =
      matrix.type.kind == ElementType::f16 ? kSmallestNormalHalf : Limits<float>::min();
  const u32 kept = u32{keeps_sign} << 31;
  each_element(matrix, [&](Matrix::Strip strip, int at) {
    float& value = values.all[strip.element + at];
    value = choose(std::abs(value) < smallest, float_of(bits_of(value) & kept), value);
  });
}

// Two scales together may be far outside the range of a float.
void add_scaled(Wave& wave, const MatrixProduct& product, ProductValues<float>& values) {
  constexpr int kSpan = MatrixProduct::kScaleSpan;
  const int size = product.size();
  Elements<float> a_scales, b_scales, part;
  read_matrix(wave, product.a_scales, a_scales);
  read_matrix(wave, product.b_scales, b_scales);
  for (int span = 0; span < product.a_scales.rows; ++span) {
    for (int row = 0; row < size; ++row) std::fill_n(part[row], size, 0.0f);
    add_products<8>(product, values.a[span * kSpan], values.b[span * kSpan], kSpan, part);
    for (int row = 0; row < size; ++row) {
      const double a_scale = a_scales[span][row];
      for (int column = 0; column < size; ++column) {
        values.sums[row][column] += a_scale * b_scales[span][column] * part[row][column];
      }
    }
  }
}

// An infinity among the operands is no overflow, and so it stays.
void saturate_floats(Wave& wave, const MatrixProduct& product, ProductValues<float>& values) {
  u32 infinities = 0;
  each_element(product.d, [&](Matrix::Strip strip, int at) {
    infinities += std::isinf(values.sums.all[strip.element + at]);
  });
  if (!infinities) return;
  Elements<float> c;
  read_matrix(wave, product.c, c);
  for (int row = 0; row < product.d.rows; ++row) {
    for (int column = 0; column < product.size(); ++column) {
      float& sum = values.sums[row][column];
      bool has_overflowed = std::isinf(sum) && std::isfinite(c[row][column]);
      for (int k = 0; has_overflowed && k < product.a.rows; ++k) {
        has_overflowed = std::isfinite(values.a[k][row]) &&
                         std::isfinite(values.b[k][product.column_of_b(row, column)]);
      }
      if (has_overflowed) sum = std::copysign(Limits<float>::max(), sum);
    }
  }
}

void multiply_floats(Wave& wave, const MatrixProduct& product) {
  ProductValues<float> values(wave, product);
  const bool obeys_mode = product.a.type.kind == ElementType::f32;
  if (obeys_mode ? !(denormals_of(wave.mode, true) & kKeepsDenormalInputs)
                 : product.flushes_denormals) {
    flush_denormals(product.a, values.a, obeys_mode);
    flush_denormals(product.b, values.b, obeys_mode);
  }
  if (product.flushes_denormals) flush_denormals(product.c, values.sums, false);
  if (product.a_scales.rows) {
    add_scaled(wave, product, values);
  } else if (product.group == 8) {
    values.add<8>(product);
  } else if (product.group == 4) {
    values.add<4>(product);
  } else if (product.group == 2) {
    values.add<2>(product);
  } else {
    values.add<1>(product);
  }
  if (product.flushes_denormals) flush_denormals(product.d, values.sums, true);
  if (wave.mode & kSaturates) saturate_floats(wave, product, values);
  write_matrix(values.sums, wave, product.d);
}

void multiply_integers(Wave& wave, const MatrixProduct& product) {
  ProductValues<u32> values(wave, product);
  values.add<4>(product);
  if (wave.mode & kSaturates) {
    Elements<u32> c;
    read_matrix(wave, product.c, c);
    each_element(product.d, [&](Matrix::Strip strip, int at) {
      u32 &sum = values.sums.all[strip.element + at], before = c.all[strip.element + at];
      // The products alone are too small to overflow.
      sum = saturate<i32>(i64{i32(before)} + i32(sum - before));
    });
  }
  write_matrix(values.sums, wave, product.d);
}

void multiply_doubles(Wave& wave, const MatrixProduct& product) {
  ProductValues<double> values(wave, product);
  values.add<1>(product);
  write_matrix(values.sums, wave, product.d);
}

}  // namespace

void multiply(Wave& wave, const MatrixProduct& product) {
  if (product.d.type.kind == ElementType::integer) return multiply_integers(wave, product);
  if (product.d.type.kind == ElementType::f64) return multiply_doubles(wave, product);
  multiply_floats(wave, product);
}

std::vector<double> values_of_result(Wave& wave, const MatrixProduct& product) {
  u32* registers = wave.vector(product.d.operand.index);
  const std::vector<u32> before(registers, registers + product.d.operand.count * kLanes);
  multiply(wave, product);
  std::vector<double> result = values_of(wave, product.d);
  std::ranges::copy(before, registers);
  return result;
}

}  // namespace emulator
