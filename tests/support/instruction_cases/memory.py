"""Loads, stores and atomics.

v14 is 16 times the lane's number. s[48:49] points to `memory`, and v[12:13] is their sum.
"""

import operator

from support.instruction_cases.floats import has_nan, ordered
from support.instruction_cases.formats import format_of
from support.instruction_cases.model import LANES, Case, register, sets

LOADS = {"ubyte": "u8", "sbyte": "i8", "ushort": "u16", "sshort": "i16", "dword": "b32"}
WIDE = {"dwordx2": 64, "dwordx3": 96, "dwordx4": 128}
# The name after global_atomic_ and after ds_, the type, and the new value from the old and the data.
UPDATES = [
    ("swap", "wrxchg", "b", lambda _, data: data),
    ("add", "add", "u", operator.add),
    ("sub", "sub", "u", operator.sub),
    ("and", "and", "b", operator.and_),
    ("or", "or", "b", operator.or_),
    ("xor", "xor", "b", operator.xor),
    ("inc", "inc", "u", lambda old, data: 0 if old >= data else old + 1),
    ("dec", "dec", "u", lambda old, data: data if old == 0 or old > data else old - 1),
    ("smin", "min", "i", min),
    ("umin", "min", "u", min),
    ("smax", "max", "i", max),
    ("umax", "max", "u", max),
]
# gfx90a calls the flag that returns the old value glc, and later targets sc0.
RETURNS = ("glc", "sc0")


