// The three helpers with which the compiler makes an exact division from a rough reciprocal.
// v_div_scale moves both operands away from the ends of the range, v_div_fmas takes the last step
// and scales back, and v_div_fixup supplies the results for zeros, infinities and NaNs.

#include "instructions/lanewise.h"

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
  const F up = value * kScale<F>, down = value / kScale<F>;
  const bool is_denominator = value == denominator;
  if (numerator == 0 || denominator == 0) return {Limits<F>::quiet_NaN(), false};
  if (stored_exponent(numerator) - stored_exponent(denominator) >= kHugeQuotient<F>) {
    return {is_denominator ? up : value, true};
  }
  if (std::abs(denominator) < Limits<F>::min()) return {up, false};
  const bool is_tiny_quotient = std::abs(numerator) < std::abs(denominator) * Limits<F>::min();
  if (std::abs(denominator) > 1 / Limits<F>::min()) {
    return {is_denominator || !is_tiny_quotient ? down : value, is_tiny_quotient};
  }
  if (is_tiny_quotient) return {is_denominator ? value : up, true};
  return {stored_exponent(numerator) <= kTinyNumerator<F> ? up : value, false};
}

// The result is rounded once, although it may be denormal.
template <typename F>
F last_step(F a, F b, F quotient, bool is_scaled) {
  const F sum = std::fma(a, b, quotient);
  if (!is_scaled) return sum;
  if (std::abs(quotient) >= 2) return sum * kScale<F>;
  const F result = sum / kScale<F>;
  const F rounded_off = sum - result * kScale<F>;
  const F below_sum = std::fma(a, b, quotient - sum);
  const bool was_tie = 2 * std::abs(rounded_off) == Limits<F>::denorm_min() * kScale<F>;
  const bool is_past_tie = below_sum != 0 && (below_sum < 0) == (rounded_off < 0);
  return was_tie && is_past_tie ? result + std::copysign(Limits<F>::denorm_min(), rounded_off)
                                : result;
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

constexpr VectorOp kOps[] = {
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

std::span<const VectorOp> division_ops() { return kOps; }

}  // namespace emulator
