"""Vector arithmetic on floats, conversions, and the modifiers and constants of floats."""

import math
import operator
from dataclasses import replace
from fractions import Fraction

from support.instruction_cases.formats import format_of
from support.instruction_cases.model import LANES, vector

F16, F32 = format_of("f16"), format_of("f32")
TESTS = {name: getattr(operator, name) for name in ("lt", "eq", "le", "gt", "ge")}
TESTS |= {"lg": lambda a, b: a < b or a > b}
TESTS |= {f"n{name}": lambda a, b, f=f: not f(a, b) for name, f in TESTS.items()}
TESTS |= {"o": lambda a, b: not has_nan(a, b), "u": lambda a, b: has_nan(a, b)}
TESTS |= {"f": lambda *_: False, "tru": lambda *_: True}
# As LLVM divides. The steps before v_div_fmas refine a reciprocal and a quotient.
DIVISIONS = {
    "f32": (
        "v_div_scale_f32 v20, vcc, v2, v2, v0; v_rcp_f32 v21, v20; "
        "v_div_scale_f32 v22, vcc, v0, v2, v0; v_fma_f32 v23, -v20, v21, 1.0; "
        "v_fma_f32 v21, v23, v21, v21; v_mul_f32 v23, v22, v21; v_fma_f32 v24, -v20, v23, v22; "
        "v_fma_f32 v23, v24, v21, v23; v_fma_f32 v20, -v20, v23, v22; "
        "v_div_fmas_f32 v20, v20, v21, v23; v_div_fixup_f32 v6, v20, v2, v0"
    ),
    "f64": (
        "v_div_scale_f64 v[20:21], vcc, v[2:3], v[2:3], v[0:1]; v_rcp_f64 v[22:23], v[20:21]; "
        "v_fma_f64 v[24:25], -v[20:21], v[22:23], 1.0; v_fmac_f64 v[22:23], v[22:23], v[24:25]; "
        "v_div_scale_f64 v[26:27], vcc, v[0:1], v[2:3], v[0:1]; "
        "v_mul_f64 v[28:29], v[26:27], v[22:23]; "
        "v_fma_f64 v[24:25], -v[20:21], v[28:29], v[26:27]; "
        "v_div_fmas_f64 v[24:25], v[24:25], v[22:23], v[28:29]; "
        "v_div_fixup_f64 v[6:7], v[24:25], v[2:3], v[0:1]"
    ),
}


def cases():
    for kind in ("f16", "f32", "f64"):
        yield from of_format(kind)
    for kind in ("f16", "f32"):
        yield from of_narrow_format(kind)
    for family in (products, divisions, conversions, eight_bits, packed, modifiers):
        yield from family()


def has_nan(*values):
    return any(map(math.isnan, values))


def is_ordinary(*values):
    return all(math.isfinite(each) and each for each in values)


def fma(a, b, c):
    if not is_ordinary(a, b):
        return a * b + c
    return Fraction(a) * Fraction(b) + Fraction(c) if math.isfinite(c) else c


def divide(a, b):
    if is_ordinary(a, b):
        return Fraction(a) / Fraction(b)
    return a / b if b else a * math.copysign(math.inf, b)


def ordered(*values):
    """Without the NaNs, unless there are only those, and with -0 before +0."""
    numbers = [each for each in values if not math.isnan(each)] or values
    return sorted(numbers, key=lambda each: (each, math.copysign(1, each)))


def whole(function, a):
    return math.copysign(function(a), a) if math.isfinite(a) else a


def ldexp(a, exponent):
    return Fraction(a) * Fraction(2) ** min(max(exponent, -3000), 3000) if is_ordinary(a) else a


def root(a):
    return math.nan if a < 0 else math.sqrt(a)


def sine(turns):
    if turns % Fraction(1, 2) == 0:
        return 0.0
    # Near a zero, only the distance from it keeps enough bits.
    halves = round(2 * turns)
    return math.sin(math.tau * (turns - Fraction(halves, 2))) * (-1) ** (halves % 2)


