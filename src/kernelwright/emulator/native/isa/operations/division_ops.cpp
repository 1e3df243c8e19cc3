// The three helpers with which the compiler makes an exact division from a rough reciprocal.
// v_div_scale moves both operands away from the ends of the range, v_div_fmas takes the last step
// and scales back, and v_div_fixup supplies the results for zeros, infinities and NaNs.

#include "isa/common/lanewise.h"

namespace emulator {
namespace {

template <typename F>
constexpr F kScale = sizeof(F) == 4 ? 0x1p64 : 0x1p128;
// The difference of exponents from which a quotient is near the top of the range.
template <typename F>
constexpr int kHugeQuotient = sizeof(F) == 4 ? 96 : 768;
// The stored exponent up to which a numerator's remainder would underflow.
template <typename F>
constexpr int kTinyNumerator = sizeof(F) == 4 ? 23 : 53;

// `value` is the denominator or the numerator. The flag says that only one of them is scaled.
template <typename F>
Flagged<F> scale(F value, F denominator, F numerator) {
  const F size = std::abs(denominator), smallest = Limits<F>::min();
  const int gap = stored_exponent(numerator) - stored_exponent(denominator);
  const bool is_huge = gap >= kHugeQuotient<F>;
  const bool is_tiny = std::abs(numerator) * (1 / smallest) < size;
  const bool has_tiny_reciprocal = size > 1 / smallest;
  const bool has_tiny_operand =
      (size < smallest) | (stored_exponent(numerator) <= kTinyNumerator<F>);
  // If the quotient is near an end of the range, one operand brings it back. Or else both move.
  const bool moves_one = is_huge | is_tiny;
  const bool is_the_one = (value == denominator) == (is_huge | has_tiny_reciprocal);
  const bool moves =
      (moves_one & is_the_one) | (!moves_one & (has_tiny_reciprocal | has_tiny_operand));
  const F factor = choose<F>(moves, choose(has_tiny_reciprocal, 1 / kScale<F>, kScale<F>), 1);
  const bool has_zero = (numerator == 0) | (denominator == 0);
  return {choose(has_zero, Limits<F>::quiet_NaN(), value * factor), bool(moves_one & !has_zero)};
}

// The result is rounded once, although it may be denormal.
template <typename F>
F last_step(F a, F b, F quotient, bool is_scaled) {
  const F sum = std::fma(a, b, quotient);
  const bool scales_up = is_scaled & (std::abs(quotient) >= 2),
             scales_down = is_scaled & !scales_up;
  const F result = sum * choose(scales_up, kScale<F>, choose<F>(scales_down, 1 / kScale<F>, 1));
  const F rounded_off = sum - result * kScale<F>;
  const F below_sum = std::fma(a, b, quotient - sum);
  const bool was_tie = 2 * std::abs(rounded_off) == Limits<F>::denorm_min() * kScale<F>;
  const bool is_past_tie = (below_sum != 0) & ((below_sum < 0) == (rounded_off < 0));
  // One unit in the last place, towards the exact result.
  const auto step = bits_of(result) + ((rounded_off < 0) == (sum < 0) ? 1 : -1);
  return choose(scales_down & was_tie & is_past_tie, float_of(step), result);
}

template <typename F>
F fix_up(F quotient, F denominator, F numerator) {
  constexpr int kVanishes = Limits<F>::min_exponent - Limits<F>::digits - 1;
  const bool are_ordinary =
      std::isfinite(numerator) && std::isfinite(denominator) && numerator != 0 && denominator != 0;
  if (!are_ordinary) return numerator / denominator;
  F size = quotient != quotient ? Limits<F>::infinity() : std::abs(quotient);
  if (stored_exponent(numerator) - stored_exponent(denominator) < kVanishes) size = 0;
  return (numerator < 0) != (denominator < 0) ? -size : size;
}

constexpr VectorOp kDivisionOps[] = {
    {"v_div_scale_f32", each([](float a, float d, float n) { return scale(a, d, n); })},
    {"v_div_scale_f64", each([](double a, double d, double n) { return scale(a, d, n); })},
    {"v_div_fmas_f32",
     each([](float a, float b, float q, bool s) { return last_step(a, b, q, s); })},
    {"v_div_fmas_f64",
     each([](double a, double b, double q, bool s) { return last_step(a, b, q, s); })},
    {"v_div_fixup_f16",
     each([](Half q, Half d, Half n) -> Half { return fix_up<float>(q, d, n); })},
    {"v_div_fixup_f32", each([](float q, float d, float n) { return fix_up(q, d, n); })},
    {"v_div_fixup_f64", each([](double q, double d, double n) { return fix_up(q, d, n); })},
};

}  // namespace

std::span<const VectorOp> division_ops() { return kDivisionOps; }

}  // namespace emulator
