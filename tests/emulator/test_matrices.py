"""Every dense matrix instruction that LLVM knows, through hipcc's builtins, and the checks on them."""

import time
from dataclasses import dataclass, replace

import numpy as np
import pytest

from kernelwright.knowledge.gpu_targets import EMULATED
from support.hip_programs import Program, runtime_for
from support.matrix_model import LANE, TYPES, Mfma, mnemonics, pack

pytestmark = pytest.mark.compiles
OUTER_PRODUCT = Mfma("gfx942", "f32_4x4x1_16b_f32")
SATURATION = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1"
NO_DENORMALS = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0"


def after(setup, case=OUTER_PRODUCT):
    return replace(case, call=f'AFTER("{setup}", "v_mfma_{case.name}")')


ONE_LANE_ACTIVE = after("s_mov_b64 exec, 1")
# Each with a value for all of A, B and C, and the result.
IN_OTHER_MODES = [
    (after(SATURATION), (2.0**100, -(2.0**100), 1), -np.finfo("f4").max),
    (after(SATURATION), (np.inf, 1, 1), np.inf),
    (after(SATURATION), (1, 1, -np.inf), -np.inf),
    (after(SATURATION, Mfma("gfx942", "i32_4x4x4_16b_i8")), (1, 1, 2**31 - 2), 2**31 - 1),
    (after(SATURATION, Mfma("gfx942", "i32_4x4x4_16b_i8")), (-1, 1, 1), -3),
    (after(NO_DENORMALS), (2.0**-127, 4, 2.0**-130), 2.0**-130),
]


def variants(plain, turn):
    """The instruction with its modifiers. `turn` spreads their values over the instructions."""
    blocks, factors = plain.shape[0], plain.parts[3]
    yield plain
    if factors == "f8f6f4":
        for choice in range(5):
            types = {"cbsz": choice, "blgp": (choice + turn % 2 + 1) % 5}
            yield replace(plain, **types)
            yield replace(plain, **types, scale_bytes=(choice % 4, (3 * choice + turn) % 4))
    elif factors == "f64":
        yield replace(plain, constant_c=-4.0)
        yield from (replace(plain, blgp=1 << bit) for bit in range(3 * (plain.arch != "gfx90a")))
    elif blocks > 1:
        cbsz = 1 + turn // 3 % (blocks.bit_length() - 1)
        yield replace(plain, cbsz=cbsz, abid=(turn + 1) % (1 << cbsz), blgp=1 + turn % 7)
    elif factors == "f32" or plain.arch == "gfx90a":
        yield replace(plain, blgp=1 + turn % 7, constant_c=-3 if factors == "i8" else 0.5)


def call_of(case, oldest):
    """A builtin has the name that the instruction had on gfx90a, if it was there."""
    if case.call:
        return case.call
    same = [each.name for each in oldest if (each.parts, each.shape) == (case.parts, case.shape)]
    name = same[0] if same else case.name
    c = "c"
    if case.constant_c is not None:
        c = f"decltype(__builtin_amdgcn_mfma_{name}(a, b, c, 0, 0, 0)){{}} + {case.constant_c}"
    if case.parts[3] != "f8f6f4":
        return f"__builtin_amdgcn_mfma_{name}(a, b, {c}, {case.cbsz}, {case.abid}, {case.blgp})"
    # With scales of 0 the compiler takes the instruction that has none.
    scales = [f"{byte}, lane.scales[{n}]" for n, byte in enumerate(case.scale_bytes or ())]
    rest = ", ".join(scales or ["0, 0, 0, 0"])
    return f"__builtin_amdgcn_mfma_scale_{name}(a, b, {c}, {case.cbsz}, {case.blgp}, {rest})"


