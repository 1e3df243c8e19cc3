"""Vector arithmetic on integers and bits, and the modifiers that select parts of a register."""

import operator

from support.instruction_cases.formats import format_of
from support.instruction_cases.model import bit_field, first_set, reverse, vector

I16, U16, I8, U8 = map(format_of, ("i16", "u16", "i8", "u8"))
RELATIONS = {name: getattr(operator, name) for name in ("lt", "eq", "le", "gt", "ne", "ge")}
RELATIONS |= {"f": lambda *_: False, "t": lambda *_: True}
SUMS = {"add": lambda a, b: a + b, "sub": lambda a, b: a - b, "subrev": lambda a, b: b - a}
PARTS = {f"BYTE_{n}": (8 * n, 8) for n in range(4)}
PARTS |= {"WORD_0": (0, 16), "WORD_1": (16, 16), "DWORD": (0, 32)}


def cases():
    for family in (sums, products, orders, logic, shifts, dots, packed, sub_dword):
        yield from family()


def carried(exact):
    return exact, not 0 <= exact < 2**32


def sums():
    for kind in ("u32", "i32", "u16", "i16"):
        for name in SUMS if kind[0] == "u" else ("add", "sub"):
            f, clamp, keeps = SUMS[name], format_of(kind).clamp, kind == "i16"
            yield vector(f"v_{name}_{kind}", f, keeps=keeps)
            yield vector(
                f"v_{name}_{kind} clamp", lambda a, b, f=f, c=clamp: c(f(a, b)), keeps=keeps
            )
    for name, f in SUMS.items():
        yield vector(f"v_{name}_co_u32", lambda a, b, f=f: carried(f(a, b)), "u32+mask u32 u32")
    with_carry = "u32+mask u32 u32 mask"
    yield vector("v_addc_co_u32", lambda a, b, c: carried(a + b + c), with_carry)
    yield vector("v_subb_co_u32", lambda a, b, c: carried(a - b - c), with_carry)
    yield vector("v_subbrev_co_u32", lambda a, b, c: carried(b - a - c), with_carry)
    yield vector("v_add3_u32", lambda a, b, c: a + b + c)
    yield vector("v_xad_u32", lambda a, b, c: (a ^ b) + c)
    yield vector("v_lshl_add_u32", lambda a, b, c: (a << b % 32) + c)
    yield vector("v_add_lshl_u32", lambda a, b, c: a + b << c % 32)
    for n in (0, 3):
        text = f"v_lshl_add_u64 v[6:7], v[0:1], {n}, v[2:3]"
        yield vector(text, lambda a, b, n=n: (a << n) + b)
    for name, parts in (("u32", "u32x1"), ("u16", "u16x2"), ("u8", "u8x4")):
        types = f"u32 {parts} {parts} u32"
        yield vector(
            f"v_sad_{name}", lambda a, b, c: sum(map(abs, map(operator.sub, a, b)), c), types
        )


def products():
    yield vector("v_mul_lo_u32", lambda a, b: a * b)
    yield vector("v_mul_lo_u16", lambda a, b: a * b)
    for k in "ui":

        def of_24(a, b, k=k):
            return bit_field(a, 0, 24, k == "i") * bit_field(b, 0, 24, k == "i")

        def clamped(a, b, c, k=k):
            return format_of(f"{k}16").clamp(a * b + c)

        yield vector(f"v_mul_hi_{k}32", lambda a, b: a * b >> 32)
        yield vector(f"v_mul_{k}32_{k}24", of_24, "b32 b32 b32")
        yield vector(f"v_mul_hi_{k}32_{k}24", lambda a, b, f=of_24: f(a, b) >> 32, "b32 b32 b32")
        yield vector(f"v_mad_{k}32_{k}24", lambda a, b, c, f=of_24: f(a, b) + c, "b32 b32 b32 b32")
        yield vector(f"v_mad_{k}32_{k}16", lambda a, b, c: a * b + c, f"b32 {k}16 {k}16 b32")
        wide = f"{k}64+mask {k}32 {k}32 {k}64"
        yield vector(f"v_mad_{k}64_{k}32", lambda a, b, c: (a * b + c, a * b + c >> 64 & 1), wide)
        yield vector(f"v_mad_{k}16", lambda a, b, c: a * b + c, keeps=True)
        yield vector(f"v_mad_{k}16 clamp", clamped, keeps=True)
        yield vector(f"v_mad_legacy_{k}16", lambda a, b, c: a * b + c)
    text = "v_mad_u16 v6, v0, v2, v4 op_sel:[1,0,1,1]"
    types = "u16x2 u16x2 u16x2 u16x2 old:u16x2"
    yield vector(text, lambda a, b, c, old: (old[0], a[1] * b[0] + c[1]), types)


