// D = A B + C, for square tiles. One instruction may compute several, which the ISA calls blocks.
#pragma once

#include "isa/common/matrix.h"

namespace emulator {

struct MatrixProduct {
  // How many values along K share a scale.
  static constexpr int kScaleSpan = 32;

  int size() const { return d.columns; }
  // The column of `b` that makes this element of D. That of `a` is the element's row.
  int column_of_b(int row, int column) const { return row / size() * size() + column; }

  std::string name;
  // Both have a row for each step along K, so A is transposed. Their tiles lie side by side.
  Matrix a, b;
  // Their tiles lie one below the other, and both have one layout.
  Matrix c, d;
  // Each has a row for every `kScaleSpan` rows of its factor, or none.
  Matrix a_scales, b_scales;
  // Products of floats narrower than f32 are summed in groups of 2, 4 or 8 before they meet C.
  int group = 1;
  // Whether such floats, C and D become zero if they are denormal, whatever the mode says.
  bool flushes_denormals = false;
};

void multiply(Wave& wave, const MatrixProduct& product);
// For the checks: the values that D would get, as `values_of` gives them.
std::vector<double> values_of_result(Wave& wave, const MatrixProduct& product);

}  // namespace emulator
