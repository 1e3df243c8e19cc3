// Each sum has a fixed order, so every host gets the same bits.
#include "isa/common/matrix_product.h"

#include <algorithm>
#include <span>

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

// Elements of 32 bits are summed in D's own registers, which get C first. So the other operands
// must have been read by then.
template <typename T>
struct SumsInRegisters {
  SumsInRegisters(Wave& wave, const MatrixProduct& product)
      : d(product.d), all(reinterpret_cast<T*>(wave.vector(d.operand.index)), d.rows * d.columns) {
    const Operand& c = product.c.operand;
    if (!c.is_vector()) {
      std::ranges::fill(all, std::bit_cast<T>(u32(c.uniform(wave))));
    } else if (c.index != d.operand.index) {
      std::memmove(all.data(), wave.vector(c.index), all.size_bytes());
    }
  }

  template <int width>
  T* strip(int row, int column) const {
    return &all[d.strips[u32(row * d.columns + column) / width].slot];
  }

  const Matrix& d;
  const std::span<T> all;
};

// For sums that no register can hold.
template <typename T>
struct SumsApart : Elements<T> {
  template <int width>
  T* strip(int row, int column) {
    return (*this)[row] + column;
  }
};

// Four rows of D go together, so that they share each load of B.
template <int group, int width, typename T>
[[gnu::always_inline]] inline void add_to_strips(const T* a, const T* b, int depth, auto& sums,
                                                 int first_row, int first_column) {
  T* strips[4];
  for (int row = 0; row < 4; ++row) {
    strips[row] = sums.template strip<width>(first_row + row, first_column);
  }
  for (; depth > 0; depth -= group, a += group * kNextRow, b += group * kNextRow) {
    across_strip<width>([&](int column) __attribute__((always_inline)) {
      T results[4];
      for (int row = 0; row < 4; ++row) {
        results[row] = add_group<group>(a + row, b + column, strips[row][column]);
      }
      for (int row = 0; row < 4; ++row) strips[row][column] = results[row];
    });
  }
}

// Adds the products of `depth` rows of the factors, which start at `a` and `b`.
template <int group, typename T>
void add_products(const MatrixProduct& product, const T* a, const T* b, int depth, auto& sums) {
  const int size = product.size(), rows = product.d.rows;
  for (int tile = 0; tile < rows; tile += size) {
    for (int row = tile; row < tile + size; row += 4) {
      if (size == 4) add_to_strips<group, 4>(a + row, b + tile, depth, sums, row, 0);
      for (int column = 0; column + 16 <= size; column += 16) {
        add_to_strips<group, 16>(a + row, b + tile + column, depth, sums, row, column);
      }
    }
  }
}

template <typename T>
struct ProductValues {
  ProductValues(Wave& wave, const MatrixProduct& product) {
    read_matrix(wave, product.a, a);
    read_matrix(wave, product.b, b);
    if (wave.mode & kSaturates) read_matrix(wave, product.c, c);
    if (!product.a_scales.rows) return;
    read_matrix(wave, product.a_scales, a_scales);
    read_matrix(wave, product.b_scales, b_scales);
  }

  template <int group>
  void add_to(auto& sums, const MatrixProduct& product) const {
    add_products<group>(product, a[0], b[0], product.a.rows, sums);
  }

  Elements<T> a, b;
  // Only saturation needs it apart from the sums.
  Elements<T> c;
  Elements<float> a_scales, b_scales;
};

float zero_if_denormal(float value, float smallest, bool keeps_sign) {
  const float zero = float_of(bits_of(value) & u32{keeps_sign} << 31);
  return choose(std::abs(value) < smallest, zero, value);
}

void flush_denormals(std::span<float> sums, bool keeps_sign) {
  for (float& sum : sums) sum = zero_if_denormal(sum, Limits<float>::min(), keeps_sign);
}

void flush_denormals(const Matrix& matrix, Elements<float>& values, bool keeps_sign) {
  const float smallest =
      matrix.type.kind == ElementType::f16 ? kSmallestNormalHalf : Limits<float>::min();
  each_element(matrix, [&](Matrix::Strip strip, int at) {
    float& value = values.all[strip.element + at];
    value = zero_if_denormal(value, smallest, keeps_sign);
  });
}

