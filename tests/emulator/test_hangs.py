"""Telling a kernel that can never end from one that is slow."""

import time

import pytest

from support.hip_programs import Program

pytestmark = pytest.mark.compiles
WAITS = "every wave waits for memory that none of them changes"
HANGS = {
    "spins": WAITS,
    "spins_beside_another_stream": WAITS,
    "spins_on_shared_memory": "a loop that nothing can end",
    "does_nothing": "a loop that nothing can end",
    "lock_is_never_released": WAITS,
    "lanes_share_a_lock": WAITS,
    "barrier_is_not_reached": WAITS,
    "spins_through_barriers": WAITS,
    "backs_off": WAITS,
    "counts_its_tries": WAITS,
    "counts_beside_a_barrier": WAITS,
    "counts_beside_a_shuffle": WAITS,
    "counts_beside_the_first_lane": WAITS,
    "probes_a_full_table": WAITS,
    "one_block_too_many": "holds only 304 of its 305 blocks",
    "one_block_of_many_waits": WAITS,
}
SLOW = [
    *("gives_up", "gives_up_by_its_bits", "counts_in_memory", "counts_atomically"),
    *("watches_the_clock", "waits_for_a_slow_block", "gives_up_by_a_shuffle"),
    *(f"gives_up_by_the_lane_it_{verb}" for verb in ("shuffles", "reads", "writes")),
]


@pytest.fixture(scope="module")
def program(rocm, tmp_path_factory):
    return Program.build(rocm, "hangs.hip", tmp_path_factory.mktemp("hangs"), "-O3")


def test_a_kernel_that_can_never_end_is_stopped_without_a_deadline(program):
    for scenario, words in HANGS.items():
        faults = program.run(scenario, "0").faults
        assert [(code, words in message) for code, message in faults] == [("hang", True)], scenario


@pytest.mark.slow
def test_a_slow_kernel_runs_until_the_deadline(program):
    for scenario in SLOW:
        faults = program.run(scenario, str(2**31 - 1), deadline=time.time() + 1.2).faults
        assert [code for code, _ in faults] == ["timeout"], scenario


@pytest.mark.parametrize("threads", [1, 2])
def test_waiting_that_ends_gets_no_finding(program, threads):
    for scenario in ("all_blocks_fit", "waits_for_a_slow_block", "waits_for_a_thread_of_the_host"):
        ending = program.run(scenario, "300000", threads=threads)
        assert (ending.code, ending.faults) == (0, []), scenario
