// Rounding modes, flushed denormals, and the floats of 8 bits.
#include <cfenv>

#include "compare.h"

#define IN_MODE(mode, instruction)                                 \
  VALU(float, "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 8), " mode \
              "\n"                                                 \
              "s_nop 1\n" instruction "\ns_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 8), 0xf0")

inline float product_rounded(int rounding, volatile float a, volatile float b) {
  std::fesetround(rounding);
  const volatile float product = a * b;
  std::fesetround(FE_TONEAREST);
  return product;
}

inline float without_denormal(float value) {
  return std::abs(value) < 0x1p-126f ? value * 0.f : value;
}

void modes() {
  DEFINED(float, IN_MODE("0xf1", "v_mul_f32 %0, %1, %2"), product_rounded(FE_UPWARD, a, b));
  DEFINED(float, IN_MODE("0xf2", "v_mul_f32 %0, %1, %2"), product_rounded(FE_DOWNWARD, a, b));
  DEFINED(float, IN_MODE("0xf3", "v_mul_f32 %0, %1, %2"), product_rounded(FE_TOWARDZERO, a, b));
  DEFINED(float, IN_MODE("0xc0", "v_add_f32 %0, %1, %2"),
          without_denormal(without_denormal(a) + without_denormal(b)));
}

// Codes up to 0x7e are finite in both of fp8's formats. gfx942's values are half of gfx950's.
inline float fp8_unit;

inline float fp8_value(u32 code) {
  const int exponent = code >> 3, fraction = code & 7;
  return fp8_unit * (exponent ? std::ldexp(8 + fraction, exponent - 1) : fraction);
}

inline u32 nearest_fp8(float value) {
  u32 best = 0;
  for (u32 code = 1; code < 0x7f; ++code) {
    const float gain = std::abs(fp8_value(best) - value) - std::abs(fp8_value(code) - value);
    if (gain > 0 || (gain == 0 && code % 2 == 0)) best = code;
  }
  return best;
}

#if defined(__gfx942__) || defined(__gfx950__)
#define IF_FP8(expression) expression
#else
#define IF_FP8(expression) 0
#endif

void fp8() {
  hipDeviceProp_t device;
  hipGetDeviceProperties(&device, 0);
  fp8_unit = device.minor == 5 ? 0x1p-9f : 0x1p-10f;
  DEFINED(u32, IF_FP8(__builtin_amdgcn_cvt_f32_fp8(a % 0x7f << 16, 2)), fp8_value(a % 0x7f));
  DEFINED(u32, IF_FP8(-__builtin_amdgcn_cvt_pk_f32_fp8((a % 0x7e + 0x81) << 24, true)[1]),
          fp8_value(a % 0x7e + 1));
  DEFINED(u32, IF_FP8(__builtin_amdgcn_cvt_pk_fp8_f32(0.f, a % 448 / float(2 << b % 12), c, true)),
          u16(c) | nearest_fp8(a % 448 / float(2 << b % 12)) << 24);
}
