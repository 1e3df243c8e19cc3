"""States that a test cannot put a real compiler in. `test_survival.py` has those that it can."""

from dataclasses import replace

import pytest

from kernelwright.base.results import Activity, Result
from kernelwright.diagnose.hangs import explain_timeout

DRIVER = Activity(["hipcc", "-c", "a.hip"], "sleeping", 0.0, 5 << 20, 0, "do_wait", "/")
DEVICE_PASS = ["clang", "-cc1", "-fcuda-is-device", "-target-cpu", "gfx942", "a.hip"]


@pytest.mark.parametrize(
    ("seen", "cause", "fix"),
    [
        ({"state": "disk-sleep", "cpu_share": 0.2, "page_ins": 900}, "short of memory", "--jobs"),
        ({"state": "running", "cpu_share": 0.9, "page_ins": 900}, "still computing", "--timeout"),
        ({"state": "disk-sleep", "waits_on": "rpc_wait_bit_killable"}, "network file", "not help"),
        ({"waits_on": "kfd_wait_on_events"}, "the GPU driver", "not help"),
    ],
)
def test_a_time_limit_says_what_held_the_compiler(seen, cause, fix):
    compiler = replace(DRIVER, argv=DEVICE_PASS, **seen)
    result = Result(DRIVER.argv, -15, "", 9.0, 9.0, timed_out=True, activity=(DRIVER, compiler))
    finding = explain_timeout(result)
    assert "a.hip was in the device pass for gfx942" in finding.cause
    assert cause in finding.cause
    assert fix in finding.fix


def test_the_pass_that_computes_is_named_and_not_a_later_one_that_waits():
    computing = replace(DRIVER, argv=DEVICE_PASS, state="running", cpu_share=0.9, waits_on="")
    waiting = replace(DRIVER, argv=["as", "a.s"], waits_on="pipe_read")
    activity = (DRIVER, computing, waiting)
    result = Result(DRIVER.argv, -15, "", 9.0, 9.0, timed_out=True, activity=activity)
    assert "the device pass for gfx942, still computing" in explain_timeout(result).cause
