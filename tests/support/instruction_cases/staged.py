"""Direct loads into shared memory, and transposing reads. The registers are those of memory.py."""

from support.instruction_cases.formats import format_of
from support.instruction_cases.lanes import all_lanes
from support.instruction_cases.memory import LOADS, buffer, fetch, put
from support.instruction_cases.model import LANES, Case, register


def cases():
    yield from direct_loads()
    yield from transposing_reads()


def direct(text, bits, extend=lambda value: value, records=2048):
    """M0 is 32 and the offset 16."""

    def prepare(state, _):
        state.m0 = 32

    def effect(state):
        for lane in state.active:
            for word in range((bits + 31) // 32):
                source, size = 16 * lane + 16 + 4 * word, min(bits, 32)
                is_in_range = source + size // 8 <= records
                value = extend(fetch(state.memory, source, size)) if is_in_range else 0
                put(state.shared, 48 + (16 if bits > 32 else 4) * lane + 4 * word, value, 32)

    return Case(text, effect, prepare)


def direct_loads():
    for name, kind in LOADS.items():
        number = format_of(kind)
        yield direct(f"global_load_lds_{name} v14, s[48:49] offset:16", number.bits, number.decode)
    yield direct("global_load_dword v[12:13], off offset:16 lds", 32)
    for name, bits in (("dword", 32), ("dwordx3", 96), ("dwordx4", 128)):
        yield direct(f"global_load_lds_{name} v[12:13], off offset:16", bits)
        text = f"{buffer(520)}; buffer_load_{name} v14, s[52:55], 0 offen offset:16 lds"
        # LLVM's assembler takes the wide forms for targets that lack them.
        case = direct(text, bits, records=520)
        yield case if bits == 32 else Case(text, case.effect, case.prepare, archs=("gfx950",))

    def nowhere(state, _):
        state.m0 = 2**31 - 1

    yield Case("global_load_lds_dword v14, s[48:49]", prepare=nowhere)


def transposing_reads():
    for bits, size in ((64, 16), (64, 8), (64, 4), (96, 6)):

        def effect(state, bits=bits, size=size):
            count = bits // size
            given = [fetch(state.shared, 16 * lane + 16, bits) for lane in LANES]
            elements = [(data >> size * n) % 2**size for data in given for n in range(count)]
            for lane in LANES:
                matrix = elements[lane // 16 * 16 * count :][: 16 * count]
                column = matrix[lane % 16 :: 16]
                state.write(6, lane, sum(e << size * n for n, e in enumerate(column)), bits)

        text = f"ds_read_b{bits}_tr_b{size} {register('v', 6, bits)}, v14 offset:16"
        yield Case(text, effect, all_lanes)
