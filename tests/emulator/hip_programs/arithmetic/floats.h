#include "compare.h"

// These builtins have no form for halves on the host, so the host works in doubles.
#define EXACT(T, builtin) \
  DEFINED(T, __builtin_elementwise_##builtin(a), T(__builtin_elementwise_##builtin(double(a))))

// Which zero fmin gives is not fixed by C, so adding zero removes the sign.
template <typename T>
void floats_of() {
  SAME(T, T(a + b));
  SAME(T, T(-a - (b < 0 ? -b : b) * T(2)));
  SAME(T, T(T(a * b) - c));
  SAME(T, T(a / b));
  DEFINED(T, __builtin_elementwise_fma(a, b, c),
          sizeof(T) == 4 ? T(std::fmaf(a, b, c)) : T(std::fma(double(a), double(b), double(c))));
  DEFINED(T, T(__builtin_elementwise_min(a, __builtin_elementwise_max(b, c)) + T(0)),
          T(std::fmin(double(a), std::fmax(double(b), double(c))) + 0));
  SAME(T, (a < b) + 2 * !(a <= c) + 4 * (b == c) + 8 * (a != c) + 16 * !(c > b) + 32 * (b >= a) +
              64 * (a < b || a > b));
  SAME(T, __builtin_isnormal(a) + 2 * !!__builtin_isinf(b) + 4 * __builtin_isnan(c) +
              8 * __builtin_isfpclass(a, 0x0b0));
  EXACT(T, floor);
  EXACT(T, ceil);
  EXACT(T, trunc);
  EXACT(T, rint);
}

template <typename T>
__host__ __device__ T split(T value) {
  int exponent;
  const T mantissa = std::frexp(value, &exponent);
  return std::isfinite(value) ? mantissa + exponent : mantissa;
}

void floats() {
  floats_of<float>();
  SAME(float, std::sqrt(a));
  SAME(float, std::ldexp(a, int(bits(b) % 600) - 300));
  SAME(float, split(a));
  SAME(float, std::fmod(a, b));
  DEFINED(float, VALU(float, "v_mul_f32_e64 %0, -|%1|, %2 clamp"),
          -std::abs(a) * b > 0 ? lesser(-std::abs(a) * b, 1.f) : 0);
  DEFINED(float, __builtin_amdgcn_fmed3f(a, -1, 2), a != a ? -1 : clamped(a, -1.f, 2.f));
  DEFINED(float, VALU(float, "v_min_f32 %0, %1, %2"),
          a == b && std::signbit(b) ? b
          : a == b                  ? a
                                    : std::fmin(a, b));
}

void doubles() {
  floats_of<double>();
  SAME(double, std::sqrt(a));
  SAME(double, std::ldexp(a, int(bits(b) % 4400) - 2200));
  SAME(double, split(a));
  SAME(double, a * 3.0 + 0.1);
}

void halves() {
  floats_of<f16>();
  DEFINED(f16, __builtin_fmaf(a, b, float(c) * 1.25f), std::fmaf(a, b, float(c) * 1.25f));
  DEFINED(f16, __builtin_sqrtf16(a), f16(std::sqrt(double(a))));
}

using Halves = f16 __attribute__((ext_vector_type(2)));
using Floats = float __attribute__((ext_vector_type(2)));

// NaNs may differ in their other bits.
template <typename Pair>
__host__ __device__ u64 pair_bits(Pair pair) {
  return (pair.x == pair.x ? bits(+pair.x) : 1) | (pair.y == pair.y ? bits(+pair.y) : 1) << 32;
}

void packed() {
  SAME(f16, pair_bits((Halves{a, b}) * (Halves{c, a}).yx));
  SAME(f16, pair_bits((Halves{a, b}) - (Halves{c, c}) + f16(1)));
  DEFINED(f16,
          pair_bits(__builtin_elementwise_fma((Halves{a, b}), (Halves{-b, c}), (Halves{c, a}))),
          pair_bits((Halves{f16(double(a) * -b + c), f16(double(b) * c + a)})));
  SAME(float, pair_bits((Floats{a, b}) * (Floats{c, a}).yx - 2.f));
  SAME(float,
       pair_bits(__builtin_elementwise_fma((Floats{a, b}), (Floats{-b, c}), (Floats{c, c}))));
}

template <typename Integer, typename T>
__host__ __device__ Integer if_in_range(T value) {
  using Limits = std::numeric_limits<Integer>;
  return double(value) > double(Limits::min()) - 1 && double(value) < double(Limits::max())
             ? Integer(value)
             : 0;
}

template <typename T>
void conversions_of() {
  SAME(T, u64(if_in_range<i32>(a)) + if_in_range<u32>(b) + if_in_range<i16>(c));
  SAME(T, if_in_range<i64>(a) + if_in_range<u64>(b) + if_in_range<u16>(c));
  SAME(i32, T(a));
  SAME(u32, T(a));
  SAME(i16, T(a));
  SAME(u32, T(u8(a >> 16)));
  SAME(T, f16(a));
  SAME(T, float(a));
  SAME(T, double(a));
}

inline u16 bfloat_of(float value) {
  const float down = from_bits<float>(bits(value) & 0xffff0000);
  const u32 rest = bits(value) & 0xffff, odd = bits(down) >> 16 & 1;
  return (bits(down) >> 16) + (rest > 0x8000 || (rest == 0x8000 && odd));
}

void conversions() {
  conversions_of<f16>();
  conversions_of<float>();
  conversions_of<double>();
  SAME(i64, float(a));
  SAME(u64, double(a));
  DEFINED(float, a != a ? 0 : u16(bits(__bf16(a))), a != a ? u16(0) : bfloat_of(a));
  DEFINED(float, VALU(i32, "v_cvt_i32_f32 %0, %1"),
          a != a ? 0 : i32(clamped<double>(a, INT32_MIN, INT32_MAX)));
  DEFINED(float, VALU(u32, "v_cvt_u32_f32 %0, %1"),
          a != a ? 0 : u32(clamped<double>(a, 0, UINT32_MAX)));
  DEFINED(float, f16(__builtin_amdgcn_cvt_pkrtz(b, a).y),
          from_bits<f16>(bits(f16(a)) - (std::abs(float(f16(a))) > std::abs(a))));
}

inline double flushed(float value) { return std::abs(value) < 0x1p-126f ? value * 0.f : value; }

// First single instructions, within the ISA's error. Then the device library's functions, which
// are made of them, within the errors that HIP states.
void transcendentals() {
  NEAR(float, 1, __builtin_amdgcn_rcpf(a), flushed(1 / flushed(a)));
  NEAR(float, 1, __builtin_amdgcn_rsqf(a), 1 / std::sqrt(flushed(a)));
  NEAR(float, 1, __builtin_amdgcn_exp2f(a), flushed(std::exp2(double(a))));
  NEAR(float, 1, __builtin_amdgcn_logf(a), std::log2(flushed(a)));
  NEAR(float, 1, __builtin_amdgcn_sinf(bits(a) % 997 / 1e3f + 1e-4f),
       std::sin(2 * M_PI * (bits(a) % 997 / 1e3f + 1e-4f)));
  NEAR(float, 1, __builtin_amdgcn_cosf(bits(a) % 997 / 1e3f + 1e-4f),
       std::cos(2 * M_PI * (bits(a) % 997 / 1e3f + 1e-4f)));
  NEAR(f16, 1, __builtin_amdgcn_rsqh(a), 1 / std::sqrt(double(a)));
  NEAR(float, 1, std::exp(a), std::exp(double(a)));
  NEAR(float, 2, std::log(a), std::log(double(a)));
  NEAR(float, 2, std::sin(a), std::sin(double(a)));
  NEAR(float, 2, std::tanh(a), std::tanh(double(a)));
  NEAR(float, 2, std::pow(a, b), std::pow(double(a), double(b)));
  NEAR(double, 1, std::exp(a), expl(a));
  NEAR(double, 1, std::log(a), logl(a));
  NEAR(double, 1, std::cos(a), cosl(a));
  NEAR(double, 1, rsqrt(a), 1 / sqrtl(a));
}
