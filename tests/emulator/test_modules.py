"""HIP's module calls and hipRTC, under a program that was linked with the real libraries."""

import os
import re
import subprocess

import pytest

from kernelwright.binary.device_code import first_bundle, module_code
from kernelwright.emulator.decode import llvm_program
from kernelwright.emulator.source_lines import LineFinder
from support.hip_programs import SOURCES, Program

pytestmark = pytest.mark.compiles
KERNELS = SOURCES / "module_kernels.hip"


@pytest.fixture(scope="module", params=["rocm", "rocm64"])
def program(request, tmp_path_factory):
    root, folder = request.getfixturevalue(request.param), tmp_path_factory.mktemp("modules")
    # In this order, HIP 6 takes hipRTC's functions from libamdhip64.
    return Program.build(root, "modules.hip", folder, "-lamdhip64", "-lhiprtc")


@pytest.fixture(scope="module")
def images(program):
    toolchain, folder = program.runtime.toolchain, program.path.parent
    command = [toolchain.compiler, "--genco", "--offload-arch=gfx942", "-nogpuinc", "-nogpulib"]
    for name, flags in {"bundle": [], "compressed": ["--offload-compress"]}.items():
        words = [*command, "-O1", "-gline-tables-only", *flags, KERNELS, "-o", folder / name]
        subprocess.run(words, env={**os.environ, **toolchain.env}, check=True, timeout=120)
    assert (folder / "compressed").read_bytes().startswith(b"CCOB")
    [code] = first_bundle(memoryview((folder / "bundle").read_bytes())).values()
    (folder / "bare").write_bytes(code)
    return folder


@pytest.mark.parametrize("form", ["bare", "bundle", "compressed"])
def test_an_image_loads_if_it_is_whole_and_for_the_target(program, images, form):
    for scenario, arch in {
        "loads": "gfx942",
        "cut_off": "gfx942",
        "for_another_target": "gfx90a",
    }.items():
        ending = program.run(scenario, images / form, arch=arch)
        assert (ending.code, ending.faults, ending.stderr) == (0, [], b""), ending
        assert ending.records.module_kernels == ({"fill"} if scenario == "loads" else set())


@pytest.mark.parametrize(
    "scenario",
    [
        *("not_images", "ways_to_launch", "variables", "questions"),
        *("in_forks_and_with_no_descriptors", "compiles", "does_not_compile"),
    ],
)
def test_a_call_answers_as_hip_does_and_gets_no_finding(program, images, scenario):
    ending = program.run(scenario, images / "bare")
    assert (ending.code, ending.faults, ending.stderr) == (0, [], b""), ending


def test_a_target_may_be_spelled_as_newer_releases_of_llvm_do(images):
    code = (images / "bare").read_bytes()
    # Of one length, so that the metadata stays whole.
    respelled = code.replace(b"amdgcn-amd-amdhsa--gfx942", b"amd-amdhsa-unknown-gfx942")
    assert respelled != code
    assert list(module_code(memoryview(respelled))) == ["gfx942"]


@pytest.mark.parametrize("arch", ["gfx90a:sramecc+:xnack-", "gfx942", "gfx950"])
def test_code_from_assembly_need_state_neither_its_target_nor_its_size(program, tmp_path, arch):
    toolchain = program.runtime.toolchain
    clang = [toolchain.root / "llvm/bin/clang", "--target=amdgcn-amd-amdhsa", f"-mcpu={arch}"]
    compile_ = [toolchain.compiler, "--offload-device-only", f"--offload-arch={arch}", "-S", "-O1"]
    words = [*compile_, "-nogpuinc", "-nogpulib", KERNELS, "-o", tmp_path / "whole.s"]
    env = {**os.environ, **toolchain.env}
    subprocess.run(words, env=env, check=True, timeout=120)
    text = (tmp_path / "whole.s").read_text()
    text, count = re.subn(r"(?m)^(amdhsa\.target:|\s*\.size\s+fill,).*", "", text)
    assert count == 2
    (tmp_path / "plain.s").write_text(text)
    words = [*clang, "plain.s", "-o", "code"]
    subprocess.run(words, env=env, cwd=tmp_path, check=True, timeout=120)
    assert list(module_code(memoryview((tmp_path / "code").read_bytes()))) == [arch]
    ending = program.run("loads", tmp_path / "code", arch=arch.partition(":")[0])
    assert (ending.code, ending.faults, ending.stderr) == (0, [], b""), ending


def test_an_image_with_damaged_metadata_is_invalid(program, images, tmp_path):
    (tmp_path / "code").write_bytes((images / "bare").read_bytes().replace(b".offset", b".offsex"))
    ending = program.run("damaged", tmp_path / "code")
    assert (ending.code, ending.faults, ending.stderr) == (0, [], b""), ending


def test_a_fault_waits_for_a_synchronisation_and_has_its_line(program, images):
    ending = program.run("fault", images / "bare")
    [fault] = ending.records.faults
    assert (ending.code, fault.code) == (0, "out-of-bounds"), ending
    symbolizer = llvm_program(program.runtime.toolchain, "llvm-symbolizer")
    [line] = LineFinder(SOURCES, tuple(symbolizer), ()).find(fault.places, [], 60).values()
    assert (SOURCES / line.file).read_text().splitlines()[line.number - 1].endswith("// the store")


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ("race_with_an_unloaded_kernel", "fill"),
        ("grid_too_high", "65537 blocks along y"),
        ("links", "hiprtcLinkCreate is not emulated"),
    ],
)
def test_a_record_names_its_cause(program, images, scenario, words):
    ending = program.run(scenario, images / "bare")
    [(_, message)] = ending.faults
    assert (ending.code, words in message) == (0, True), ending