def fetch(memory, place, bits):
    return int.from_bytes(memory[place : place + bits // 8], "little")


def put(memory, place, value, bits):
    memory[place : place + bits // 8] = (value % (1 << bits)).to_bytes(bits // 8, "little")


def space_of(text, state):
    return state.shared if "ds_" in text else state.memory


def load(text, bits, offsets=(4,), extend=lambda value: value, stride=16):
    def effect(state):
        for lane in state.active:
            for n, offset in enumerate(offsets):
                value = fetch(space_of(text, state), stride * lane + offset, bits)
                state.write(6 + n * bits // 32, lane, extend(value), max(bits, 32))

    return Case(text, effect)


def store(text, bits, offsets=(4,), shift=0, stride=16):
    def effect(state):
        for lane in state.active:
            for n, offset in enumerate(offsets):
                value = state.read(2 * n, lane, max(bits, 32)) >> shift
                put(space_of(text, state), stride * lane + offset, value, bits)

    return Case(text, effect)


def cases():
    for family in (transfers, shared_transfers, half_loads, other_spaces, scalar_loads, atomics):
        yield from family()


def buffer(records=2048, stride=0, flags=0x20000):
    """Describes `memory` as a buffer, in s[52:55]. It keeps SCC."""
    return (
        f"s_mov_b32 s52, s48; s_pack_ll_b32_b16 s53, s49, {stride}; "
        f"s_mov_b32 s54, {records}; s_mov_b32 s55, {flags}"
    )


def transfers():
    for prefix, address, rest in (
        ("global", "v14", ", s[48:49] offset:4"),
        ("global", "v[12:13]", ", off offset:4"),
        ("flat", "v[12:13]", " offset:4"),
    ):
        for name, kind in LOADS.items():
            number = format_of(kind)
            yield load(
                f"{prefix}_load_{name} v6, {address}{rest}", number.bits, extend=number.decode
            )
        for name, bits in WIDE.items():
            yield load(f"{prefix}_load_{name} {register('v', 6, bits)}, {address}{rest}", bits)
        for name, bits in {"byte": 8, "short": 16, "dword": 32, **WIDE}.items():
            yield store(f"{prefix}_store_{name} {address}, {register('v', 0, bits)}{rest}", bits)
        for name, bits in (("byte", 8), ("short", 16)):
            yield store(f"{prefix}_store_{name}_d16_hi {address}, v0{rest}", bits, shift=16)
    # Lanes that follow each other take the emulator's fast path, as those of 16 bytes above do.
    dense = "v_lshrrev_b32 v20, 3, v14"
    yield load(f"{dense}; global_load_ushort v6, v20, s[48:49] offset:4", 16, stride=2)
    yield store(f"{dense}; global_store_short v20, v0, s[48:49] offset:4", 16, stride=2)
    yield load("v_add_u32 v20, 8, v14; global_load_dword v6, v20, s[48:49] offset:-4", 32)


def shared_transfers():
    for kind in ("u8", "i8", "u16", "i16"):
        number = format_of(kind)
        yield load(f"ds_read_{kind} v6, v14 offset:4", number.bits, extend=number.decode)
    for bits in (8, 16, 32, 64, 96, 128):
        yield store(f"ds_write_b{bits} v14, {register('v', 0, bits)} offset:16", bits, (16,))
        if bits >= 32:
            yield load(f"ds_read_b{bits} {register('v', 6, bits)}, v14 offset:16", bits, (16,))
    yield store("ds_write_b16_d16_hi v14, v0 offset:4", 16, shift=16)
    for bits in (32, 64):
        out, data = (
            register("v", 6, 2 * bits),
            f"{register('v', 0, bits)}, {register('v', 2, bits)}",
        )
        for name, unit, second in (("2", bits // 8, 1), ("2st64", bits * 8, 128 // bits)):
            rest, offsets = f"offset1:{second}", (0, second * unit)
            yield load(f"ds_read{name}_b{bits} {out}, v14 {rest}", bits, offsets)
            yield store(f"ds_write{name}_b{bits} v14, {data} {rest}", bits, offsets)


def half_loads():
    """With ECC, which these GPUs have, the other half of the register is cleared."""
    for name, kind in (("ubyte", "u8"), ("sbyte", "i8"), ("short", "u16")):
        number = format_of(kind)
        for suffix, shift in (("d16", 0), ("d16_hi", 16)):

            def place(value, number=number, shift=shift):
                return number.decode(value) % (1 << 16) << shift

            for text in (
                f"global_load_{name}_{suffix} v6, v14, s[48:49] offset:4",
                f"{buffer()}; buffer_load_{name}_{suffix} v6, v14, s[52:55], 0 offen offset:4",
                f"ds_read_{kind}_{suffix} v6, v14 offset:4",
            ):
                yield load(text, number.bits, extend=place)


def other_spaces():
    def copies(state):
        for lane in state.active:
            state.v[6][lane] = state.v[1][lane]

    start = "v_mov_b32 v20, 8; scratch_store_dwordx2 v20, v[0:1], off"
    yield Case(f"{start}; s_mov_b32 s52, 4; scratch_load_dword v6, off, s52 offset:8", copies)
    # The bit is ADD_TID_ENABLE, which gives each lane its own part of the buffer.
    buffer = "s_mov_b64 s[52:53], 0; s_mov_b32 s55, 0x800000"
    yield Case(f"{start}; {buffer}; buffer_load_dword v6, v20, s[52:55], 0 offen offset:4", copies)
    window = (
        "s_mov_b64 s[52:53], src_{}_base; v_mov_b32 v21, s53; flat_load_dword v6, v[20:21] offset:4"
    )
    yield Case(f"{start}; {window.format('private')}", copies)
    shared = load("ds_read_b32 v6, v14 offset:4", 32)
    yield Case(f"v_mov_b32 v20, v14; {window.format('shared')}", shared.effect)


def scalar_loads():
    def at(offset, bits=64):
        return lambda s: fetch(s.memory, offset, bits)

    yield sets("s_load_dword s46, s[48:49], 8; s_mov_b32 s47, 0", out=at(8, 32))
    yield sets("s_mov_b32 s52, 16; s_load_dwordx2 s[46:47], s[48:49], s52 offset:8", out=at(24))
    yield sets("s_load_dwordx8 s[40:47], s[48:49], 32", a=at(32), b=at(40), mask=at(48), out=at(56))


def atomic(text, kind, update, *, stride=16, expected=None):
    """`expected` is the register of a compare-and-swap's other operand. The data is in v0."""
    number = format_of(kind)

    def prepare(state, random):
        for lane in LANES:
            old, data = number.sample(random), number.sample(random)
            # The manual does not say which NaN a sum gives.
            while "f" in kind and has_nan(*floats_in(old, data)):
                old, data = number.sample(random), number.sample(random)
            put(space_of(text, state), stride * lane + 8, old, number.bits)
            state.write(0, lane, data, number.bits)
            if expected and lane % 2:
                state.write(expected, lane, old, number.bits)

    def floats_in(old, data):
        values = [number.decode(old), number.decode(data)]
        return [a + b for a, b in zip(*values, strict=True)] if "x" in kind else [sum(values)]

    def effect(state):
        memory, bits = space_of(text, state), number.bits
        for lane in state.active:
            old = fetch(memory, stride * lane + 8, bits)
            new = update(number.decode(old), number.decode(state.read(0, lane, bits)))
            if not expected or state.read(expected, lane, bits) == old:
                put(memory, stride * lane + 8, number.encode(new), bits)
            if "v6," in text or "v[6:7]," in text:
                state.write(6, lane, old, bits)

    return Case(text, effect, prepare)


def in_each_space(name, shared_name, kind, update):
    bits = format_of(kind).bits
    out, data = register("v", 6, bits), register("v", 0, bits)
    stem, _, suffix = shared_name.rpartition("_")
    yield atomic(f"ds_{stem}_rtn_{suffix} {out}, v14, {data} offset:8", kind, update)
    if stem != "wrxchg":
        yield atomic(f"ds_{shared_name} v14, {data} offset:8", kind, update)
    if name:
        yield atomic(f"flat_atomic_{name} v[12:13], {data} offset:8", kind, update)
        text = f"buffer_atomic_{name} {data}, v14, s[52:55], 0 offen offset:8"
        yield atomic(f"{buffer()}; {text}", kind, update)
        for flag in ("sc0",) if "bf16" in name else RETURNS:
            text = f"global_atomic_{name} {out}, v14, {data}, s[48:49] offset:8 {flag}"
            yield atomic(text, kind, update)


def atomics():
    for bits, wide in ((32, ""), (64, "_x2")):
        for name, shared_name, k, update in UPDATES:
            yield from in_each_space(name + wide, f"{shared_name}_{k}{bits}", f"{k}{bits}", update)
        k = f"f{bits}"
        yield from in_each_space(f"add_{k}", f"add_{k}", k, operator.add)
        for name, n in (("min", 0), ("max", -1)):
            yield from in_each_space(
                bits == 64 and f"{name}_{k}", f"{name}_{k}", k, lambda a, b, n=n: ordered(a, b)[n]
            )
        out, data, other = (register("v", first, bits) for first in (6, 0, bits // 32))
        swap = {"kind": f"b{bits}", "update": lambda _, data: data, "expected": bits // 32}
        yield atomic(f"ds_cmpst_rtn_b{bits} {out}, v14, {other}, {data} offset:8", **swap)
        for flag in RETURNS:
            both = register("v", 0, 2 * bits)
            yield atomic(
                f"flat_atomic_cmpswap{wide} {out}, v[12:13], {both} offset:8 {flag}", **swap
            )
    for k in ("f16", "bf16"):
        name = f"pk_add_{k}"
        yield from in_each_space(name, name, f"{k}x2", lambda a, b: map(operator.add, a, b))
    yield atomic("v_mov_b32 v20, 0; ds_add_u32 v20, v0 offset:8", "u32", operator.add, stride=0)
