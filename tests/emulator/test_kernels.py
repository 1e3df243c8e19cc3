"""Cross-lane operations, memory, waiting, and the checks of shared memory, on real machine code."""

from dataclasses import dataclass

import pytest

from support.hip_programs import Program

pytestmark = pytest.mark.compiles
CORRECT = [
    *("votes", "row_operations", "hipcub_block"),
    *("calls_and_address_spaces", "three_dimensions", "atomics", "device_heap"),
    *("blocks_wait_for_later_ones", "waves_wait_for_later_ones", "grid_synchronises"),
    *("lock_step", "one_same_value", "neighbouring_bytes", "ended_wave", "under_a_lock"),
    *("unwritten_is_selected_away", "unwritten_is_masked_off", "unwritten_stays_in_other_lanes"),
    "edge_is_copied_and_dropped",
    *("padding_is_copied", "stray_read_is_not_used", "racing_read_is_not_used"),
]
FAULTY = {
    "stray_read_is_used": ("out-of-bounds", "at byte 1024 is outside the block's 1024 bytes"),
    "read_after_write": ("shared-race", "wave 0's write"),
    "read_before_write": ("shared-race", "wave 0's read"),
    "write_after_read": ("shared-race", "wave 0's read"),
    "two_values": ("shared-race", "wave 0's write"),
    "update_before_clearing": ("shared-race", "wave 0's atomic update"),
    "read_during_updates": ("shared-race", "wave 0's read"),
    "unwritten_is_stored": ("uninitialised", "a store to global memory"),
    "unwritten_is_an_address": ("uninitialised", "an address"),
    "unwritten_is_a_branch": ("uninitialised", "a branch"),
    "unwritten_is_a_uniform_branch": ("uninitialised", "a branch"),
    "unwritten_is_shuffled_in": ("uninitialised", "shared memory that nobody wrote"),
    "unwritten_is_copied_on": ("uninitialised", "reaches the host"),
    "unwritten_is_added_to": ("uninitialised", "a store to global memory"),
    "only_the_last_byte_is_unwritten": ("uninitialised", "an address"),
    "unwritten_enters_written_memory": ("uninitialised", "an address"),
}


@dataclass(frozen=True)
class Build:
    program: Program
    arch: str

    def run(self, scenario):
        return self.program.run(scenario, arch=self.arch)


def correct_kernels_work_and_get_no_finding(build):
    endings = {scenario: build.run(scenario) for scenario in CORRECT}
    assert {name: end for name, end in endings.items() if end.code or end.faults} == {}


def shuffles_work_and_warn_of_inactive_lanes(build):
    ending = build.run("shuffles")
    found = {(fault.code, fault.is_warning) for fault in ending.records.faults}
    assert (ending.code, found) == (0, {("inactive-lane", True)}), ending


def faulty_uses_of_shared_memory_are_found(build):
    for scenario, (code, words) in FAULTY.items():
        faults = build.run(scenario).faults
        assert [(found, words in message) for found, message in faults] == [(code, True)], scenario


def output_and_faults_come_in_the_order_of_the_blocks(build):
    lines = [f"{block:03}|text  |   1.50|-1099511627776|ff|z|100%" for block in range(300)]
    assert build.run("printing").stdout.decode().splitlines() == lines
    [fault] = build.run("many_blocks_fault").records.faults
    assert (fault.block, fault.thread) == ((30000, 0, 0), (0, 0, 0))


# One test for each build, so that parallel workers do not each compile them all.
@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("toolchain", "arch", "level"),
    [("rocm", "gfx942", "-O3"), ("rocm", "gfx942", "-O0"), ("rocm64", "gfx90a", "-O3")],
)
def test_kernels(request, tmp_path, toolchain, arch, level):
    root = request.getfixturevalue(toolchain)
    program = Program.build(root, "kernels.hip", tmp_path, level, f"--offload-arch={arch}")
    build = Build(program, arch)
    correct_kernels_work_and_get_no_finding(build)
    shuffles_work_and_warn_of_inactive_lanes(build)
    faulty_uses_of_shared_memory_are_found(build)
    output_and_faults_come_in_the_order_of_the_blocks(build)


@pytest.mark.slow
def test_rocthrust_is_right_and_gets_no_finding(rocm, tmp_path):
    ending = Program.build(rocm, "algorithms.hip", tmp_path).run()
    assert (ending.code, ending.stdout, ending.faults) == (0, b"", [])
