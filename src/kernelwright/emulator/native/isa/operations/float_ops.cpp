// Floating-point arithmetic whose results IEEE 754 fixes.

#include "isa/common/lanewise.h"

namespace emulator {
namespace {

// The type in which a Half, float or double is worked on.
template <typename T>
using Real = std::conditional_t<sizeof(T) == 8, double, float>;

template <typename F>
F median_number(F a, F b, F c) {
  const F smallest = min_number(min_number(a, b), c);
  const F middle = max_number(min_number(a, b), min_number(max_number(a, b), c));
  return choose((a != a) | (b != b) | (c != c), smallest, middle);
}

// IEEE's minimum and maximum, which pass any NaN on.
float unless_any_nan(float a, float b, float c, float otherwise) {
  return choose((a != a) | (b != b) | (c != c), a + b + c, otherwise);
}

// Rounding to a float's normal range is done once, from the exact double.
float scaled(float value, i32 exponent) { return value * two_to_the(median(exponent, -400, 400)); }

template <typename F>
F mantissa_of(F value) {
  int exponent;
  return std::frexp(value, &exponent);
}

template <typename F>
i32 exponent_of(F value) {
  int exponent = 0;
  std::frexp(value, &exponent);
  return std::isfinite(value) ? exponent : 0;
}

// A tiny negative number would round up to 1, which hardware does not let it reach.
template <typename F>
F fraction_of(F value, F below_one) {
  const F fraction = value - std::floor(value);
  return fraction > below_one ? below_one : fraction;
}

// These older instructions round twice, and flush denormals whatever the mode.
float unfused(float a, float b, float c) {
  return flushed(flushed(flushed(a) * flushed(b)) + flushed(c));
}
Half unfused_half(float a, float b, float c) {
  const auto flush = [](float value) {
    return flushed(from_half(to_half(value)), kSmallestNormalHalf);
  };
  return flush(flush(flush(a) * flush(b)) + flush(c));
}

template <typename T, typename F = Real<T>>
struct Usual {
  static constexpr Operation add = each([](T a, T b) -> T { return a + b; });
  static constexpr Operation multiply = each([](T a, T b) -> T { return a * b; });
  static constexpr Operation min = each([](T a, T b) -> T { return min_number<F>(a, b); });
  static constexpr Operation max = each([](T a, T b) -> T { return max_number<F>(a, b); });
  static constexpr Operation floor = each([](T a) -> T { return std::floor(F{a}); });
  static constexpr Operation ceil = each([](T a) -> T { return std::ceil(F{a}); });
  static constexpr Operation trunc = each([](T a) -> T { return std::trunc(F{a}); });
  static constexpr Operation round = each([](T a) -> T { return std::nearbyint(F{a}); });
  static constexpr Operation mantissa = each([](T a) -> T { return mantissa_of<F>(a); });
};

// Doubles have none of these.
template <typename T>
struct Narrow {
  static constexpr Operation subtract = each([](T a, T b) -> T { return a - b; });
  static constexpr Operation subtract_from = each([](T a, T b) -> T { return b - a; });
  static constexpr Operation min3 =
      each([](T a, T b, T c) -> T { return min_number<float>(min_number<float>(a, b), c); });
  static constexpr Operation max3 =
      each([](T a, T b, T c) -> T { return max_number<float>(max_number<float>(a, b), c); });
  static constexpr Operation med3 =
      each([](T a, T b, T c) -> T { return median_number<float>(a, b, c); });
  static constexpr Operation minimum3 = each([](T a, T b, T c) -> T {
    return unless_any_nan(a, b, c, min_number<float>(min_number<float>(a, b), c));
  });
  static constexpr Operation maximum3 = each([](T a, T b, T c) -> T {
    return unless_any_nan(a, b, c, max_number<float>(max_number<float>(a, b), c));
  });
};

constexpr VectorOp kFloatOps[] = {
    {"v_fma_f32", each([](float a, float b, float c) { return std::fma(a, b, c); })},
    {"v_add_f32", Usual<float>::add},
    {"v_sub_f32", Narrow<float>::subtract},
    {"v_subrev_f32", Narrow<float>::subtract_from},
    {"v_mul_f32", Usual<float>::multiply},
    {"v_mul_legacy_f32", each([](float a, float b) { return (a == 0) | (b == 0) ? 0 : a * b; })},
    {"v_mad_f32", each([](float a, float b, float c) { return unfused(a, b, c); }), Flow::any,
     kMadF32},
    {"v_min_f32", Usual<float>::min},
    {"v_max_f32", Usual<float>::max},
    {"v_min3_f32", Narrow<float>::min3},
    {"v_max3_f32", Narrow<float>::max3},
    {"v_med3_f32", Narrow<float>::med3},
    {"v_minimum3_f32", Narrow<float>::minimum3, Flow::any, kCdna4},
    {"v_maximum3_f32", Narrow<float>::maximum3, Flow::any, kCdna4},
    {"v_floor_f32", Usual<float>::floor},
    {"v_ceil_f32", Usual<float>::ceil},
    {"v_trunc_f32", Usual<float>::trunc},
    {"v_rndne_f32", Usual<float>::round},
    {"v_fract_f32", each([](float a) { return fraction_of(a, 1 - 0x1p-24f); })},
    {"v_ldexp_f32", each([](float a, i32 exponent) { return scaled(a, exponent); })},
    {"v_frexp_mant_f32", Usual<float>::mantissa},
    {"v_frexp_exp_i32_f32", each([](float a) { return exponent_of(a); })},

    {"v_fma_f64", each([](double a, double b, double c) { return std::fma(a, b, c); })},
    {"v_add_f64", Usual<double>::add},
    {"v_mul_f64", Usual<double>::multiply},
    {"v_min_f64", Usual<double>::min},
    {"v_max_f64", Usual<double>::max},
    {"v_floor_f64", Usual<double>::floor},
    {"v_ceil_f64", Usual<double>::ceil},
    {"v_trunc_f64", Usual<double>::trunc},
    {"v_rndne_f64", Usual<double>::round},
    {"v_fract_f64", each([](double a) { return fraction_of(a, 1 - 0x1p-53); })},
    {"v_ldexp_f64", each([](double a, i32 exponent) { return std::ldexp(a, exponent); })},
    {"v_frexp_mant_f64", Usual<double>::mantissa},
    {"v_frexp_exp_i32_f64", each([](double a) { return exponent_of(a); })},

    {"v_fma_f16",
     each([](Half a, Half b, Half c) -> Half { return rounded_to_odd(double{a} * b + c); })},
    {"v_add_f16", Usual<Half>::add},
    {"v_sub_f16", Narrow<Half>::subtract},
    {"v_subrev_f16", Narrow<Half>::subtract_from},
    {"v_mul_f16", Usual<Half>::multiply},
    {"v_mad_f16", each([](Half a, Half b, Half c) { return unfused_half(a, b, c); })},
    {"v_min_f16", Usual<Half>::min},
    {"v_max_f16", Usual<Half>::max},
    {"v_min3_f16", Narrow<Half>::min3},
    {"v_max3_f16", Narrow<Half>::max3},
    {"v_med3_f16", Narrow<Half>::med3},
    {"v_minimum3_f16", Narrow<Half>::minimum3, Flow::any, kCdna4},
    {"v_maximum3_f16", Narrow<Half>::maximum3, Flow::any, kCdna4},
    {"v_floor_f16", Usual<Half>::floor},
    {"v_ceil_f16", Usual<Half>::ceil},
    {"v_trunc_f16", Usual<Half>::trunc},
    {"v_rndne_f16", Usual<Half>::round},
    {"v_fract_f16", each([](Half a) -> Half { return fraction_of<float>(a, 1 - 0x1p-11f); })},
    {"v_ldexp_f16", each([](Half a, i16 exponent) -> Half { return scaled(a, exponent); })},
    {"v_frexp_mant_f16", Usual<Half>::mantissa},
    {"v_frexp_exp_i16_f16", each([](Half a) -> i16 { return exponent_of<float>(a); })},
};

}  // namespace

std::span<const VectorOp> float_ops() { return kFloatOps; }

}  // namespace emulator
