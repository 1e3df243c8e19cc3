// Arithmetic on integers of 16 bits. The packed instructions run these rows on each half.

#include "isa/common/lanewise.h"

namespace emulator {
namespace {

constexpr Operation kAdd = each([](u16 a, u16 b) -> u16 { return a + b; });
constexpr Operation kSubtract = each([](u16 a, u16 b) -> u16 { return a - b; });
constexpr Operation kMultiplyAdd = each([](u16 a, u16 b, u16 c) -> u16 { return u32{a} * b + c; });

constexpr VectorOp kShortOps[] = {
    {"v_add_u16", kAdd, Flow::carries},
    {"v_add_i16", kAdd, Flow::carries},
    {"v_sub_u16", kSubtract, Flow::carries},
    {"v_sub_i16", kSubtract, Flow::carries},
    {"v_subrev_u16", each([](u16 a, u16 b) -> u16 { return b - a; }), Flow::carries},
    {"v_mul_lo_u16", each([](u16 a, u16 b) -> u16 { return u32{a} * b; }), Flow::carries},
    {"v_mad_u16", kMultiplyAdd, Flow::carries},
    {"v_mad_i16", kMultiplyAdd, Flow::carries},
    {"v_add_u16 clamp", each([](u16 a, u16 b) { return saturate<u16>(a + b); })},
    {"v_add_i16 clamp", each([](i16 a, i16 b) { return saturate<i16>(a + b); })},
    {"v_sub_u16 clamp", each([](u16 a, u16 b) { return saturate<u16>(a - b); })},
    {"v_sub_i16 clamp", each([](i16 a, i16 b) { return saturate<i16>(a - b); })},
    {"v_subrev_u16 clamp", each([](u16 a, u16 b) { return saturate<u16>(b - a); })},
    {"v_mad_u16 clamp", each([](u16 a, u16 b, u16 c) { return saturate<u16>(u32{a} * b + c); })},
    {"v_mad_i16 clamp", each([](i16 a, i16 b, i16 c) { return saturate<i16>(a * b + c); })},

    {"v_lshlrev_b16", each([](u16 shift, u16 a) -> u16 { return a << shift % 16; }), Flow::bits},
    {"v_lshrrev_b16", each([](u16 shift, u16 a) -> u16 { return a >> shift % 16; }), Flow::bits},
    {"v_ashrrev_i16", each([](u16 shift, i16 a) -> i16 { return a >> shift % 16; }), Flow::bits},

    {"v_min_u16", each([](u16 a, u16 b) { return least(a, b); })},
    {"v_min_i16", each([](i16 a, i16 b) { return least(a, b); })},
    {"v_max_u16", each([](u16 a, u16 b) { return greatest(a, b); })},
    {"v_max_i16", each([](i16 a, i16 b) { return greatest(a, b); })},
    {"v_min3_u16", each([](u16 a, u16 b, u16 c) { return least(least(a, b), c); })},
    {"v_min3_i16", each([](i16 a, i16 b, i16 c) { return least(least(a, b), c); })},
    {"v_max3_u16", each([](u16 a, u16 b, u16 c) { return greatest(greatest(a, b), c); })},
    {"v_max3_i16", each([](i16 a, i16 b, i16 c) { return greatest(greatest(a, b), c); })},
    {"v_med3_u16", each([](u16 a, u16 b, u16 c) { return median(a, b, c); })},
    {"v_med3_i16", each([](i16 a, i16 b, i16 c) { return median(a, b, c); })},
};

}  // namespace

std::span<const VectorOp> short_ops() { return kShortOps; }

}  // namespace emulator