def orders():
    for kind in ("u32", "i32", "u16", "i16"):
        yield vector(f"v_min_{kind}", lambda a, b: min(a, b))
        yield vector(f"v_max_{kind}", lambda a, b: max(a, b))
        for n, name in enumerate(("min3", "med3", "max3")):
            yield vector(f"v_{name}_{kind}", lambda a, b, c, n=n: sorted([a, b, c])[n], keeps=True)
    for kind in ("u16", "i16", "u32", "i32", "u64", "i64"):
        for name, f in RELATIONS.items():
            yield vector(f"v_cmp_{name}_{kind}", lambda a, b, f=f: f(a, b), f"mask {kind} {kind}")
    yield vector("v_cmpx_lt_i32", lambda a, b: a < b, "mask i32 i32")


def pick_byte(both, selector):
    if selector < 8:
        return both >> 8 * selector
    return -(both >> 16 * (selector - 8) + 15 & 1) if selector < 12 else -(selector > 12)


def logic():
    yield vector("v_mov_b32", lambda a: a)
    yield vector("v_mov_b64", lambda a: a)
    text = "v_accvgpr_write_b32 a0, v0; v_accvgpr_mov_b32 a1, a0; v_accvgpr_read_b32 v6, a1"
    yield vector(text, lambda a: a)
    yield vector("v_cndmask_b32", lambda a, b, c: b if c else a, "b32 b32 b32 mask")
    yield vector("v_not_b32", lambda a: ~a)
    yield vector("v_and_b32", lambda a, b: a & b)
    yield vector("v_or_b32", lambda a, b: a | b)
    yield vector("v_xor_b32", lambda a, b: a ^ b)
    yield vector("v_xnor_b32", lambda a, b: ~(a ^ b))
    yield vector("v_or3_b32", lambda a, b, c: a | b | c)
    yield vector("v_and_or_b32", lambda a, b, c: a & b | c)
    yield vector("v_bfi_b32", lambda a, b, c: a & b | ~a & c)
    # A table is its function of 0xf0, 0xcc and 0xaa.
    for kind in ("b32", "b16"):
        table = 0xF0 & ~0xCC ^ 0xAA
        yield vector(f"v_bitop3_{kind} bitop3:{table}", lambda a, b, c: a & ~b ^ c, keeps=True)
    yield vector("v_bfrev_b32", lambda a: reverse(a, 32))
    yield vector("v_bcnt_u32_b32", lambda a, b: a.bit_count() + b)
    yield vector("v_ffbl_b32", lambda a: first_set(a, range(32)))
    yield vector("v_ffbh_u32", lambda a: first_set(a, range(31, -1, -1)))
    yield vector("v_ffbh_i32", lambda a: first_set(~a if a < 0 else a, range(31, -1, -1)))
    for mask in (0x0F, 0xFF):
        text = f"v_and_b32 v20, {mask * 0x01010101:#x}, v4; v_perm_b32 v6, v0, v2, v20"
        yield vector(
            text,
            lambda a, b, c, mask=mask: [pick_byte(a << 32 | b, each & mask) for each in c],
            "u8x4 b32 b32 u8x4",
        )


