"""Single instructions, assembled by LLVM, against the effects in tests/support/instruction_cases/."""

import ctypes
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations
from random import Random

import pytest

from kernelwright.emulator import build, runtime
from kernelwright.emulator.decode import llvm_program
from kernelwright.knowledge.gpu_targets import EMULATED
from support.hip_programs import SOURCES, Program, runtime_for
from support.instruction_cases import CASES
from support.instruction_cases.formats import format_of
from support.instruction_cases.model import LANES, Case, State, vector

REFUSED = {
    "s_wqm_b64 s[46:47], s[40:41]": "the emulator does not implement it",
    "v_cubeid_f32 v6, v0, v2, v4": "the emulator does not implement it",
    "s_mov_b32 s46, ttmp0": "its operand `ttmp0` is not supported",
    "v_mov_b32_e32 v6, src_execz": "its operand `src_execz` is not supported",
    "v_mad_u32_u24 v6, v0, v2, v4 clamp": "its modifier `clamp` is not supported",
    "buffer_load_format_x v6, v0, s[52:55], 0 idxen": "the emulator does not implement it",
    "v_smfmac_f32_16x16x32_f16 v[4:7], v[0:1], v[0:3], v8": (
        "sparse matrix instructions are not supported"
    ),
    "v_mfma_f32_16x16x4_f32 v[4:7], v0, v1, 0 cbsz:1": (
        "its `cbsz` and `abid` name a block that it does not have"
    ),
    ".long 0xffffffff": "LLVM knows no such instruction for gfx942",
}
# The case that counting_check.h watches.
WATCHED = (
    "buffer_wbl2; ds_read_b32 v6, v14 offset:4; s_waitcnt lgkmcnt(0); s_barrier; "
    "ds_swizzle_b32 v7, v6 offset:swizzle(SWAP,16); s_waitcnt lgkmcnt(0); v_mov_b32 v8, v7; "
    "buffer_inv sc1"
)
EVERY_CASE = [*CASES, *(Case(text, runs=1) for text in (*REFUSED, WATCHED))]
# How an instruction spells a row's name, in the tables where that is not the whole word.
SPELLINGS = {
    "kScalarOps": r"\b{}(_b32|_b64|_saveexec_b64)? ",
    "kTests": r"\bv_cmpx?_{}_",
    "kUpdates": r"(_atomic_|\bds_){} ",
    "kVerbs": r"\b(global|ds)_{}_",
    "kWidths": r"_(load|store|read|write)_{} ",
    "kPrefixes": r"\b{}(load|read)",
    "kDirectLoads": r"(_load_lds|\bds_read)_{} ",
    "kTransposingReads": r"\b(ds_read_)?{}[ _]",
    "kKeepingPrefixes": r"\b{}",
    "kRegisterFiles": r" {}\d",
}


def test_every_row_of_the_instruction_tables_has_a_case():
    """The next test runs each case, and none has a branch around the instruction that it is for."""
    text = "\n".join(case.text.replace(";", "\n") for case in CASES)
    # Several instructions share these rows.
    text += re.sub(r"(?<=v_cmp_)(?!class)[a-z]+_|_rtn|(?<=v_)pk_", "", f"\n{text}")
    untested, tables = [], set()
    # test_matrices.py takes its cases from LLVM.
    for path in (p for p in (build.SOURCE_ROOT / "isa").rglob("*.*") if p.stem != "matrix"):
        for table, rows in re.findall(r" (k\w+)\[\] = \{(.*?)\};", path.read_text(), re.DOTALL):
            for row in re.findall(r'"([^"]+)"', rows):
                tables.add(table)
                name = re.escape(row).replace(r"\ clamp", " .* clamp")
                pattern = SPELLINGS.get(table, r"(?<![\w.-]){}\b").format(name)
                untested += [] if re.search(pattern, text) else [f"{path.name}: {row}"]
    assert untested == []
    assert tables > set(SPELLINGS)


# The cases store what a shuffle gives for an inactive lane, in order to compare it.
WAIVES_INACTIVE_LANES = ["/bin/sh", "-c", "grep -q inactive-lane && echo waived"]


