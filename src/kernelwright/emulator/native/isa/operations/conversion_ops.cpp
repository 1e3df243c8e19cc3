// Conversions between integers and floats of every width.

#include "isa/common/lanewise.h"

namespace emulator {
namespace {

// Towards zero. Values out of range give the nearest integer, and NaN gives 0.
template <typename Integer>
Integer to_integer(double value) {
  return value != value ? 0 : saturate<Integer>(value);
}

u32 shifted_bytes(i32 a, i32 b, u32 shift, i32 lowest) {
  const auto byte = [&](i32 value) -> u8 {
    return median(value >> shift % 32, lowest, lowest + 255);
  };
  return byte(a) | byte(b) << 8;
}

constexpr VectorOp kConversionOps[] = {
    {"v_cvt_f32_i32", each([](i32 a) -> float { return a; })},
    {"v_cvt_f32_u32", each([](u32 a) -> float { return a; })},
    {"v_cvt_f64_i32", each([](i32 a) -> double { return a; })},
    {"v_cvt_f64_u32", each([](u32 a) -> double { return a; })},
    {"v_cvt_f16_i16", each([](i16 a) -> Half { return a; })},
    {"v_cvt_f16_u16", each([](u16 a) -> Half { return a; })},
    {"v_cvt_f32_ubyte0", each([](u32 a) -> float { return u8(a); }), Flow::words},
    {"v_cvt_f32_ubyte1", each([](u32 a) -> float { return u8(a >> 8); }), Flow::words},
    {"v_cvt_f32_ubyte2", each([](u32 a) -> float { return u8(a >> 16); }), Flow::words},
    {"v_cvt_f32_ubyte3", each([](u32 a) -> float { return u8(a >> 24); }), Flow::words},

    {"v_cvt_i32_f32", each([](float a) { return to_integer<i32>(a); })},
    {"v_cvt_u32_f32", each([](float a) { return to_integer<u32>(a); })},
    {"v_cvt_i32_f64", each([](double a) { return to_integer<i32>(a); })},
    {"v_cvt_u32_f64", each([](double a) { return to_integer<u32>(a); })},
    {"v_cvt_i16_f16", each([](Half a) { return to_integer<i16>(a); })},
    {"v_cvt_u16_f16", each([](Half a) { return to_integer<u16>(a); })},
    {"v_cvt_flr_i32_f32", each([](float a) { return to_integer<i32>(std::floor(a)); })},
    {"v_cvt_rpi_i32_f32", each([](float a) { return to_integer<i32>(std::floor(a + 0.5)); })},

    {"v_cvt_f32_f16", each([](Half a) { return a != a ? quieted(a.value) : a.value; })},
    {"v_cvt_f16_f32", each([](float a) -> Half { return a; })},
    {"v_cvt_f32_f64", each([](double a) -> float { return a; })},
    {"v_cvt_f64_f32", each([](float a) -> double { return a; })},
    {"v_cvt_f32_bf16", each([](u16 a) { return from_bfloat(a); }), Flow::any, kCdna4},

    {"v_cvt_pk_f16_f32", each([](float a, float b, Saturation mode) {
       return join_halves(mode.half(a), mode.half(b));
     }),
     Flow::halves, kCdna4},
    {"v_cvt_pk_bf16_f32", each([](float a, float b, Saturation mode) {
       return join_halves(mode.bfloat(a), mode.bfloat(b));
     }),
     Flow::halves, kCdna4},
    {"v_cvt_pkrtz_f16_f32", each([](float a, float b) {
       return join_halves(to_half_directed(a, false), to_half_directed(b, false));
     }),
     Flow::halves},
    {"v_cvt_pk_i16_i32",
     each([](i32 a, i32 b) { return join_halves(saturate<i16>(a), saturate<i16>(b)); }),
     Flow::halves},
    {"v_cvt_pk_u16_u32",
     each([](u32 a, u32 b) { return join_halves(saturate<u16>(a), saturate<u16>(b)); }),
     Flow::halves},
    {"v_sat_pk_u8_i16",
     each([](u32 a) -> u16 { return shifted_bytes(i16(a), i16(a >> 16), 0, 0); }), Flow::bytes},
    {"v_ashr_pk_u8_i32",
     each([](i32 a, i32 b, u32 shift) -> u16 { return shifted_bytes(a, b, shift, 0); }),
     Flow::bytes, kCdna4},
    {"v_ashr_pk_i8_i32",
     each([](i32 a, i32 b, u32 shift) -> u16 { return shifted_bytes(a, b, shift, -128); }),
     Flow::bytes, kCdna4},
};

}  // namespace

std::span<const VectorOp> conversion_ops() { return kConversionOps; }

}  // namespace emulator
