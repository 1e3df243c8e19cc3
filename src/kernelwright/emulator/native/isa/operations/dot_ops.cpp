// Dot products of the parts of two registers, added to a third.

#include "isa/common/lanewise.h"

namespace emulator {
namespace {

// T is the type of the sum. Each part has `bits` bits, and is extended as T is.
template <typename T, int bits>
struct Dot {
  static i64 exact(T a, T b, T sum) {
    i64 total = sum;
    for (int shift = 0; shift < 32; shift += bits) {
      total += i64{bit_field(a, shift, bits)} * bit_field(b, shift, bits);
    }
    return total;
  }
  static constexpr Operation wrapping = each([](T a, T b, T c) -> T { return exact(a, b, c); });
  static constexpr Operation clamped =
      each([](T a, T b, T c) { return saturate<T>(exact(a, b, c)); });
};

template <auto widen>
float float_dot(u32 a, u32 b, float sum) {
  return double{widen(a)} * widen(b) + double{widen(a >> 16)} * widen(b >> 16) + sum;
}

// gfx90a flushes denormals here, whatever the mode says.
float flushed_half(u16 bits) { return flushed(from_half(bits), kSmallestNormalHalf); }

constexpr VectorOp kDotOps[] = {
    {"v_dot2_f32_f16", each([](u32 a, u32 b, float c) { return float_dot<from_half>(a, b, c); }),
     Flow::any, kCdna3},
    {"v_dot2_f32_f16", each([](u32 a, u32 b, float c) {
       return flushed(float_dot<flushed_half>(a, b, flushed(c)));
     })},
    {"v_dot2_f32_bf16", each([](u32 a, u32 b, float c) { return float_dot<from_bfloat>(a, b, c); }),
     Flow::any, kCdna4},
    {"v_dot2_i32_i16", Dot<i32, 16>::wrapping, Flow::words},
    {"v_dot2_u32_u16", Dot<u32, 16>::wrapping, Flow::words},
    {"v_dot4_i32_i8", Dot<i32, 8>::wrapping, Flow::words},
    {"v_dot4_u32_u8", Dot<u32, 8>::wrapping, Flow::words},
    {"v_dot8_i32_i4", Dot<i32, 4>::wrapping, Flow::words},
    {"v_dot8_u32_u4", Dot<u32, 4>::wrapping, Flow::words},
    {"v_dot2_i32_i16 clamp", Dot<i32, 16>::clamped},
    {"v_dot2_u32_u16 clamp", Dot<u32, 16>::clamped},
    {"v_dot4_i32_i8 clamp", Dot<i32, 8>::clamped},
    {"v_dot4_u32_u8 clamp", Dot<u32, 8>::clamped},
    {"v_dot8_i32_i4 clamp", Dot<i32, 4>::clamped},
    {"v_dot8_u32_u4 clamp", Dot<u32, 4>::clamped},
};

}  // namespace

std::span<const VectorOp> dot_ops() { return kDotOps; }

}  // namespace emulator