@dataclass(frozen=True)
class Assembled:
    program: Program
    cases: list[Case]
    # For each target, LLVM's error for each case that it rejects, by the case's number.
    errors: dict[str, dict[int, str]]

    @classmethod
    def of(cls, cases, archs, root, folder, *flags):
        toolchain = runtime_for(root).toolchain
        errors = {arch: rejected(cases, arch, toolchain) for arch in archs}
        lines = []
        for arch in archs:
            texts = (
                f"begin {number}; {case.text}; finish; ".replace("; ", "\n")
                for number, case in enumerate(cases)
                if number not in errors[arch]
            )
            lines += [f"#ifdef __{arch}__", *map(json.dumps, texts), "#endif"]
        (folder / "cases.inc").write_text("\n".join(lines))
        flags = (*flags, f"-I{folder}", *(f"--offload-arch={arch}" for arch in archs))
        return cls(Program.build(root, "instructions.hip", folder, *flags), cases, errors)

    def numbers_for(self, arch):
        fitting = (n for n, case in enumerate(self.cases) if arch in (case.archs or [arch]))
        return [number for number in fitting if number not in self.errors[arch]]

    def run(self, numbers, arch):
        """Each run's state before and after, and what the emulator recorded."""
        before = [state for number in numbers for state in inputs(self.cases[number], number)]
        given = b"".join(map(bytes, before))
        ending = self.program.run(arch=arch, given=given, waiver_reader=WAIVES_INACTIVE_LANES)
        assert ending.code == 0, ending.stderr
        places = range(0, len(ending.stdout), ctypes.sizeof(State))
        after = [State.from_buffer_copy(ending.stdout, place) for place in places]
        return list(zip(before, after, strict=True)), ending.records

    def mistakes(self, numbers, arch):
        runs, records = self.run(numbers, arch)
        assert [fault.message for fault in records.faults] == []
        found = ((self.cases[before.case], before, after) for before, after in runs)
        return {case.text: why for case, *states in found if (why := difference(case, *states))}


@cache
def inputs(case, number):
    random, states = Random(case.text), []
    for run in range(case.runs):
        states.append(State.random(random, run))
        states[-1].case = number
        case.prepare(states[-1], random)
    return states


@cache
def expected(case, before):
    state = State.from_buffer_copy(before)
    case.effect(state)
    return state


def rejected(cases, arch, toolchain):
    lines = [(number, line) for number, case in enumerate(cases) for line in case.text.split("; ")]
    command = [*llvm_program(toolchain, "llvm-mc"), "-triple=amdgcn-amd-amdhsa", f"-mcpu={arch}"]
    source = "".join(f"{line}\n" for _, line in lines)
    done = subprocess.run(
        [*command, "-o", os.devnull], input=source, capture_output=True, text=True
    )
    errors = re.findall(r"^<stdin>:(\d+):\d+: error: (.*)", done.stderr, re.MULTILINE)
    return {lines[int(line) - 1][0]: message for line, message in errors}


def difference(case, before, after):
    """Where any register or byte of memory is not as expected. Empty if all are."""
    wanted = State.from_buffer_copy(expected(case, bytes(before)))
    for lane in before.active if case.result and bytes(wanted) != bytes(after) else ():
        results = [state.read(6, lane, case.result.bits) for state in (wanted, after)]
        if case.result.is_near(*results, case.ulps):
            wanted.write(6, lane, results[1], case.result.bits)
    if bytes(wanted) == bytes(after):
        return ""
    for lane in LANES:
        old, right, got = ([f"{v[lane]:x}" for v in state.v] for state in (before, wanted, after))
        if right != got:
            return f"lane {lane} had {old}, and has {got}, not {right}"
    for name in ("a", "b", "mask", "out", "vcc", "exec", "scc", "m0", "status"):
        if (right := getattr(wanted, name)) != (got := getattr(after, name)):
            return f"from {before.a:x} and {before.b:x}, {name} is {got:x}, not {right:x}"
    return "memory differs"


@pytest.fixture(scope="module")
def assembled(rocm, tmp_path_factory):
    return Assembled.of(EVERY_CASE, list(EMULATED), rocm, tmp_path_factory.mktemp("instructions"))