def shifts():
    for n in (16, 32, 64):
        for name, kind in (("lshlrev", f"b{n}"), ("lshrrev", f"b{n}"), ("ashrrev", f"i{n}")):
            f = operator.lshift if name == "lshlrev" else operator.rshift
            types = f"{kind} u16 {kind}"
            yield vector(f"v_{name}_{kind}", lambda by, a, f=f, n=n: f(a, by % n), types)
    yield vector("v_lshl_or_b32", lambda a, b, c: a << b % 32 | c)
    yield vector("v_alignbit_b32", lambda a, b, c: (a << 32 | b) >> c % 32)
    yield vector("v_alignbyte_b32", lambda a, b, c: (a << 32 | b) >> c % 4 * 8)
    yield vector("v_bfe_u32", lambda a, b, c: bit_field(a, b % 32, c % 32, False))
    yield vector("v_bfe_i32", lambda a, b, c: bit_field(a, b % 32, c % 32, True))
    yield vector("v_bfm_b32", lambda a, b: (1 << a % 32) - 1 << b % 32)


def dots():
    for count in (2, 4, 8):
        for k in "iu":
            name, parts = f"{k}32_{k}{32 // count}", f"{k}{32 // count}x{count}"
            types, clamp = f"{k}32 {parts} {parts} {k}32", format_of(f"{k}32").clamp

            def dot(a, b, c):
                return sum(map(operator.mul, a, b), c)

            yield vector(f"v_dot{count}_{name}", dot, types)
            yield vector(
                f"v_dot{count}_{name} clamp", lambda a, b, c, f=clamp: f(dot(a, b, c)), types
            )
            if k == "i":
                yield vector(f"v_dot{count}c_{name}", dot, f"i32 {parts} {parts} old:i32")


def packed():
    yield vector("v_cvt_pk_i16_i32", lambda a, b: map(I16.clamp, (a, b)), "i16x2 i32 i32")
    yield vector("v_cvt_pk_u16_u32", lambda a, b: map(U16.clamp, (a, b)), "u16x2 u32 u32")
    yield vector("v_sat_pk_u8_i16", lambda a: map(U8.clamp, a), "u8x2 i16x2")
    for name, clamp in (("u8", U8.clamp), ("i8", I8.clamp)):
        yield vector(
            f"v_ashr_pk_{name}_i32",
            lambda a, b, by, f=clamp: (f(a >> by % 32), f(b >> by % 32)),
            "b8x2 i32 i32 u32",
            keeps=True,
        )
    pairs = "i16x2 i16x2 i16x2"
    yield vector("v_pk_max_i16", lambda a, b: map(max, a, b), pairs)
    yield vector("v_pk_sub_i16 clamp", lambda a, b: map(I16.clamp, map(operator.sub, a, b)), pairs)
    crossed = "v_pk_add_u16 v6, v0, v2 op_sel:[1,0] op_sel_hi:[0,0]"
    yield vector(crossed, lambda a, b: (a[1] + b[0], a[0] + b[0]), pairs)
    yield vector(
        "v_pk_add_u16 v6, v0, 5 op_sel_hi:[1,0]", lambda a: (a[0] + 5, a[1] + 5), "i16x2 i16x2"
    )
    text = "v_pk_mov_b32 v[6:7], v[0:1], v[2:3] op_sel:[1,0]"
    yield vector(text, lambda a, b: (a[1], b[0]), "b32x2 b32x2 b32x2")


def sub_dword():
    for name, (shift, width) in PARTS.items():

        def part(a, is_signed, shift=shift, width=width):
            return bit_field(a, shift, width, is_signed)

        text = f"v_add_u32_sdwa v6, v0, sext(v2) src0_sel:{name} src1_sel:{name}"
        yield vector(text, lambda a, b, f=part: f(a, False) + f(b, True), "b32 b32 b32")
        field = (1 << width) - 1 << shift
        for rest, place in {
            "PAD": lambda a, _, n=shift, field=field: a << n & field,
            "SEXT": lambda a, _, n=shift, width=width: bit_field(a, 0, width, True) << n,
            "PRESERVE": lambda a, old, n=shift, field=field: a << n & field | old & ~field,
        }.items():
            text = f"v_mov_b32_sdwa v6, v0 dst_sel:{name} dst_unused:UNUSED_{rest}"
            yield vector(text, place, "b32 b32 old:b32")
