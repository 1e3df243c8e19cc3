"""A wave's state, and the two usual ways to say what an instruction does to it.

Vector operands are in v0, v2 and v4, and the result in v6. Scalar ones are in s40 and s42, and the
result in s46. A mask is read from s44 and written to s46. Each may be the first of a pair.
v20 to v31 and s52 to s59 are free for a case's own use.
"""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass, field

from support.instruction_cases.formats import format_of

ALL = (1 << 64) - 1
LANES = range(64)


class State(ctypes.Structure):
    """As in instructions.hip."""

    _fields_ = (
        ("v", ctypes.c_uint32 * 64 * 10),
        # The pairs from s[40:41].
        *((name, ctypes.c_uint64) for name in ("a", "b", "mask", "out", "vcc", "exec")),
        *((name, ctypes.c_uint32) for name in ("scc", "m0", "case", "status")),
        *((name, ctypes.c_uint8 * 2048) for name in ("memory", "shared")),
    )

    @classmethod
    def random(cls, random, run):
        """The first run has all lanes active, and the second some."""
        state = cls.from_buffer_copy(random.randbytes(ctypes.sizeof(cls)))
        state.scc, state.status = state.scc & 1, 0
        state.exec = state.exec if run else ALL
        return state

    @property
    def active(self):
        return [lane for lane in LANES if self.exec >> lane & 1]

    def read(self, register, lane, bits=32):
        words = range((bits + 31) // 32)
        return sum(self.v[register + n][lane] << 32 * n for n in words) % (1 << bits)

    def write(self, register, lane, value, bits=32):
        """The rest of a register that the value does not fill is kept."""
        for n in range((bits + 31) // 32):
            kept = self.v[register + n][lane] >> bits << bits
            self.v[register + n][lane] = kept | (value % (1 << bits)) >> 32 * n


@dataclass(frozen=True)
class Case:
    # One instruction, or several with `;` between them.
    text: str
    # Each changes a state in place: into the inputs, and from those into the results.
    effect: Callable = lambda state: None
    prepare: Callable = lambda state, random: None
    runs: int = 2
    # The format of v6, if a NaN there may be any NaN, or a number may be `ulps` off.
    result: object = None
    ulps: int = 0
    # For an effect that differs between targets.
    archs: tuple[str, ...] = field(default=(), kw_only=True)


def register(file, first, bits):
    return f"{file}{first}" if bits <= 32 else f"{file}[{first}:{first + bits // 32 - 1}]"


def signature(name, function, types):
    """By default the result and each parameter have the type that ends the instruction's name."""
    count = function.__code__.co_argcount - len(function.__defaults__ or ())
    return (types or " ".join([name.split()[0].rpartition("_")[2]] * (count + 1))).split()


def vector(name, function, types="", *, keeps=False, where=None, **details):
    """`function` gives one lane's result, in the first of `types`, from operands in the others.

    `name` may have modifiers after it, or be the whole text. The type `mask` is a lane's bit, and
    `old:f32` is the result's register as an operand. For the result `u32+mask` the function gives
    both. A 16-bit result clears the other half, unless it `keeps` it. `where` limits the operands.
    """
    out, *sources = signature(name, function, types)
    value, flag = out.removesuffix("mask").removesuffix("+"), out.endswith("mask")
    result = format_of(value) if value else None
    places = [6 if each.startswith("old:") else 2 * n for n, each in enumerate(sources)]
    formats = [each != "mask" and format_of(each.removeprefix("old:")) for each in sources]
    inputs = list(zip(places, formats, strict=True))

    def operands(state, lane):
        bit = state.mask >> lane & 1
        return [f.decode(state.read(place, lane, f.bits)) if f else bit for place, f in inputs]

    def prepare(state, random):
        for lane in LANES:
            while True:
                for place, each in inputs:
                    if each:
                        state.write(place, lane, each.sample(random), each.bits)
                if not where or where(*operands(state, lane)):
                    break

    def effect(state):
        flags = 0
        for lane in state.active:
            answer = function(*operands(state, lane))
            number, bit = answer if result and flag else (answer, flag and answer)
            flags |= bool(bit) << lane
            if result:
                state.write(6, lane, result.encode(number), max(result.bits, 16 if keeps else 32))
        state.out = flags if flag else state.out
        state.exec = flags if name.startswith("v_cmpx") else state.exec

    mnemonic, _, modifiers = name.partition(" ")
    words = [register("v", 6, result.bits)] if result else []
    words += ["s[46:47]"] * flag
    words += [register("v", p, f.bits) if f else "s[44:45]" for p, f in inputs if p != 6]
    text = name if ", " in name else f"{mnemonic} {', '.join(words)} {modifiers}"
    return Case(text.strip(), effect, prepare, result=result, **details)


def scalar(name, function, types="", *, scc=None):
    """As `vector`. The type `scc` is that bit, and `none` is no result.

    `scc` gives the bit's new value from the exact result, the stored one and the operands.
    """
    out, *sources = signature(name, function, types)
    result = format_of(out) if out != "none" else None
    printed = [each for each in sources if each != "scc" and not each.startswith("old:")]

    def prepare(state, random):
        for place, each in zip("ab", printed, strict=False):
            setattr(state, place, format_of(each).sample(random))
        if random.random() < 0.15:
            state.b = state.a

    def effect(state):
        rest = iter([state.a, state.b])
        operands = [
            state.scc
            if each == "scc"
            else format_of(each.removeprefix("old:")).decode(
                state.out if each.startswith("old:") else next(rest)
            )
            for each in sources
        ]
        exact = function(*operands)
        if result:
            state.out = state.out >> result.bits << result.bits | result.encode(exact)
        if scc or not result:
            state.scc = bool(scc(exact, result.decode(state.out), *operands) if scc else exact)

    words = [register("s", 46, result.bits)] if result else []
    words += [register("s", 40 + 2 * n, format_of(each).bits) for n, each in enumerate(printed)]
    return Case(name if ", " in name else f"{name} {', '.join(words)}", effect, prepare, runs=24)


def sets(text, *, runs=2, prepare=Case.prepare, **fields):
    """A case that gives fields of the state new values, each a function of the old state."""

    def effect(state):
        for name, value in {name: new(state) for name, new in fields.items()}.items():
            setattr(state, name, int(value))

    return Case(text, effect, prepare, runs)


def first_set(bits, order):
    """How many of the positions in `order` come before the first bit that is set, or -1."""
    return next((n for n, position in enumerate(order) if bits >> position & 1), -1)


def bit_field(value, shift, width, is_signed):
    part = (value >> shift) % (1 << width)
    return part - (1 << width) if is_signed and width and part >> width - 1 else part


def reverse(bits, width):
    return int(f"{bits:0{width}b}"[::-1], 2)
