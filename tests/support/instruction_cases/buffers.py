"""Buffer instructions, and what their range drops. The registers are those of memory.py."""

from support.instruction_cases.formats import format_of
from support.instruction_cases.memory import LOADS, RETURNS, WIDE, buffer, fetch, put
from support.instruction_cases.model import LANES, Case, register


def pieces(bits):
    """Each word is checked against the range alone: its number, and its bits."""
    return [(word, min(bits, 32)) for word in range((bits + 31) // 32)]


def raw(records, offset_of):
    """Where a lane's piece is in memory, or None if it is dropped."""

    def place(lane, word, bits):
        start = offset_of(lane) + 4 * word
        return start if start + bits // 8 <= records else None

    return place


def load(text, bits, place, extend=lambda value: value):
    def effect(state):
        for lane in state.active:
            for word, size in pieces(bits):
                start = place(lane, word, size)
                value = 0 if start is None else extend(fetch(state.memory, start, size))
                state.write(6 + word, lane, value)

    return Case(text, effect)


def store(text, bits, place):
    def effect(state):
        for lane in state.active:
            for word, size in pieces(bits):
                if (start := place(lane, word, size)) is not None:
                    put(state.memory, start, state.read(word, lane), size)

    return Case(text, effect)


def both(start, name, bits, operands, place):
    yield load(f"{start}; buffer_load_{name} {register('v', 6, bits)}, {operands}", bits, place)
    yield store(f"{start}; buffer_store_{name} {register('v', 0, bits)}, {operands}", bits, place)


def cases():
    for family in (widths, offsets, indexes, atomics):
        yield from family()


def widths():
    """The smaller range ends within a word, and within a lane's data."""
    operands = "v14, s[52:55], 32 offen offset:4"
    for records in (2048, 525):
        place = raw(records, lambda lane: 16 * lane + 36)
        for name, bits in {"dword": 32, **WIDE}.items():
            yield from both(buffer(records), name, bits, operands, place)
    place = raw(517, lambda lane: 16 * lane + 36)
    for name, kind in LOADS.items():
        number = format_of(kind)
        text = f"{buffer(517)}; buffer_load_{name} v6, {operands}"
        yield load(text, number.bits, place, number.decode)
    for name, bits in (("byte", 8), ("short", 16)):
        yield store(f"{buffer(517)}; buffer_store_{name} v0, {operands}", bits, place)


def offsets():
    def at(start, operands, offset_of, records=2048, **fields):
        start = f"{buffer(records, **fields)}; {start}"
        return both(start, "dwordx4", 128, operands, raw(records, offset_of))

    # A lane's offset and the instruction's wrap together, and the scalar one is added afterwards.
    lower, higher = "v_subrev_u32 v20, 36, v14", "v_or_b32 v20, 0x80000000, v14"
    yield from at(lower, "v20, s[52:55], 0 offen offset:32", lambda n: (16 * n - 4) % 2**32)
    yield from at(lower, "v20, s[52:55], 48 offen", lambda n: (16 * n - 36) % 2**32 + 48)
    yield from at(higher, "v20, s[52:55], 0 offen", lambda n: 2**31, records=2**11)
    yield from at("s_mov_b32 s56, -16", "v14, s[52:55], s56 offen", lambda n: 2**32)
    # Without an index the stride does not count.
    yield from at("s_nop 0", "v14, s[52:55], 0 offen", lambda n: 16 * n, records=1023, stride=8)
    text = "buffer_load_dword v6, off, s[52:55], 8 offset:4"
    yield load(f"{buffer()}; {text}", 32, raw(2048, lambda _: 12))
    yield load(f"{buffer(flags=0)}; {text}", 32, raw(0, lambda _: 12))
    # The load replaces its own offsets, though it goes word by word.
    text = f"{buffer(520)}; v_mov_b32 v6, v14; buffer_load_dwordx4 v[6:9], v6, s[52:55], 0 offen"
    yield load(text, 128, raw(520, lambda lane: 16 * lane))


def indexes():
    start = f"{buffer(40, stride=24)}; v_lshrrev_b32 v20, 4, v14; v_mov_b32 v21, 8"
    for operands, offset in (
        ("v20, s[52:55], 4 idxen", 4),
        ("v[20:21], s[52:55], 4 idxen offen", 12),
    ):

        def place(lane, word, _, offset=offset):
            return 24 * lane + offset + 4 * word if lane < 40 else None

        yield from both(start, "dwordx2", 64, operands, place)


def atomic(text, bits, update):
    """It is dropped whole if any of it is outside the range. The data starts in v0."""

    def prepare(state, _):
        for lane in LANES[::2]:
            state.write(bits // 32, lane, fetch(state.memory, 16 * lane, bits), bits)

    def effect(state):
        for lane in state.active:
            old = 0
            if 16 * lane + bits // 8 <= 516:
                old = fetch(state.memory, 16 * lane, bits)
                data, other = state.read(0, lane, bits), state.read(bits // 32, lane, bits)
                put(state.memory, 16 * lane, update(old, data, other), bits)
            state.write(0, lane, old, bits)

    return Case(f"{buffer(516)}; {text}", effect, prepare)


def atomics():
    for flag in RETURNS:
        rest = f"v14, s[52:55], 0 offen {flag}"
        for bits, wide in ((32, ""), (64, "_x2")):
            text = f"buffer_atomic_add{wide} {register('v', 0, bits)}, {rest}"
            yield atomic(text, bits, lambda old, data, _: old + data)
            text = f"buffer_atomic_cmpswap{wide} {register('v', 0, 2 * bits)}, {rest}"
            yield atomic(text, bits, lambda old, data, expected: data if old == expected else old)
