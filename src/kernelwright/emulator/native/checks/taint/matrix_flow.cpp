// How taint passes through a matrix product: an element of A reaches only its row of D, and one of
// B only its column. So the padding of a tile spoils nothing but the padding of the result.

#include "checks/taint/wave_taint.h"
#include "isa/common/matrix_product.h"

namespace emulator::taint {
namespace {

bool has_taint(const WaveTaint& taint, const Matrix& matrix) {
  const Operand& operand = matrix.operand;
  Origin origin = 0;
  if (!operand.is_vector()) return taint.bits_of(operand, origin);
  return std::ranges::any_of(std::span(taint.vectors + operand.index, operand.count),
                             &VectorTaint::lanes);
}

// The origin of each element, row after row. It is zero for a clean one.
std::vector<Origin> origins_of(const WaveTaint& taint, const Matrix& matrix) {
  Origin uniform = 0;
  taint.bits_of(matrix.operand, uniform);
  std::vector<Origin> origins(matrix.rows * matrix.columns, uniform);
  if (!matrix.operand.is_vector()) return origins;
  Origin* next = origins.data();
  for (const Matrix::Strip strip : matrix.strips) {
    const VectorTaint* word = taint.vectors + matrix.operand.index + strip.word();
    u64 field = ~u64{0} >> (64 - matrix.type.bits) << strip.shift;
    for (; field; field >>= 32, ++word) {
      for (const int at : lanes_of(word->lanes >> strip.lane() & ((1 << matrix.strip_width) - 1))) {
        const int lane = strip.lane() + at;
        if (word->bits[lane] & field) next[at] = std::max(next[at], word->origins[lane]);
      }
    }
    next += matrix.strip_width;
  }
  return origins;
}

struct TaintedFactor {
  TaintedFactor(Wave& wave, const WaveTaint& taint, const Matrix& matrix, const Matrix& scales)
      : matrix(matrix),
        values(values_of(wave, matrix)),
        origins(origins_of(taint, matrix)),
        of_columns(matrix.columns) {
    const std::vector<Origin> of_scales = origins_of(taint, scales);
    for (size_t at = 0; at < of_scales.size(); ++at) spoil_column(at, of_scales[at]);
    for (size_t at = 0; at < origins.size(); ++at) {
      if (origins[at] && (taint.is_strict || may_be_nan(at))) spoil_column(at, origins[at]);
    }
  }

  // Kernels mask padding along K with zeros in the other factor, which fails for a NaN or an
  // infinity. Memory may hold one, but a finite result of arithmetic may have been made safe.
  bool may_be_nan(size_t at) const {
    return matrix.type.has_nan() && (!(origins[at] & kComputed) || !std::isfinite(values[at]));
  }

  void spoil_column(size_t at, Origin origin) {
    Origin& column = of_columns[at % matrix.columns];
    column = std::max(column, origin);
  }

  const Matrix& matrix;
  std::vector<double> values;
  std::vector<Origin> origins;
  // For each column, what reaches all of the sums that it goes into.
  std::vector<Origin> of_columns;
};

// Calls `spoil(own column, other's column, origin)` for each product of a tainted element of `own`
// that is not masked by a zero, but for those that `of_columns` covers.
template <typename Spoil>
void each_unmasked(const TaintedFactor& own, const TaintedFactor& other, int size, Spoil spoil) {
  const int columns = own.matrix.columns;
  for (int row = 0; row < own.matrix.rows; ++row) {
    for (int column = 0; column < columns; ++column) {
      const Origin origin = own.origins[row * columns + column];
      if (origin <= own.of_columns[column]) continue;
      const int first = column / size * size;
      for (int partner = first; partner < first + size; ++partner) {
        const int at = row * columns + partner;
        if (other.origins[at] || other.values[at] != 0) spoil(column, partner, origin);
      }
    }
  }
}

void add_factors(Wave& wave, const WaveTaint& taint, const MatrixProduct& product,
                 std::vector<Origin>& sums) {
  const TaintedFactor a(wave, taint, product.a, product.a_scales);
  const TaintedFactor b(wave, taint, product.b, product.b_scales);
  const int size = product.size();
  const auto spoil = [&](int of_a, int of_b, Origin origin) {
    Origin& sum = sums[of_a * size + (of_b & (size - 1))];
    sum = std::max(sum, origin);
  };
  for (int row = 0; row < product.d.rows; ++row) {
    const int first = product.column_of_b(row, 0);
    for (int of_b = first; of_b < first + size; ++of_b) {
      spoil(row, of_b, std::max(a.of_columns[row], b.of_columns[of_b]));
    }
  }
  each_unmasked(a, b, size, spoil);
  each_unmasked(b, a, size, [&](int of_b, int of_a, Origin origin) { spoil(of_a, of_b, origin); });
}

// Its registers must be clean.
void taint_result(WaveTaint& taint, const Matrix& d, const std::vector<Origin>& origins) {
  const Origin* origin = origins.data();
  for (const Matrix::Strip strip : d.strips) {
    VectorTaint* first = taint.vectors + d.operand.index + strip.word();
    for (int lane = strip.lane(); lane < strip.lane() + d.strip_width; ++lane, ++origin) {
      for (int word = 0; *origin && word < d.type.bits / 32; ++word) {
        first[word].add(lane, ~0u, *origin | kComputed);
      }
    }
  }
}

}  // namespace

void WaveTaint::on(Wave& wave, const event::MatrixCompute& compute) {
  const MatrixProduct& product = compute.product;
  const bool has_tainted_factor = has_taint(*this, product.a) || has_taint(*this, product.b) ||
                                  has_taint(*this, product.a_scales) ||
                                  has_taint(*this, product.b_scales);
  std::vector<Origin> sums;
  if (has_tainted_factor || has_taint(*this, product.c)) sums = origins_of(*this, product.c);
  if (has_tainted_factor) add_factors(wave, *this, product, sums);
  const Operand& out = product.d.operand;
  for (int index = out.index; index < out.index + out.count; ++index) {
    vectors[index].lanes = 0;
    note_assignment(index, false);
  }
  if (!sums.empty()) taint_result(*this, product.d, sums);
}

}  // namespace emulator::taint