def class_of(a, number_format):
    if math.isnan(a):
        return 1
    rank = 3 if math.isinf(a) else 2 if number_format.flush(a) else int(a != 0)
    return 6 + rank if math.copysign(1, a) > 0 else 5 - rank


def of_format(k):
    number, exponent = format_of(k), "i16" if k == "f16" else "i32"
    below_one = number.decode(number.encode(1) - 1)
    # Only the forms for floats flush denormals, whatever the mode.
    flush = number.flush if k == "f32" else lambda a: a
    yield vector(f"v_add_{k}", lambda a, b: a + b)
    yield vector(f"v_mul_{k}", lambda a, b: a * b)
    yield vector(f"v_fma_{k}", fma, keeps=True)
    yield vector(f"v_min_{k}", lambda a, b: ordered(a, b)[0])
    yield vector(f"v_max_{k}", lambda a, b: ordered(a, b)[-1])
    for name, f in {
        "floor": math.floor,
        "ceil": math.ceil,
        "trunc": math.trunc,
        "rndne": round,
    }.items():
        yield vector(f"v_{name}_{k}", lambda a, f=f: whole(f, a))
    yield vector(f"v_fract_{k}", lambda a: min(a % 1, below_one) if math.isfinite(a) else math.nan)
    yield vector(f"v_ldexp_{k}", ldexp, f"{k} {k} {exponent}")
    yield vector(f"v_frexp_mant_{k}", lambda a: math.frexp(a)[0])
    yield vector(f"v_frexp_exp_{exponent}_{k}", lambda a: math.frexp(a)[1], f"{exponent} {k}")
    yield vector(f"v_rcp_{k}", lambda a: flush(divide(1, flush(a))), ulps=1)
    yield vector(f"v_sqrt_{k}", lambda a: root(flush(a)), ulps=1)
    yield vector(f"v_rsq_{k}", lambda a: divide(1, root(flush(a))), ulps=1)
    for name, f in TESTS.items():
        yield vector(f"v_cmp_{name}_{k}", lambda a, b, f=f: f(a, b), f"mask {k} {k}")
    yield vector(f"v_cmp_class_{k}", lambda a, b: b >> class_of(a, number) & 1, f"mask {k} b32")


def of_narrow_format(k):
    flush = F32.flush if k == "f32" else lambda a: a

    def logarithm(a):
        return math.log2(a) if a > 0 else -math.inf if a == 0 else math.nan

    yield vector(f"v_sub_{k}", lambda a, b: a - b)
    yield vector(f"v_subrev_{k}", lambda a, b: b - a)
    yield vector(f"v_min3_{k}", lambda a, b, c: ordered(a, b, c)[0], keeps=True)
    yield vector(f"v_max3_{k}", lambda a, b, c: ordered(a, b, c)[-1], keeps=True)
    yield vector(f"v_med3_{k}", lambda a, b, c: ordered(a, b, c)[not has_nan(a, b, c)], keeps=True)
    yield vector(f"v_exp_{k}", lambda a: flush(2.0 ** min(a, 200)), ulps=1)
    yield vector(f"v_log_{k}", lambda a: logarithm(flush(a)), ulps=1)
    in_range = {"where": lambda a: abs(a) <= 256, "ulps": 1}
    yield vector(f"v_sin_{k}", lambda a: sine(Fraction(a)), **in_range)
    yield vector(f"v_cos_{k}", lambda a: sine(Fraction(a) + Fraction(1, 4)), **in_range)


