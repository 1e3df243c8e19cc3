"""The stand-in for libamdhip64, under programs that were linked with the real one."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from kernelwright.binary import elf
from kernelwright.emulator import decode
from support.files import write_files
from support.hip_programs import Program

pytestmark = pytest.mark.compiles
LIST_ERRORS = """
import ctypes, sys
hip = ctypes.CDLL(sys.argv[1])
hip.hipGetErrorName.restype = hip.hipGetErrorString.restype = ctypes.c_char_p
for code in range(1100):
    print(hip.hipGetErrorName(code).decode(), hip.hipGetErrorString(code).decode(), sep="|")
"""


@pytest.fixture(scope="module", params=["rocm", "rocm64"])
def program(request, tmp_path_factory):
    root, folder = request.getfixturevalue(request.param), tmp_path_factory.mktemp("program")
    return Program.build(root, "runtime.hip", folder, "-lroctx64")


@pytest.mark.parametrize(
    "scenario",
    [
        *("last_error", "allocations", "copies_and_fills", "pitched_copies", "streams_and_events"),
        *("ways_to_launch", "memory_of_the_host", "variables", "occupancy", "empty_grid"),
        *("markers", "suggested_block_size", "stack_within_its_limit", "limits"),
        *("flags_of_allocations", "hints_about_memory", "sizes_and_attributes"),
    ],
)
def test_correct_use_works_and_gets_no_finding(program, scenario):
    ending = program.run(scenario)
    assert (ending.code, ending.faults) == (0, []), ending


@pytest.mark.parametrize(
    ("scenario", "code", "words"),
    [
        (
            "copy_past_the_end",
            "out-of-bounds",
            "writes 33 bytes at offset 8 of an allocation of 40",
        ),
        ("copy_before_the_start", "out-of-bounds", "reads 4 bytes at offset -4"),
        ("copy_of_freed", "out-of-bounds", "a freed allocation of 40 bytes"),
        ("copy_to_the_host_as_device", "out-of-bounds", "not device memory"),
        ("copy_past_a_variable", "out-of-bounds", "offset 4 of a device variable of 8 bytes"),
        ("fill_past_the_end", "out-of-bounds", "hipMemset writes 44 bytes"),
        ("fill_a_row_too_many", "out-of-bounds", "hipMemset writes 41 bytes"),
        ("fill_of_the_host", "out-of-bounds", "not device memory"),
        ("fault_is_returned_once", "out-of-bounds", "12 bytes"),
        ("cooperative_grid_too_large", "launch-failed", "holds only 2432"),
        ("launch_as_suggested", "launch-failed", "1024 threads is over the 128"),
        ("stack_over_its_limit", "stack-overflow", "hipLimitStackSize is 1024 bytes"),
        ("capture", "not-emulated", "hipStreamBeginCapture"),
    ],
)
def test_a_call_that_cannot_be_done_fails_and_records_why(program, scenario, code, words):
    ending = program.run(scenario)
    assert ending.code == 0, ending
    [(recorded, message)] = ending.faults
    assert recorded == code
    assert words in message


@pytest.mark.parametrize(
    ("arch", "numbers"),
    [("gfx942", "64 304 65536"), ("gfx90a", "64 104 65536"), ("gfx950", "64 256 163840")],
)
def test_the_device_is_the_chosen_product(program, arch, numbers):
    ending = program.run("describe_device", arch=arch)
    assert ending.stdout.decode() == f"{arch}:sramecc+:xnack- {numbers}\n"


def errors_of(library, *dynamic_linker):
    command = [*dynamic_linker, sys.executable, "-c", LIST_ERRORS, library]
    return subprocess.run(command, capture_output=True, check=True, timeout=60).stdout.splitlines()


def real_library(program, name):
    folders = program.runtime.toolchain.library_dirs
    return next(folder / name for folder in folders if (folder / name).exists())


def test_errors_are_named_as_the_real_library_names_them(program):
    toolchain = program.runtime.toolchain
    real = errors_of(real_library(program, "libamdhip64.so"), *toolchain.dynamic_linker)
    ours = errors_of(program.runtime.folder / "libamdhip64.so")
    assert b"hipErrorIllegalAddress|an illegal memory access was encountered" in ours
    for line, real_line in zip(ours, real, strict=True):
        name = real_line.partition(b"|")[0]
        assert line in (real_line, name + b"|" + name)


@pytest.mark.parametrize("name", ["libamdhip64.so", "libhipblaslt.so"])
def test_every_function_of_the_real_library_can_be_linked(program, name):
    real = elf.read_library(real_library(program, name))
    functions = {symbol for symbol in real.defined if re.match("_*hip[A-Zb]", symbol)}
    assert len(functions) > 20
    assert functions <= set(elf.read_library(program.runtime.folder / name).defined)


def test_it_supplies_only_the_toolchains_own_release(program):
    major = program.runtime.toolchain.release[0]
    assert program.runtime.supplies(f"libamdhip64.so.{major}")
    assert not program.runtime.supplies(f"libamdhip64.so.{major - 1}")
    assert not program.runtime.supplies("librocblas.so")


def codes(ending):
    return [code for code, _ in ending.faults]


def test_a_fault_is_recorded_whatever_the_program_does_to_its_process(program):
    only_the_path = ("sh", "-c", 'exec env -i LD_LIBRARY_PATH="$LD_LIBRARY_PATH" "$@"', "sh")
    assert codes(program.run("plain_overrun", start=only_the_path)) == ["out-of-bounds"]
    assert codes(program.run("overrun_in_a_bare_process")) == ["out-of-bounds"]
    for scenario in ("overrun_with_no_file_to_spare", "overrun_with_no_room_to_write"):
        ending = program.run(scenario)
        [lost] = ending.records.faults
        assert (ending.code, lost.code, lost.is_limit) == (0, "lost", False)


def test_it_works_in_a_small_address_space_and_says_when_that_is_full(program):
    limited = ("prlimit", "--as=1000000000")
    assert codes(program.run("plain_overrun", start=limited)) == ["out-of-bounds"]
    ending = program.run("allocate_until_refused", start=limited)
    [(code, message)] = ending.faults
    assert (ending.stdout, code, "ulimit -v" in message) == (b"4", "no-room", True)


@pytest.mark.parametrize(
    ("groups", "files", "fitting"),
    [
        ("0::/job/step", {"job/memory.max": "400000000", "job/step/memory.max": "max"}, b"2"),
        ("0::/", {"memory.max": "900000000", "memory.stat": "file 1\nanon 700000000"}, b"0"),
        ("4:memory:/job", {"memory/job/memory.limit_in_bytes": "300000000"}, b"1"),
        ("4:memory:/hidden", {"memory/memory.stat": "hierarchical_memory_limit 300000000"}, b"1"),
    ],
)
def test_more_than_the_cgroup_allows_is_refused(
    program, tmp_path, monkeypatch, groups, files, fitting
):
    write_files(tmp_path, {"proc/self/cgroup": groups})
    write_files(tmp_path / "sys/fs/cgroup", files)
    monkeypatch.setenv("_KERNELWRIGHT_SYSTEM_ROOT", str(tmp_path))
    ending = program.run("allocate_until_refused")
    [(code, message)] = ending.faults
    assert (ending.stdout, code, "00 MB on the cgroup" in message) == (fitting, "no-room", True)


def test_a_damaged_entry_of_decoded_code_is_made_again(program, tmp_path, monkeypatch):
    monkeypatch.setattr(decode, "cache_of", tmp_path.joinpath)
    [fault] = program.run("plain_overrun").records.faults
    entry = Path(fault.places[0].object).parent
    for damage in (
        (entry / "listing.txt").unlink,
        lambda: (entry / "listing.txt").write_text("\ts_endpgm // 0: 0\n"),
        lambda: os.truncate(entry / "code.elf", 100),
        lambda: os.truncate(entry / "kernels.txt", 0),
    ):
        damage()
        assert program.run("plain_overrun").records.faults == (fault,)
