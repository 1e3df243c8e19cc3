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

  struct Place {
    // The register, among the operand's.
    int word() const { return bit / 32; }

    u16 lane;
    // Where the element starts, counted through all of the operand's registers.
    u16 bit;
  };

  // `place(row, column)` is asked only for the first element of each strip.
  template <typename Locate>
  void lay_out(int row_count, int column_count, int width, Locate place) {
    rows = row_count;
    columns = column_count;
    strip_width = width;
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < columns; column += width) strips.push_back(place(row, column));
    }
  }

  Place at(int row, int column) const {
    const Place first = strips[(row * columns + column) / strip_width];
    return {u16(first.lane + column % strip_width), first.bit};
  }

  // A scalar or a constant gives every element the same value.
  Operand operand;
  ElementType type{};
  int rows = 0;
  int columns = 0;
  // Each row is cut into strips of 4 or 16 elements, which are at one bit of neighbouring lanes.
  int strip_width = 0;
  std::vector<Place> strips;
};

// Room for the values of a matrix.
template <typename T>
struct alignas(64) Elements {
  T* operator[](int row) { return rows[row]; }
  const T* operator[](int row) const { return rows[row]; }

  T rows[Matrix::kMaxRows][Matrix::kMaxColumns];
};

// Calls `visit` for each column of a strip, in a loop that compilers vectorise.
template <int width, typename Visit>
[[gnu::always_inline]] inline void across_strip(Visit visit) {
  // GCC would otherwise unroll it first, and then fail to put it together again.
#pragma GCC unroll 1
  INDEPENDENT_TURNS
  for (int column = 0; column < width; ++column) visit(column);
}

// Integers are extended with their sign. Floats of any type but f64 are read as `float`.
void read_matrix(Wave& wave, const Matrix& matrix, Elements<u32>& values);
void read_matrix(Wave& wave, const Matrix& matrix, Elements<float>& values);
void read_matrix(Wave& wave, const Matrix& matrix, Elements<double>& values);

// Every NaN gets the same bits, whatever the host made.
void write_matrix(const Elements<u32>& values, Wave& wave, const Matrix& matrix);
void write_matrix(const Elements<float>& values, Wave& wave, const Matrix& matrix);
void write_matrix(const Elements<double>& values, Wave& wave, const Matrix& matrix);

// For the checks: the values of a matrix of any type, row after row.
std::vector<double> values_of(Wave& wave, const Matrix& matrix);

}  // namespace emulator
