"""Races in global and shared memory: known patterns, and random programs against a model."""

from collections import Counter

import pytest

from support.hip_programs import Program
from support.race_programs import programs_with_verdicts

pytestmark = pytest.mark.compiles
SOUND = [
    *("one_flag_from_all", "one_flag_for_each_block", "bytes_of_other_blocks"),
    *("exchange_across_a_barrier", "last_block", "lock", "lock_opened_by_a_store"),
    *("chain_of_flags", "chain_of_atomic_values", "taking_turns", "swaps_beside_stores"),
    *("last_value_is_dropped", "first_value_is_dropped", "byte_of_a_word_is_dropped"),
    *("heap_is_reused", "grid_barriers"),
    *("shares_only_at_its_end", "writes_what_it_has_long_read"),
    *("swap_loop", "shared_lock_opened_by_a_store", "shared_lock_opened_by_a_swap"),
    *("last_wave", "early_read_is_dropped"),
    *("waits_for_a_shared_flag", "shared_flag_is_set_at_once"),
]
# Each scenario's memory, and a part of its message.
DOUBTFUL = {
    "any_block_wins": ("global", "after block (0, 0, 0)'s write, so either value may stay"),
    "last_block_does_not_acquire": ("global", "with no fence since the atomic or flag"),
    "peek_at_a_maximum": ("global", "after block (0, 0, 0)'s"),
    "marks_the_unseen": ("global", "after wave 0's write"),
    "volatile_update_is_lost": ("global", "after block (0, 0, 0)'s write"),
    "any_wave_wins": ("shared", "after wave 0's write, so either value may stay"),
    "peek_at_a_shared_maximum": ("shared", "with no barrier after wave 0's"),
}
WRONG = {
    "update_is_lost": ("global", "byte 12 of an allocation of 262144 bytes"),
    "update_by_zero_is_lost": ("global", "after block (0, 0, 0)'s read"),
    "slot_from_a_plain_counter": ("global", "after block (0, 0, 0)'s write"),
    "reads_the_next_block": ("global", "writes byte 256 "),
    "reads_the_last_block": ("global", "reads byte 256 "),
    "one_byte_too_many": ("global", "reads byte 100 "),
    "no_barrier_between_waves": ("global", "with no barrier after wave 0's write"),
    "cleared_while_added_to": ("global", "updates byte 0 "),
    "total_is_read_too_soon": ("global", "after block (0, 0, 0)'s read"),
    "last_block_does_not_release": ("global", "write, which had no fence before the atomic"),
    "lock_does_not_release": ("global", "write, which had no fence before the atomic"),
    "input_is_written_at_last": ("global", "after block (400, 0, 0)'s read"),
    "races_and_prints": ("global", "byte 0 "),
    "races_and_allocates": ("global", "byte 0 "),
    "grid_barrier_is_missing": ("global", "with nothing to order it after"),
    "same_value_then_a_read": ("shared", "after wave 0's write"),
    "read_then_the_same_value": ("shared", "after wave 0's read"),
    "no_barrier_after_a_swap_loop": ("shared", "after wave 0's read"),
    "first_wave_has_the_maximum": ("shared", "after wave 0's read"),
    "swap_loop_is_no_barrier": ("shared", "reads byte 4 "),
    "shared_flag_is_set_too_soon": ("shared", "reads byte 256 "),
    "one_slot_for_all_waves": ("shared", "after wave 0's read"),
    "scattered_read_then_a_write": ("shared", "writes byte 4 "),
    "scattered_write_then_a_read": ("shared", "reads byte 36 "),
    "last_word_of_a_scattered_write": ("shared", "writes byte 12 "),
    "first_of_many_reads": ("shared", "writes byte 4 "),
}


@pytest.fixture(scope="module")
def program(rocm, tmp_path_factory):
    return Program.build(rocm, "races.hip", tmp_path_factory.mktemp("races"), "-O3")


def faults_of_each(program, *scenarios, **settings):
    ending, groups = program.run(*scenarios, **settings), [[]]
    assert ending.code == 0, ending.stdout
    for fault in ending.records.faults:
        if fault.code == "launch-failed":
            groups.append([])
        else:
            groups[-1].append(fault)
    return groups[:-1]


def unexpected(program, expected, is_warning, **settings):
    """The scenarios that do not get just the one finding."""
    found = zip(expected.items(), faults_of_each(program, *expected, **settings), strict=True)
    return {
        name: faults
        for (name, (memory, words)), faults in found
        if [(f.code, f.is_warning, words in f.message, len(f.places)) for f in faults]
        != [(f"{memory}-race", is_warning, True, 2)]
    }


