#include "isa/common/matrix.h"

#include <algorithm>

namespace emulator {
namespace {

// `widen` gets a word that has the element in its low bits, or two words for a double.
template <bool may_span_words = false, typename T, typename Widen>
void read_elements(Wave& wave, const Matrix& matrix, Elements<T>& values, Widen widen) {
  if (!matrix.operand.is_vector()) {
    const T value = widen(matrix.operand.uniform(wave) >> matrix.strips[0].shift);
    for (int row = 0; row < matrix.rows; ++row) std::fill_n(values[row], matrix.columns, value);
    return;
  }
  const u32* registers = wave.vector(matrix.operand.index);
  const int bits = matrix.type.bits;
  each_element(matrix, [&](Matrix::Strip strip, int at) {
    const u32* word = registers + strip.slot + at;
    T& value = values.all[strip.element + at];
    if constexpr (sizeof(T) == 8) {
      value = widen(word[0] | u64{word[kLanes]} << 32);
    } else if constexpr (may_span_words) {
      const u32 next = word[(strip.shift + bits > 32) * kLanes];
      value = widen(word[0] >> strip.shift | next << 1 << (31 - strip.shift));
    } else {
      value = widen(word[0] >> strip.shift);
    }
  });
}

float from_scale(u8 exponent) {
  // The least scale is a denormal, where a float would be zero.
  const float number = choose(exponent == 0, 0x1p-127f, float_of(u32{exponent} << 23));
  return choose(exponent == 0xff, Limits<float>::quiet_NaN(), number);
}

template <typename T, typename AsRead = T>
std::vector<double> values_as(Wave& wave, const Matrix& matrix) {
  Elements<AsRead> values;
  read_matrix(wave, matrix, values);
  std::vector<double> all;
  all.reserve(matrix.rows * matrix.columns);
  for (int row = 0; row < matrix.rows; ++row) {
    for (int column = 0; column < matrix.columns; ++column) all.push_back(T(values[row][column]));
  }
  return all;
}

}  // namespace

void read_matrix(Wave& wave, const Matrix& matrix, Elements<u32>& values) {
  const int spare = 32 - matrix.type.bits;
  read_elements(wave, matrix, values, [=](u32 bits) { return i32(bits << spare) >> spare; });
}

void read_matrix(Wave& wave, const Matrix& matrix, Elements<float>& values) {
  const auto read = [&](auto widen) { read_elements(wave, matrix, values, widen); };
  switch (matrix.type.kind) {
    case ElementType::small_float:
      return read_elements<true>(wave, matrix, values, [format = matrix.type.small](u32 bits) {
        return from_small_float(bits, format);
      });
    case ElementType::f16:
      return read([](u32 bits) { return from_half(bits); });
    case ElementType::bf16:
      return read([](u32 bits) { return from_bfloat(bits); });
    case ElementType::xf32:
      return read([](u32 bits) { return float_of(bits >> 13 << 13); });
    case ElementType::scale:
      return read([](u32 bits) { return from_scale(bits); });
    default:
      return read([](u32 bits) { return float_of(bits); });
  }
}

void read_matrix(Wave& wave, const Matrix& matrix, Elements<double>& values) {
  const u64 flip = u64{matrix.operand.is_negated} << 63;
  read_elements(wave, matrix, values, [=](u64 bits) { return float_of(bits ^ flip); });
}

void write_matrix(const Elements<double>& values, Wave& wave, const Matrix& matrix) {
  u32* registers = wave.vector(matrix.operand.index);
  each_element(matrix, [&](Matrix::Strip strip, int at) {
    const u64 bits = bits_of(with_one_nan(values.all[strip.element + at]));
    registers[strip.slot + at] = bits;
    registers[strip.slot + kLanes + at] = bits >> 32;
  });
}

std::vector<double> values_of(Wave& wave, const Matrix& matrix) {
  if (matrix.type.kind == ElementType::integer) return values_as<i32, u32>(wave, matrix);
  return matrix.type.kind == ElementType::f64 ? values_as<double>(wave, matrix)
                                              : values_as<float>(wave, matrix);
}

}  // namespace emulator
