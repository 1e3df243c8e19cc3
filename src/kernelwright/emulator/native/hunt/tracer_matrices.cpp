// An element of a matrix product gets the marks of its row of A, its column of B and its C.

#include "hunt/tracer.h"
#include "isa/common/matrix_product.h"

namespace emulator::hunt {
namespace {

// Of one element, or of all that go into a sum.
struct Term {
  Marks marks;
  bool is_nan = false;
};

Term joined(Clues& clues, Term first, Term second) {
  return {clues.join(first.marks, second.marks), first.is_nan || second.is_nan};
}

// The register and the lane of an element, which is counted row after row.
std::pair<int, int> home_of(const Matrix& matrix, int element) {
  const Matrix::Strip strip = matrix.strips[element / matrix.strip_width];
  return {matrix.operand.index + strip.word(), strip.lane() + element % matrix.strip_width};
}

// Row after row. Only a NaN passes on where it came from.
std::vector<Term> terms_of(Wave& wave, const WaveMarks& own, const Matrix& matrix) {
  if (!matrix.rows) return {};
  const Operand& operand = matrix.operand;
  const std::vector<double> values = values_of(wave, matrix);
  std::vector<Term> terms(values.size());
  for (size_t at = 0; at < terms.size(); ++at) {
    const auto [index, lane] = home_of(matrix, at);
    Marks marks;
    if (operand.is_vector()) marks = own.vectors[index][lane];
    if (operand.is_scalar()) marks = own.scalars[operand.index][0];
    terms[at] = std::isnan(values[at]) ? Term{marks, true} : Term{marks.without_nan()};
  }
  return terms;
}

std::vector<Term> columns_of(Wave& wave, const WaveMarks& own, Clues& clues, const Matrix& factor,
                             const Matrix& scales) {
  std::vector<Term> columns(factor.columns);
  for (const Matrix* matrix : {&factor, &scales}) {
    const std::vector<Term> terms = terms_of(wave, own, *matrix);
    for (size_t at = 0; at < terms.size(); ++at) {
      Term& column = columns[at % factor.columns];
      column = joined(clues, column, terms[at]);
    }
  }
  return columns;
}

}  // namespace

void Tracer::on(Wave& wave, const event::MatrixCompute& compute) {
  const MatrixProduct& product = compute.product;
  const Matrix& d = product.d;
  // It takes about as long as a vector instruction for each register.
  steps_ += d.operand.count;
  const std::vector<Term> a = columns_of(wave, *own_, clues, product.a, product.a_scales);
  const std::vector<Term> b = columns_of(wave, *own_, clues, product.b, product.b_scales);
  const std::vector<Term> c = terms_of(wave, *own_, product.c);
  const std::vector<double> results = values_of_result(wave, product);
  const ElementType& type = product.a.type;
  const bool is_fnuz = type.kind == ElementType::small_float && type.small.is_fnuz();
  const Marks suspected = is_fnuz ? clues.add(clue_at(wave, "fp8", product.name)) : Marks{};
  Marks made;
  for (int row = 0, at = 0; row < d.rows; ++row) {
    for (int column = 0; column < d.columns; ++column, ++at) {
      Term sum = joined(clues, c[at], joined(clues, a[row], b[product.column_of_b(row, column)]));
      if (std::isnan(results[at]) && !sum.is_nan) {
        if (!made.nan) made = clues.nan(wave, true, product.name);
        sum.marks.nan = made.nan;
      }
      const auto [index, lane] = home_of(d, at);
      for (int word = 0; word < d.type.bits / 32; ++word) {
        own_->vectors[index + word][lane] = clues.join(sum.marks, suspected);
      }
    }
  }
}

}  // namespace emulator::hunt