def with_findings(program, **settings):
    found = zip(SOUND, faults_of_each(program, *SOUND, **settings), strict=True)
    return {name: faults for name, faults in found if faults}


def test_sound_patterns_work_and_get_no_finding(program):
    assert with_findings(program) == {}


def test_what_a_sound_program_might_do_warns_and_goes_on(program):
    assert unexpected(program, DOUBTFUL, is_warning=True) == {}


def test_what_is_certainly_wrong_fails(program):
    assert unexpected(program, WRONG, is_warning=False) == {}


def test_findings_are_the_same_with_any_number_of_threads(program):
    one, two = (faults_of_each(program, *DOUBTFUL, *WRONG, threads=count) for count in (1, 2))
    assert one == two


def test_a_launch_that_runs_again_prints_once(program):
    assert program.run("shares_only_at_its_end", "races_and_prints").stdout == b"once\n" * 2


def test_a_launch_that_runs_again_finds_memory_unwritten_again(program):
    [[fault]] = faults_of_each(program, "copies_unwritten_memory_and_then_shares")
    assert fault.code == "uninitialised"


def test_the_search_stops_and_says_so_only_where_it_would_cost_the_square_of_the_grid(program):
    records = program.run("last_block", "many_fenced_counters").records
    assert {fault.code for fault in records.faults} == {"launch-failed"}
    [note] = records.notes
    assert "only the first blocks of many_fenced_counters_kernel were searched" in note


def test_random_programs_get_the_verdicts_of_the_model(program):
    programs, verdicts = zip(*programs_with_verdicts(seed=1, count=200), strict=True)
    assert min(Counter(severity for severity, _ in verdicts)[each] for each in range(3)) > 10
    given = b"".join(each.packed() for each in programs)
    one, two = (faults_of_each(program, given=given, threads=count) for count in (1, 2))
    assert one == two
    for each, (severity, codes), faults in zip(programs, verdicts, one, strict=True):
        found = {(fault.code, 1 if fault.is_warning else 2) for fault in faults}
        assert found <= {(code, severity) for code in codes}, (each.steps, faults)
        assert bool(found) == bool(severity), each.steps


SOURCE = """#include <hip/hip_runtime.h>
__global__ void shift(int* x) {
  const int next = x[blockIdx.x + 1];
  x[blockIdx.x] = next + 1;
}
__global__ void count(int* x) {
  if (blockIdx.x == 0) x[0] = 100;  // kernelwright: ignore[global-race]
  atomicAdd(x, 1);
  x[1] += 1;  // kernelwright: ignore[global-race]
}
__global__ void choose(int* x) { x[2] = blockIdx.x; }
extern "C" int run(bool shifts) {
  int* x;
  hipMallocManaged(&x, 64);
  hipMemset(x, 0, 64);
  for (auto kernel : {count, shifts ? shift : choose}) kernel<<<4, 1>>>(x);
  hipDeviceSynchronize();
  return x[0] + x[1] + x[2];
}
"""
VERIFY = """import ctypes, os
total = ctypes.CDLL(os.environ["KERNELWRIGHT_LIBRARY"]).run("SHIFTS" in os.environ)
assert total == 111 or "SHIFTS" in os.environ
"""


def test_a_finding_has_both_lines_and_a_waived_race_lets_the_kernel_go_on(project, rocm):
    settings = '[tool.kernelwright]\nname = "races"\nsources = ["k.cu"]\nverify = "verify.py"'
    project.write({"pyproject.toml": settings, "k.cu": SOURCE, "verify.py": VERIFY})
    words = ("build.full", "--backend=rocm", "--emulate=always")
    run = project.run(*words)
    assert (run.code, run.places) == (0, [("global-race", "k.cu", 11)]), run
    run = project.run(*words, SHIFTS=1)
    assert (run.code, run.places) == (1, [("global-race", "k.cu", 4)]), run
    assert "block (0, 0, 0)'s read at k.cu:3" in run.findings[0]["cause"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("toolchain", "arch"),
    [("rocm", "gfx90a"), ("rocm", "gfx950"), ("rocm64", "gfx90a"), ("rocm64", "gfx942")],
)
def test_fences_and_atomics_are_understood_as_other_targets_get_them(
    request, tmp_path, toolchain, arch
):
    root = request.getfixturevalue(toolchain)
    program = Program.build(root, "races.hip", tmp_path, "-O3", f"--offload-arch={arch}")
    assert with_findings(program, arch=arch) == {}
    assert unexpected(program, DOUBTFUL, is_warning=True, arch=arch) == {}
    assert unexpected(program, WRONG, is_warning=False, arch=arch) == {}