@pytest.mark.compiles
def test_each_instruction_does_what_the_manual_says(assembled):
    unrun = set(range(len(CASES)))
    for arch in EMULATED:
        numbers = [number for number in assembled.numbers_for(arch) if number < len(CASES)]
        assert assembled.mistakes(numbers, arch) == {}, arch
        unrun -= set(numbers)
    assert {CASES[n].text: assembled.errors["gfx950"].get(n) for n in unrun} == {}


@pytest.mark.compiles
def test_a_target_refuses_the_instructions_that_llvm_says_it_lacks(assembled, tmp_path):
    """The emulator is given one target's code under the name of another."""
    for built, arch in permutations(EMULATED, 2):
        errors = assembled.errors[arch]
        lacking = [
            n for n in assembled.numbers_for(built) if "instruction not supp" in errors.get(n, "")
        ]
        names = [f"hipv4-amdgcn-amd-amdhsa--{each}".encode() for each in (built, arch)]
        path = shutil.copy(assembled.program.path, tmp_path / "renamed")
        swapped = re.sub(b"|".join(names), lambda m, n=names: n[m[0] == n[0]], path.read_bytes())
        path.write_bytes(swapped)
        renamed = replace(assembled, program=replace(assembled.program, path=path))
        runs, records = renamed.run(lacking, arch)
        assert {EVERY_CASE[after.case].text for _, after in runs if not after.status} == set()
        reasons = {fault.message.rpartition(": ")[2] for fault in records.faults}
        assert reasons == ({f"{arch} does not have it"} if lacking else set())


@pytest.mark.compiles
def test_a_refusal_says_why(assembled):
    _, records = assembled.run(range(len(CASES), len(CASES) + len(REFUSED)), "gfx942")
    assert [(fault.code, fault.message) for fault in records.faults] == [
        ("not-emulated", f"the instruction `{text}` is not emulated: {reason}")
        for text, reason in REFUSED.items()
    ]


@pytest.mark.compiles
def test_output_modifiers_apply_without_ieee_mode_and_denormals(rocm, tmp_path):
    flush = format_of("f32").flush
    no_denormals = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0"
    text, types = f"{no_denormals}; v_max_f32 v6, v0, v0", "f32 f32"
    cases = [
        vector(f"{text} mul:4", lambda a: flush(a) * 4 + 0, types),
        vector(f"{text} div:2", lambda a: flush(flush(a) / 2 + 0), types),
        vector("v_max_f32 v6, v0, v0 mul:4", lambda a: a),
    ]
    assembled = Assembled.of(
        cases, ["gfx942"], rocm, tmp_path, "-mno-amdgpu-ieee", "-fno-honor-nans"
    )
    assert assembled.mistakes(range(len(cases)), "gfx942") == {}


@pytest.mark.slow
def test_a_new_check_is_one_file_and_its_name_in_the_list(assembled, rocm, tmp_path, monkeypatch):
    native = shutil.copytree(build.SOURCE_ROOT, tmp_path / "native")
    shutil.copy(SOURCES / "counting_check.h", native / "checks")
    listed = (native / "checks/observers.h").read_text().replace(" Bounds,", " Bounds, Counting,")
    (native / "checks/observers.h").write_text(f'#include "checks/counting_check.h"\n{listed}')
    monkeypatch.setattr(build, "SOURCE_ROOT", native)
    # It runs one wave, so optimising would only take time.
    monkeypatch.setattr(runtime, "_ENGINE_FLAGS", (*runtime._ENGINE_FLAGS, "-O0"))
    program = replace(assembled.program, runtime=runtime_for.__wrapped__(rocm))
    _, records = replace(assembled, program=program).run([len(EVERY_CASE) - 1], "gfx942")
    assert records.notes == (
        f"step, load from byte 52 into v6, step, wait {0xC07F}, step, barrier, "
        f"step, lane 3 reads 19, step, wait {0xC07F}, step, write to v8, "
        # Other cases in this function have direct loads, so what counts in vmcnt has a probe.
        "step, probe, step, ",
    )
