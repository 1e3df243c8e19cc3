// A matrix that is spread over the lanes of a wave's registers. Its layout is only a table, which
// serves the arithmetic and the checks alike.
#pragma once

#include "isa/common/operand.h"
#include "isa/common/small_floats.h"

namespace emulator {

struct ElementType {
  // xf32 is a float of which only 10 bits of the fraction count. A scale is a float's exponent.
  enum Kind : u8 { integer, small_float, f16, bf16, xf32, f32, f64, scale };

  bool has_nan() const { return kind == small_float ? small.nan != small.kNone : kind != integer; }

  Kind kind;
  int bits;
  SmallFloat small = {};
};

struct Matrix {
  static constexpr int kMaxRows = 128, kMaxColumns = 64;

  // Elements that follow each other in a row, and are at the same bits of neighbouring lanes.
  struct Strip {
    // The register of the first, among the operand's, and its lane.
    int word() const { return slot / kLanes; }
    int lane() const { return slot % kLanes; }

    // Where the first is in the operand's registers, and in Elements.
    u16 slot;
    u16 element;
    u32 shift;
  };

  struct Place {
    int lane;
    // Where the element starts, counted through all of the operand's registers.
    int bit;
  };

  // `locate(row, column)` gives the Place of the first element of a strip.
  template <typename Locate>
  void lay_out(int row_count, int column_count, int width, Locate locate) {
    rows = row_count;
    columns = column_count;
    strip_width = width;
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < columns; column += width) {
        const auto [lane, bit] = locate(row, column);
        strips.push_back(
            {u16(bit / 32 * kLanes + lane), u16(row * kMaxColumns + column), u32(bit % 32)});
      }
    }
  }

  // A scalar or a constant gives every element the same value.
  Operand operand;
  ElementType type{};
  int rows = 0;
  int columns = 0;
  // 4 or 16.
  int strip_width = 0;
  // Row after row.
  std::vector<Strip> strips;
};

// Room for the values of a matrix.
template <typename T>
struct alignas(64) Elements {
  T* operator[](int row) { return all + row * Matrix::kMaxColumns; }
  const T* operator[](int row) const { return all + row * Matrix::kMaxColumns; }

  T all[Matrix::kMaxRows * Matrix::kMaxColumns];
};

// Calls `visit` for each column of a strip, in a loop that compilers vectorise.
template <int width, typename Visit>
[[gnu::always_inline]] inline void across_strip(Visit visit) {
  // GCC would otherwise unroll it first, and then fail to put it together again.
#pragma GCC unroll 1
  INDEPENDENT_TURNS
  for (int column = 0; column < width; ++column) visit(column);
}

// Calls `visit(strip, column in the strip)` for each element. The strip is a copy, or else each
// store might change it, and the loop would not be vectorised.
template <typename Visit>
[[gnu::always_inline]] inline void each_element(const Matrix& matrix, Visit visit) {
  if (matrix.strip_width == 16) {
    for (const auto strip : matrix.strips) across_strip<16>([&](int at) { visit(strip, at); });
  } else {
    for (const auto strip : matrix.strips) across_strip<4>([&](int at) { visit(strip, at); });
  }
}

// Integers are extended with their sign. Floats of any type but f64 are read as `float`.
void read_matrix(Wave& wave, const Matrix& matrix, Elements<u32>& values);
void read_matrix(Wave& wave, const Matrix& matrix, Elements<float>& values);
void read_matrix(Wave& wave, const Matrix& matrix, Elements<double>& values);

// Every NaN in a result gets the same bits, whatever the host made.
template <typename F>
F with_one_nan(F value) {
  return value != value ? Limits<F>::quiet_NaN() : value;
}

void write_matrix(const Elements<double>& values, Wave& wave, const Matrix& matrix);

// For the checks: the values of a matrix of any type, row after row.
std::vector<double> values_of(Wave& wave, const Matrix& matrix);

}  // namespace emulator