// Two scales together may be far outside the range of a float.
void add_scaled(const MatrixProduct& product, const ProductValues<float>& values,
                const SumsInRegisters<float>& sums) {
  constexpr int kSpan = MatrixProduct::kScaleSpan;
  const int size = product.size();
  SumsApart<float> part;
  for (int span = 0; span < product.a_scales.rows; ++span) {
    for (int row = 0; row < size; ++row) std::fill_n(part[row], size, 0.0f);
    add_products<8>(product, values.a[span * kSpan], values.b[span * kSpan], kSpan, part);
    for (int row = 0; row < size; ++row) {
      const double a_scale = values.a_scales[span][row];
      for (int column = 0; column < size; column += 16) {
        float* strip = sums.strip<16>(row, column);
        across_strip<16>([&](int at) {
          strip[at] += a_scale * values.b_scales[span][column + at] * part[row][column + at];
        });
      }
    }
  }
}

// An infinity among the operands is no overflow, and so it stays.
void saturate_floats(const MatrixProduct& product, const ProductValues<float>& values,
                     std::span<float> sums) {
  u32 infinities = 0;
  for (const float sum : sums) infinities += std::isinf(sum);
  if (!infinities) return;
  each_element(product.d, [&](Matrix::Strip strip, int at) {
    const int row = strip.element / kNextRow, column = strip.element % kNextRow + at;
    float& sum = sums[strip.slot + at];
    bool has_overflowed = std::isinf(sum) && std::isfinite(values.c[row][column]);
    for (int k = 0; has_overflowed && k < product.a.rows; ++k) {
      has_overflowed = std::isfinite(values.a[k][row]) &&
                       std::isfinite(values.b[k][product.column_of_b(row, column)]);
    }
    if (has_overflowed) sum = std::copysign(Limits<float>::max(), sum);
  });
}

void multiply_floats(Wave& wave, const MatrixProduct& product) {
  ProductValues<float> values(wave, product);
  const SumsInRegisters<float> sums(wave, product);
  const bool obeys_mode = product.a.type.kind == ElementType::f32;
  if (obeys_mode ? !(denormals_of(wave.mode, true) & kKeepsDenormalInputs)
                 : product.flushes_denormals) {
    flush_denormals(product.a, values.a, obeys_mode);
    flush_denormals(product.b, values.b, obeys_mode);
  }
  if (product.flushes_denormals) flush_denormals(sums.all, false);
  if (product.a_scales.rows) {
    add_scaled(product, values, sums);
  } else if (product.group == 8) {
    values.add_to<8>(sums, product);
  } else if (product.group == 4) {
    values.add_to<4>(sums, product);
  } else if (product.group == 2) {
    values.add_to<2>(sums, product);
  } else {
    values.add_to<1>(sums, product);
  }
  if (product.flushes_denormals) flush_denormals(sums.all, true);
  if (wave.mode & kSaturates) saturate_floats(product, values, sums.all);
  for (float& sum : sums.all) sum = with_one_nan(sum);
}

void multiply_integers(Wave& wave, const MatrixProduct& product) {
  const ProductValues<u32> values(wave, product);
  const SumsInRegisters<u32> sums(wave, product);
  values.add_to<4>(sums, product);
  if (!(wave.mode & kSaturates)) return;
  each_element(product.d, [&](Matrix::Strip strip, int at) {
    u32 &sum = sums.all[strip.slot + at], before = values.c.all[strip.element + at];
    // The products alone are too small to overflow.
    sum = saturate<i32>(i64{i32(before)} + i32(sum - before));
  });
}

void multiply_doubles(Wave& wave, const MatrixProduct& product) {
  const ProductValues<double> values(wave, product);
  SumsApart<double> sums;
  read_matrix(wave, product.c, sums);
  values.add_to<1>(sums, product);
  write_matrix(sums, wave, product.d);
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
