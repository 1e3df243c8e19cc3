"""What becomes of values from unwritten memory and from inactive lanes, on real machine code."""

import shutil
from pathlib import Path

import pytest

from support.hip_programs import Program
from support.project import Project

pytestmark = pytest.mark.compiles
SOUND = [
    *("copy_to_host", "padding_of_a_result", "result_that_nobody_reads"),
    *("integer_times_zero", "masked_away"),
    *("branch_on_the_edge", "library_on_the_edge", "library_on_a_tile_edge"),
    *("guard_after_the_test", "whole_wave_branches_and_drops_it"),
    *("struct_with_padding", "written_half_of_a_pack", "bit_fields"),
    *("byte_by_compare_and_swap", "exchange_writes", "padding_is_summed_apart"),
    *("padding_is_swapped_in", "padding_beside_an_added_half"),
    *("inactive_lane_is_dropped", "reduction_with_a_guard", "rows_with_a_bound"),
    *("written_by_calls", "written_by_the_host"),
]
HOST, STORE, OLD = "reaches the host", "a branch that decides a store", "as its old value"
# Each scenario's one fault: its code, with a question mark for a warning, and a part of its message.
FOUND = {
    "result": ("uninitialised", "in an allocation of 2048 bytes, reaches the host"),
    "float_times_zero": ("uninitialised", HOST),
    "maximum": ("uninitialised", HOST),
    "scalar_load": ("uninitialised", HOST),
    "result_beside_sound_ones": ("uninitialised?", "as padding"),
    "address": ("uninitialised", "an address"),
    "branch_that_is_taken": ("uninitialised", STORE),
    "branch_that_is_not_taken": ("uninitialised", STORE),
    "branch_of_the_whole_wave": ("uninitialised", STORE),
    "choice_that_is_skipped": ("uninitialised", HOST),
    "choice_of_the_whole_wave": ("uninitialised", HOST),
    "barrier": ("uninitialised", "decides a barrier"),
    "loop": ("uninitialised", "the end of a loop"),
    "unwritten_half_of_a_pack": ("uninitialised", HOST),
    "sign_of_a_byte": ("uninitialised", STORE),
    "through_private_memory": ("uninitialised", HOST),
    "through_a_copy": ("uninitialised", "a copy of global memory"),
    "through_hip_memcpy": ("uninitialised", "a copy of global memory"),
    "through_two_launches": ("uninitialised", "an address"),
    "atomic_sum": ("uninitialised", OLD),
    "atomic_maximum": ("uninitialised", OLD),
    "atomic_maximum_of_floats": ("uninitialised", ""),
    "sum_by_swaps": ("uninitialised", OLD),
    "result_that_is_swapped_in": ("uninitialised", HOST),
    "lock": ("uninitialised", OLD),
    "atomic_bits": ("uninitialised?", OLD),
    "device_malloc": ("uninitialised", HOST),
    "managed_memory": ("uninitialised", "an address"),
    "result_in_managed_memory": ("uninitialised?", "memory that the host reads"),
    "after_a_fault": ("out-of-bounds", "null pointer"),
    "sum_of_a_partial_wave": ("inactive-lane?", "a store"),
    "sum_of_squares_of_half_a_wave": ("inactive-lane?", "a store"),
    "minimum_of_a_partial_wave": ("inactive-lane", "a store"),
    "shuffle_from_an_inactive_lane": ("inactive-lane", "the inactive lane 40 "),
    "swizzle_from_an_inactive_lane": ("inactive-lane", "the inactive lane 0 "),
    "read_of_an_inactive_lane": ("inactive-lane?", "the inactive lane 50 "),
}


def sound_uses_get_no_finding(run):
    endings = {scenario: run(scenario) for scenario in SOUND}
    assert {name: end.faults for name, end in endings.items() if end.code or end.faults} == {}


def faulty_uses_are_found(run, level):
    wrong = {}
    for scenario, (code, words) in FOUND.items():
        # Without optimisation a choice is made in private memory, which branches do not taint.
        if level == "-O0" and scenario.startswith("choice_"):
            continue
        faults = run(scenario).records.faults
        found = [(each.code + "?" * each.is_warning, words in each.message) for each in faults]
        if found != [(code, True)]:
            wrong[scenario] = faults
    assert wrong == {}


def a_copy_is_unwritten_just_where_its_source_was(run):
    [fault] = run("through_hip_memcpy").records.faults
    assert fault.thread == (41, 0, 0)
    assert [place.role for place in fault.places] == ["the read", "the copy", "its use"]


def any_number_of_threads_finds_the_same(run):
    [one], [two] = (run("one_byte_of_many_blocks", threads=n).records.faults for n in (1, 2))
    assert one == two
    assert one.block[0] * 256 + one.thread[0] == 700_001
    one, two = (run("count_that_one_block_starts", threads=n).faults for n in (1, 2))
    assert one == two


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("toolchain", "arch", "level"),
    [("rocm", "gfx942", "-O3"), ("rocm", "gfx942", "-O0"), ("rocm64", "gfx90a", "-O3")],
)
def test_kernels(request, tmp_path, toolchain, arch, level):
    root = request.getfixturevalue(toolchain)
    program = Program.build(root, "unwritten.hip", tmp_path, level, f"--offload-arch={arch}")

    def run(scenario, **settings):
        return program.run(scenario, arch=arch, **settings)

    sound_uses_get_no_finding(run)
    faulty_uses_are_found(run, level)
    a_copy_is_unwritten_just_where_its_source_was(run)
    any_number_of_threads_finds_the_same(run)


@pytest.mark.slow
def test_an_unwritten_input_is_followed_through_rocprim(rocm, tmp_path):
    program = Program.build(rocm, "unwritten_sum.hip", tmp_path, "-O3")
    written = program.run("written_part")
    assert (written.code, written.faults) == (0, [])
    [fault] = program.run("one_more").records.faults
    assert (fault.code, fault.is_warning) == ("uninitialised", False)
    assert HOST in fault.message


def test_findings_name_the_users_lines_through_torchs_ops(rocm, tmp_path):
    root = shutil.copytree(Path(__file__).with_name("unwritten"), tmp_path / "project")
    run = Project(root, {"KERNELWRIGHT_EMULATE": ""}).run("build.full", "--backend=rocm")

    def marked(file):
        lines = enumerate((root / file).read_text().splitlines(), 1)
        return [(file, number) for number, line in lines if line.endswith(" found")]

    assert run.code == 1, run
    assert run.places == [("uninitialised", *each) for each in marked("csrc/kernels.cu")], run
    for finding, (file, number) in zip(run.findings, marked("verify.py"), strict=True):
        assert f"at {file}:{number}" in finding["cause"], finding
