"""gfx950's scaled conversions, and the mode in which narrow results saturate."""

import math

from support.instruction_cases.formats import FORMATS, format_of
from support.instruction_cases.model import LANES, Case, vector

SMALL = {"fp8": "fp8ocp", "bf8": "bf8ocp", "fp4": "fp4"}
SATURATE = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1"


def factor(scale):
    """The scale's exponent alone."""
    return 2.0 ** (max(math.frexp(scale)[1] - 1, -127) if scale else -127)


def has_factor(*operands):
    return math.isfinite(operands[-1])


def limited(value, name, *, infinity_too=False):
    largest = FORMATS[name].decode(FORMATS[name].largest)
    is_kept = math.isnan(value) or (math.isinf(value) and not infinity_too)
    return value if is_kept else min(max(value, -largest), largest)


def cases():
    for family in (widening, narrowing, saturating):
        yield from family()


def widening():
    for k, own in SMALL.items():
        # The second half, or the third byte.
        first, choice, count = (4, "[0,1,0]", 8) if k == "fp4" else (2, "[1,0,0]", 4)

        def two(a, scale, first=first):
            return [each * factor(scale) for each in a[first : first + 2]]

        for wide in ("f32", "f16", "bf16"):
            name = f"v_cvt_scalef32_pk_{wide}_{k} op_sel:{choice}"
            yield vector(name, two, f"{wide}x2 {own}x{count} f32", where=has_factor)
    for k in ("fp8", "bf8"):
        four = f"{SMALL[k]}x4"
        yield vector(
            f"v_cvt_scalef32_f32_{k} op_sel:[1,0,0]",
            lambda a, scale: a[1] * factor(scale) if math.isfinite(scale) else math.nan,
            f"f32 {four} f32",
        )
        yield vector(
            f"v_cvt_scalef32_f16_{k} op_sel:[1,1,1]",
            lambda a, scale, old: (old[0], a[3] * factor(scale)),
            f"f16x2 {four} f32 old:f16x2",
            where=lambda _, scale, old: math.isfinite(scale),
        )


def narrowed(k, wide, start=""):
    """The result goes into the register's last half, or its last byte."""
    own, number = SMALL[k], format_of(wide)
    whole = format_of(f"{own}x{8 if k == 'fp4' else 4}")
    operands = "v0, v2, v4" if wide == "f32" else "v0, v4"
    choice = "[0,0,1,1]" if k == "fp4" else "[0,0,0,1]" if wide == "f32" else "[0,0,1]"

    def prepare(state, random):
        for lane in LANES:
            for place in (0, 2):
                pair = [number.sample(random) for _ in range(2)]
                state.write(place, lane, pair[0] if wide == "f32" else pair[0] | pair[1] << 16)
            state.write(4, lane, format_of("f32").encode(random.uniform(-40, 40)))

    def effect(state):
        for lane in state.active:
            first = state.read(0, lane)
            codes = (first, state.read(2, lane) if wide == "f32" else first >> 16)
            scale = factor(format_of("f32").decode(state.read(4, lane)))
            values = [number.decode(code % 2**number.bits) / scale for code in codes]
            if k == "fp4":
                # With no NaN of its own, it has the largest number for one.
                values = [math.inf if math.isnan(each) else each for each in values]
            if start or k == "fp4":
                values = [limited(each, own, infinity_too=True) for each in values]
            kept = whole.split(state.read(6, lane))[:-2]
            state.write(6, lane, whole.join([*kept, *map(whole.part.encode, values)]))

    text = f"{start}v_cvt_scalef32_pk_{k}_{wide} v6, {operands} op_sel:{choice}"
    return Case(text, effect, prepare, result=whole)


def narrowing():
    for k in SMALL:
        for wide in ("f32", "f16", "bf16"):
            yield narrowed(k, wide)
        yield narrowed(k, "f32", f"{SATURATE}; ")


def saturating():
    yield vector(f"{SATURATE}; v_cvt_f16_f32 v6, v0", lambda a: limited(a, "f16"), "f16 f32")
    for k, own, archs in (
        ("f16", "f16", ()),
        ("bf16", "bf16", ()),
        ("fp8", "fp8fnuz", ("gfx942",)),
        ("bf8", "bf8ocp", ("gfx950",)),
    ):
        yield vector(
            f"{SATURATE}; v_cvt_pk_{k}_f32 v6, v0, v2",
            lambda a, b, own=own: (limited(a, own), limited(b, own)),
            f"{own}x2 f32 f32",
            keeps=True,
            archs=archs,
        )
