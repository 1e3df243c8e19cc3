// Reciprocals, roots, powers and angles. Hardware is only within a stated error of these results,
// mostly one unit in the last place. For floats it flushes denormals, whatever the mode.

#include <numbers>

#include "isa/common/lanewise.h"

namespace emulator {
namespace {

// The first 1,201 bits of 2/π.
constexpr u64 kTwoOverPi[] = {
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000};

// The 53 bits of 2/π that start at this part of those that matter for reducing `angle`.
double part_of_two_over_pi(double angle, u32 part) {
  const int exponent = stored_exponent(angle);
  const u32 first = part % 32 * 53 + greatest(exponent - 1077, 0);
  const auto word = [](u32 index) { return index < std::size(kTwoOverPi) ? kTwoOverPi[index] : 0; };
  const u64 bits = word(first / 64) << first % 64 | word(first / 64 + 1) >> 1 >> (63 - first % 64);
  return std::ldexp(double(bits >> 11), (exponent >= 1968 ? 128 : 0) - 53 - int(first));
}

// The C library's would not vectorise. This series is good to about 32 bits.
float power_of_two(float exponent) {
  const float limited = choose(exponent != exponent, 0.f, median(exponent, -200.f, 200.f));
  const float whole = std::nearbyint(limited);
  const double x = (limited - whole) * std::numbers::ln2;
  double series = 1. / 40320;
#pragma GCC unroll 8
  for (const double term : {1. / 5040, 1. / 720, 1. / 120, 1. / 24, 1. / 6, 0.5, 1., 1.}) {
    series = std::fma(series, x, term);
  }
  return choose(exponent != exponent, quieted(exponent), float(series * two_to_the(whole)));
}

// Angles are in whole turns. Folding them into a quarter turn first keeps the zeros exact.
float sine(double turns) {
  if (turns == 0) return turns;
  const double near = turns - std::nearbyint(turns);
  const double folded = std::abs(near) > 0.25 ? std::copysign(0.5, near) - near : near;
  return std::sin(2 * std::numbers::pi * folded);
}

float cosine(double turns) { return sine(0.25 - std::abs(turns - std::nearbyint(turns))); }

constexpr Operation kReciprocal = each([](float a) { return flushed(1 / flushed(a)); });

constexpr VectorOp kTranscendentalOps[] = {
    {"v_rcp_f32", kReciprocal},
    {"v_rcp_iflag_f32", kReciprocal},
    {"v_sqrt_f32", each([](float a) { return std::sqrt(flushed(a)); })},
    {"v_rsq_f32", each([](float a) -> float { return 1 / std::sqrt(double{flushed(a)}); })},
    {"v_exp_f32", each([](float a) { return flushed(power_of_two(a)); })},
    {"v_log_f32", each([](float a) { return std::log2(flushed(a)); })},
    {"v_sin_f32", each([](float a) { return sine(a); })},
    {"v_cos_f32", each([](float a) { return cosine(a); })},

    {"v_rcp_f16", each([](Half a) -> Half { return 1 / a; })},
    {"v_sqrt_f16", each([](Half a) -> Half { return std::sqrt(a.value); })},
    {"v_rsq_f16", each([](Half a) -> Half { return 1 / std::sqrt(a.value); })},
    {"v_exp_f16", each([](Half a) -> Half { return power_of_two(a); })},
    {"v_log_f16", each([](Half a) -> Half { return std::log2(a.value); })},
    {"v_sin_f16", each([](Half a) -> Half { return sine(a); })},
    {"v_cos_f16", each([](Half a) -> Half { return cosine(a); })},

    {"v_rcp_f64", each([](double a) { return 1 / a; })},
    {"v_sqrt_f64", each([](double a) { return std::sqrt(a); })},
    {"v_rsq_f64", each([](double a) { return 1 / std::sqrt(a); })},
    {"v_trig_preop_f64", each([](double a, u32 part) { return part_of_two_over_pi(a, part); })},
};

}  // namespace

std::span<const VectorOp> transcendental_ops() { return kTranscendentalOps; }

}  // namespace emulator