def products():
    def unfused(number):
        def step(value):
            return number.flush(number.round(value))

        return lambda a, b, c: step(step(step(a) * step(b)) + step(c))

    # 0x4248 and 0x40490000 are both 3.140625.
    for name, k, f in (
        ("fma", "f32", fma),
        ("mad", "f32", unfused(F32)),
        ("mad", "f16", unfused(F16)),
    ):
        literal, short = ("0x4248" if k == "f16" else "0x40490000"), name.replace("mad", "ma")
        yield vector(f"v_{name}_{k}", f, keeps=True)
        yield vector(f"v_{short}c_{k}", f, f"{k} {k} {k} old:{k}")
        yield vector(f"v_{name}ak_{k} v6, v0, v2, {literal}", lambda a, b, f=f: f(a, b, 3.140625))
        yield vector(f"v_{name}mk_{k} v6, v0, {literal}, v2", lambda a, b, f=f: f(a, 3.140625, b))
    yield vector("v_fmac_f64", fma, "f64 f64 f64 old:f64")
    yield vector("v_mad_legacy_f16", unfused(F16))
    yield vector("v_fma_legacy_f16", fma)
    yield vector("v_mul_legacy_f32", lambda a, b: a * b if a and b else 0.0)
    for k in ("f16", "bf16"):

        def whole_numbers(state, random, k=k):
            """The manual does not say where the sum is rounded, so these need no rounding."""
            pair = format_of(f"{k}x2")
            for lane in LANES:
                a, b = ([random.randint(1, 99), random.randint(-99, -1)] for _ in range(2))
                state.v[0][lane], state.v[2][lane] = pair.encode(a), pair.encode(b[::-1])
                state.v[4][lane] = state.v[6][lane] = F32.encode(lane)

        for name, total in (("v_dot2", "f32"), ("v_dot2c", "old:f32")):
            types = f"f32 {k}x2 {k}x2 {total}"
            case = vector(f"{name}_f32_{k}", lambda a, b, c: a[0] * b[0] + a[1] * b[1] + c, types)
            yield replace(case, prepare=whole_numbers)


