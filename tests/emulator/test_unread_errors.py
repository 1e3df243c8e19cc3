"""What torch does, and what users are told, after the failed calls of `unread_errors/`."""

import shutil
from pathlib import Path

import pytest

from support.project import Project

SOURCES = Path(__file__).with_name("unread_errors")
RUN = "build.full:rocm:run"
# Each function that leaves an error, and a part of its finding's cause.
UNREAD = {
    "empty_grid": "hipErrorInvalidConfiguration: idle was launched with 0 blocks of 64 threads",
    "result_checked": "98304 bytes of shared memory, and on gfx942 idle can have 65536",
    "only_peeked": "hipMemcpyToSymbol failed with hipErrorInvalidMemcpyDirection",
}


def place_of(function):
    lines = (SOURCES / "csrc/calls.cu").read_text().splitlines()
    [number] = (n for n, line in enumerate(lines, 1) if line.endswith(f"// {function}"))
    return "unread-error", "csrc/calls.cu", number


@pytest.fixture(scope="module")
def calls(tmp_path_factory, rocm):
    root = shutil.copytree(SOURCES, tmp_path_factory.mktemp("unread") / "calls")
    return Project(root, {"KERNELWRIGHT_EMULATE": ""})


def build_and_call(project, release, *functions):
    """The run, and what verify.py printed."""
    run = project.run("build.full", "--backend=rocm", "--rocm", release, CALLS=" ".join(functions))
    return run, (project.root / run.check(RUN)["log"]).read_text()


def test_torchs_next_launch_raises_once_and_the_failed_call_is_named(calls):
    raising = (*UNREAD, "waived", "huge_block")
    run, printed = build_and_call(calls, "7.2", *raising)
    assert run.code == 1, run
    for function in raising:
        assert f"{function} raises in ['cast']" in printed, run
    assert "invalid argument (hipFuncSetAttribute failed" in printed
    # The block that is too large has a finding of its own, and gets no second one.
    assert run.codes == [*["unread-error"] * len(UNREAD), "launch-failed"], run
    assert run.places[:-1] == [place_of(function) for function in UNREAD], run
    for finding, words in zip(run.findings, UNREAD.values(), strict=False):
        assert words in finding["cause"] and "aten::copy_" in finding["cause"], finding


def test_an_error_that_was_read_is_gone_and_one_that_no_launch_followed_only_warns(calls):
    run, printed = build_and_call(calls, "7.2", "cleared", "on_another_thread")
    assert (run.code, run.statuses[RUN]) == (0, "warn"), run
    assert printed.count("raises in []") == 2, run
    assert run.places == [place_of("on_another_thread")], run


def test_before_hip_7_torchs_own_launch_clears_the_error(calls, rocm64):
    run, printed = build_and_call(calls, "6.4", *UNREAD)
    assert (run.code, run.findings) == (0, []), run
    assert printed.count("raises in []") == len(UNREAD), run