@dataclass(frozen=True)
class Cases:
    program: Program
    all: list[Mfma]

    @classmethod
    def build(cls, cases, rocm, folder):
        oldest = [case for case in cases if case.arch == "gfx90a"]
        (folder / "matrix_cases.h").write_text(
            "".join(
                f"#ifdef __{case.arch}__\nMATRIX_CASE({number}, {call_of(case, oldest)})\n#endif\n"
                for number, case in enumerate(cases)
            )
        )
        targets = sorted({f"--offload-arch={case.arch}" for case in cases})
        return cls(Program.build(rocm, "matrices.hip", folder, f"-I{folder}", *targets), cases)

    def results(self, arch, runs):
        """D for each pair of a case and its lanes."""
        given = b"".join(np.int32(self.all.index(case)).tobytes() + x.tobytes() for case, x in runs)
        ending = self.program.run("cases", arch=arch, given=given)
        assert (ending.code, ending.faults) == (0, [])
        waves = np.frombuffer(ending.stdout, LANE).reshape(-1, 64)
        return [case.sums_in(lanes["c"]) for (case, _), lanes in zip(runs, waves, strict=True)]


@pytest.fixture(scope="module")
def cases(rocm, tmp_path_factory):
    toolchain = runtime_for(rocm).toolchain
    plain = [Mfma(arch, name) for arch in EMULATED for name in mnemonics(toolchain, arch)]
    every = [case for turn, each in enumerate(plain) for case in variants(each, turn)]
    every += [ONE_LANE_ACTIVE, *dict.fromkeys(case for case, _, _ in IN_OTHER_MODES)]
    return Cases.build(every, rocm, tmp_path_factory.mktemp("matrices"))


def random_codes(random, name, count, exponents):
    """Numbers with any sign and fraction, and a stored exponent in this range if they are wide."""
    kind = TYPES[name]
    codes = random.integers(0, 1 << kind.bits, (64, count), dtype=np.uint64)
    if name[0] == "i":
        return codes
    signs, sizes = divmod(codes, np.uint64(kind.sign))
    if kind.bits > 8:
        steps = [each << kind.fraction_bits for each in exponents(kind.bias)]
        sizes = random.integers(*steps, codes.shape, dtype=np.uint64)
    return signs * np.uint64(kind.sign) + np.clip(
        sizes, kind.is_fnuz, kind.largest, dtype=np.uint64
    )


def ordinary(bias):
    return bias - 3, bias + 3


def denormal(_):
    return 0, 1


def large(bias):
    return bias + 10, bias + 14