def two_over_pi(bits):
    """As an integer with so many bits after the point. Machin's formula gives π."""
    one = 1 << bits + 64

    def arctan_of_inverse(n):
        return sum((-1) ** k * (one // n ** (2 * k + 1) // (2 * k + 1)) for k in range(bits // 4))

    return (2 * one << bits) // (16 * arctan_of_inverse(5) - 4 * arctan_of_inverse(239))


def divisions():
    yield vector("v_rcp_iflag_f32", lambda a: F32.flush(divide(1, F32.flush(a))), ulps=1)
    for k, steps in DIVISIONS.items():
        text = f"s_mov_b64 s[52:53], vcc; {steps}; s_mov_b64 vcc, s[52:53]"
        yield vector(text, divide, f"{k} {k} {k}", runs=8)
    for name in ("v_div_fixup_f16", "v_div_fixup_legacy_f16"):
        yield vector(
            name,
            lambda q, d, n: math.copysign(q, d * n) if is_ordinary(d, n) else divide(n, d),
            where=lambda q, *_: not math.isnan(q),
            keeps="legacy" not in name,
        )
    digits = two_over_pi(1200)

    def segment(a, part):
        exponent = math.frexp(a)[1] + 1022
        shift = part * 53 + max(exponent - 1077, 0)
        bits = (digits << shift >> 1200 - 53) % 2**53
        return ldexp(bits, 128 * (exponent >= 1968) - 53 - shift)

    yield vector(
        "v_trig_preop_f64", segment, "f64 f64 u32", where=lambda a, n: is_ordinary(a) and n < 3
    )


def conversions():
    for to, source in (
        ("f32", "f16"),
        ("f16", "f32"),
        ("f32", "f64"),
        ("f64", "f32"),
        ("f32", "bf16"),
    ):
        yield vector(f"v_cvt_{to}_{source}", lambda a: a, f"{to} {source}")

    def to_integer(kind, function):
        return lambda a: 0 if math.isnan(a) else format_of(kind).clamp(whole(function, a))

    for k, bits in (("f16", 16), ("f32", 32), ("f64", 32)):
        for kind in (f"i{bits}", f"u{bits}"):
            yield vector(f"v_cvt_{k}_{kind}", lambda a: a, f"{k} {kind}")
            yield vector(f"v_cvt_{kind}_{k}", to_integer(kind, math.trunc), f"{kind} {k}")
    half_up = to_integer("i32", lambda a: math.floor(Fraction(a) + Fraction(1, 2)))
    yield vector("v_cvt_rpi_i32_f32", half_up, "i32 f32")
    yield vector("v_cvt_flr_i32_f32", to_integer("i32", math.floor), "i32 f32")
    for n in range(4):
        yield vector(f"v_cvt_f32_ubyte{n}", lambda a, n=n: a[n], "f32 u8x4")
    for k in ("f16", "bf16"):
        yield vector(f"v_cvt_pk_{k}_f32", lambda a, b: (a, b), f"{k}x2 f32 f32")
    yield vector(
        "v_cvt_pkrtz_f16_f32",
        lambda a, b: [F16.decode(F16.encode(each, math.trunc)) for each in (a, b)],
        "f16x2 f32 f32",
    )
    yield vector("v_pack_b32_f16", lambda a, b: (a, b), "f16x2 f16 f16")


def eight_bits():
    for flavour, archs in (("fnuz", ("gfx942",)), ("ocp", ("gfx950",))):
        for k in ("fp8", "bf8"):
            own, many = k + flavour, {"archs": archs, "runs": 8}
            yield vector(f"v_cvt_f32_{k}", lambda a: a, f"f32 {own}", **many)
            yield vector(f"v_cvt_pk_f32_{k}", lambda a: a, f"f32x2 {own}x2", **many)
            pack = f"{own}x2 f32 f32"
            yield vector(f"v_cvt_pk_{k}_f32", lambda a, b: (a, b), pack, keeps=True, **many)


def packed():
    for name, n in (("minimum3", 0), ("maximum3", -1)):

        def pick(a, b, c, n=n):
            return math.nan if has_nan(a, b, c) else ordered(a, b, c)[n]

        yield vector(f"v_{name}_f32", pick)
        yield vector(f"v_pk_{name}_f16", lambda a, b, c, f=pick: map(f, a, b, c), "f16x2 " * 4)
    for k in ("f16", "f32"):
        yield vector(f"v_pk_fma_{k}", lambda a, b, c: map(fma, a, b, c), f"{k}x2 " * 4)
        yield vector(
            f"v_pk_add_{k} op_sel:[1,0] op_sel_hi:[0,1] neg_lo:[1,0] neg_hi:[0,1]",
            lambda a, b: (-a[1] + b[0], a[0] - b[1]),
            f"{k}x2 " * 3,
        )
    yield vector("v_pk_fmac_f16", lambda a, b, c: map(fma, a, b, c), "f16x2 f16x2 f16x2 old:f16x2")
    mixed = "op_sel:[1,0,0] op_sel_hi:[1,0,1]"
    yield vector(f"v_fma_mix_f32 {mixed}", lambda a, b, c: fma(a[1], b, c), "f32 f16x2 f32 f16")
    halves = "f16x2 f32 f32 f32 old:f16x2"
    yield vector("v_fma_mixlo_f16", lambda a, b, c, old: (F32.round(fma(a, b, c)), old[1]), halves)
    yield vector("v_fma_mixhi_f16", lambda a, b, c, old: (old[0], F32.round(fma(a, b, c))), halves)


def modifiers():
    for k, out, a, b in (
        ("f16", "v6", "v0", "v2"),
        ("f32", "v6", "v0", "v2"),
        ("f64", "v[6:7]", "v[0:1]", "v[2:3]"),
    ):
        yield vector(f"v_mul_{k} {out}, -abs({a}), -{b}", lambda a, b: abs(a) * b)
        yield vector(f"v_add_{k} clamp", lambda a, b: min(a + b, 1) if a + b > 0 else 0)
        # A kernel starts in IEEE mode, which turns these off.
        yield vector(f"v_add_{k} mul:2", lambda a, b: a + b)
        inverse = "0.15915494309189532" if k == "f64" else "0.15915494"
        for text in ("0.5", "1.0", "2.0", "4.0", "-0.5", "-1.0", "-2.0", "-4.0", inverse):
            value = format_of(k).round(float(text))
            yield vector(f"v_mul_{k} {out}, {text}, {a}", lambda a, value=value: value * a, runs=1)
    yield vector(
        "v_fmac_f64 v[6:7], 0x40490000, v[0:1]", lambda a, c: fma(50.0, a, c), "f64 f64 old:f64"
    )
