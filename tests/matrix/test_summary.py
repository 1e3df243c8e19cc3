from kernelwright import Check
from kernelwright.base.checks import with_targets_not_run
from kernelwright.matrix.summary import SessionResult, print_summary


def test_the_nox_summary_ends_with_what_did_not_run(capsys):
    ran = with_targets_not_run(Check("a", "pass", "", stage="build.full"), ["gfx1151"])
    skip = Check("gpu-tests", "skip", "", stage="gpu-tests")
    print_summary(
        [
            SessionResult("some", [ran, skip], "reports"),
            SessionResult("all", [Check("a", "pass", "")], ""),
        ]
    )
    assert capsys.readouterr().out.endswith("reports\nsome: not run: gfx1151, gpu-tests\n")