def random_lanes(random, case, exponents=(ordinary,) * 3, has_specials=False):
    lanes = np.zeros(64, LANE)
    for field, name, each in zip("abc", case.types, exponents, strict=True):
        kind, size = TYPES[name], LANE[field].itemsize
        codes = random_codes(random, name, size * 8 // kind.bits, each)
        if has_specials and name[0] != "i" and kind.bits >= 8:
            beyond = kind.largest + 1
            codes[random.choice(64, 3), 0] = [0, beyond, beyond | kind.sign - 1]
        lanes[field] = pack(codes, kind.bits, size)
    lanes["scales"] = random.integers(120, 135, (64, 2, 4))
    if has_specials:
        lanes["scales"][:, 0] -= 120
        lanes["scales"][:, 1] += 120
        lanes["scales"][random.integers(64)] = 255
    return lanes


def uniform_lanes(case, values):
    lanes = np.zeros(64, LANE)
    for field, kind, value in zip("abc", case.types, values, strict=True):
        size, bits = LANE[field].itemsize, TYPES[kind].bits
        lanes[field] = pack(np.full((64, size * 8 // bits), TYPES[kind].encode(value)), bits, size)
    return lanes


def is_right(case, lanes, got):
    wanted, sizes = case.result(lanes)
    kind = case.types[2]
    error = {"i32": 0, "f32": 2.0**-21, "f64": 2.0**-50}[kind] * sizes + 2.0**-147 * (kind == "f32")
    is_same = (got == wanted) | np.isnan(got) & np.isnan(wanted)
    return np.where(np.isfinite(wanted), abs(got - wanted) <= error, is_same).all()


def test_llvm_gives_the_instructions_that_amd_lists(cases):
    counts = {arch: len({c.name for c in cases.all if c.arch == arch}) for arch in EMULATED}
    assert counts == {"gfx90a": 27, "gfx942": 32, "gfx950": 38}


@pytest.mark.parametrize("arch", EMULATED)
def test_each_instruction_agrees_with_the_model(cases, arch):
    random = np.random.default_rng(0)
    kinds = ({}, {"has_specials": True}, {"exponents": (denormal, large, denormal)})
    own = [case for case in cases.all if case.arch == arch and "s_setreg" not in case.call]
    runs = [(case, random_lanes(random, case, **kind)) for case in own for kind in kinds]
    with np.errstate(invalid="ignore"):
        results = zip(runs, cases.results(arch, runs), strict=True)
        assert [case for (case, lanes), got in results if not is_right(case, lanes, got)] == []


@pytest.mark.parametrize(
    ("arch", "name", "steps"),
    [
        ("gfx90a", "f32_16x16x8bf16", 0),
        ("gfx90a", "f32_16x16x16bf16_1k", 4),
        ("gfx942", "f32_16x16x16_bf16", 4),
        ("gfx942", "f32_16x16x4_f32", 0),
    ],
)
def test_small_products_add_up_before_they_meet_c(cases, arch, name, steps):
    """Each is a quarter of C's last place, so only a group of more than two can change C."""
    case = Mfma(arch, name)
    [got] = cases.results(arch, [(case, uniform_lanes(case, (0.5, 0.5, 2.0**23)))])
    assert (got == 2**23 + steps).all()


def test_the_mode_says_what_becomes_of_overflows_and_of_denormal_factors(cases):
    runs = [(case, uniform_lanes(case, values)) for case, values, _ in IN_OTHER_MODES]
    results = [{*got.flat} for got in cases.results("gfx942", runs)]
    assert results == [{float(result)} for _, _, result in IN_OTHER_MODES]


@pytest.mark.slow
def test_a_constant_scale_counts_as_a_float(rocm64, tmp_path):
    """Later compilers put every scale in a vector register."""
    name, two, four = "f32_16x16x128_f8f6f4", 0x4000_0000, 0x4080_0000
    call = f"__builtin_amdgcn_mfma_scale_{name}(a, b, c, 0, 0, 0, {two}, 0, {four})"
    case = Mfma("gfx950", name, call=call)
    runs = [(case, uniform_lanes(case, (1, 1, 1)))]
    [got] = Cases.build([case], rocm64, tmp_path).results("gfx950", runs)
    assert (got == 2 * 4 * 128 + 1).all()


# The code of each scenario's fault, and the thread that meets it first.
FAULTS = {
    "padding_is_dropped": None,
    "row_of_padding": ("uninitialised", 16),
    "column_of_padding": ("uninitialised", 9),
    "unwritten_c": ("uninitialised", 48),
    "floats_times_zero": ("uninitialised", 0),
    "clamped_floats_times_zero": None,
    "clamped_floats_times_one": ("uninitialised", 0),
    "integers_times_zero": None,
    "integers_times_one": ("uninitialised", 0),
    "waits": None,
    "does_not_wait": ("missing-wait", 0),
}


@pytest.mark.parametrize("scenario", FAULTS)
def test_the_checks_follow_a_product(cases, scenario):
    ending = cases.program.run(scenario)
    found = [(fault.code, fault.thread[0]) for fault in ending.records.faults]
    assert (ending.code, found) == (0, [FAULTS[scenario]] if FAULTS[scenario] else [])


def test_an_unwritten_scale_spoils_its_own_row(cases):
    assert cases.program.run("scales_of_padding", arch="gfx950").faults == []
    [fault] = cases.program.run("unwritten_scale", arch="gfx950").records.faults
    assert (fault.code, fault.thread[0]) == ("uninitialised", 48)


def test_a_loop_of_products_hangs_only_if_they_cannot_end_it(cases):
    [(code, _)] = cases.program.run("multiplies_while_it_waits").faults
    assert code == "hang"
    [(code, _)] = cases.program.run("multiplies_up_to_a_limit", deadline=time.time() + 1).faults
    assert code == "timeout"
