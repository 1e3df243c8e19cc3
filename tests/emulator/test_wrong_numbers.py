"""What users are told about the tests of `wrong_numbers/`, which fail with no fault."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from support.project import Project

SOURCES = Path(__file__).with_name("wrong_numbers")
# The tool, with no limit to the number of failed tests that it shows.
SHOWING_ALL = [
    *(sys.executable, "-c"),
    "import runpy; from kernelwright.harness import counts; counts._MAX_FINDINGS = None; "
    "runpy.run_module('kernelwright', run_name='__main__')",
]


def at(kernel):
    lines = (SOURCES / "csrc/cases.cu").read_text().splitlines()
    [number] = [n for n, line in enumerate(lines, 1) if line.endswith(f"// {kernel}")]
    return f"{kernel} at csrc/cases.cu:{number}"


def stored(value, kernel, block, thread):
    return f"The {value} was stored by {at(kernel)}, in block ({block}, 0, 0), thread ({thread}, 0, 0)."


DOUBLED = stored(140.0, "twice", 1, 6)
ACCOUNTS = {
    "shape": "torch.Size([64]). Launches: twice<<<2, 64>>>.",
    "on_the_device": f"1 of 128 elements differs, at [70]: 140.0 against -1.0. {DOUBLED} Launches",
    "converted_and_sliced": f"[4, 4]: 140.0 against -1.0. {stored(140.0, 'twice_half', 1, 6)}",
    "second_operand": f"-1.0 against 140.0. {DOUBLED}",
    "allclose": f"{DOUBLED} Launches: twice<<<2, 64>>> 2 times.",
    "equal": DOUBLED,
    "all": DOUBLED,
    "numpy": f"[6]: 140.0 against -1.0. {DOUBLED}",
    "an_earlier_comparison": "assert 1 == 2. Launches: twice<<<2, 64>>>.",
    "unseeded_input": f"was stored by {at('reverse')}, in block (1, 0, 0), thread (63, 0, 0).",
    "overwritten": stored(140.0, "reverse", 0, 57),
    "torchs_op": "The 140.0 comes from torch's add, and no kernel wrote it after that.",
    "left_out": "[64]: 0.0 against 130.0. The 0.0 comes from torch's zero_",
    "changed_on_the_host": f"The 0.0 is not what {at('twice')} stores",
    "atomics": f"The 2080.0 was last updated by atomics of {at('add_up')}",
    "too_large": "cannot be traced, since twice used over 64 MiB",
    "many_launches": (
        "'no comparison'. Launches: 6 earlier, cube<<<7, 64>>>, cube<<<8, 64>>>, cube<<<9, 64>>>, "
        "cube<<<10, 64>>>, cube<<<11, 64>>>, cube<<<12, 64>>>, "
        "(reverse<<<1, 64>>>, twice<<<1, 64>>>) 50 times, cube<<<1, 64>>> 3 times."
    ),
    "nan_made": f"{stored('NaN', 'twice', 0, 26)} That NaN arose in {at('two_nans')}, where v_sub",
    "nan_made_by_a_product": f"arose in {at('outer_product')}, where v_mfma",
    "nan_through_a_product": f"That NaN arose in outer_product at {at('root_of_b').split()[-1]}",
    "nan_of_a_function": f"The first NaN that a kernel stored arose in {at('root')}",
    "nan_in_a_later_element": f"The first NaN that a kernel stored arose in {at('root')}",
    "nan_in_an_input": f"That NaN came in with an input of {at('twice')}.",
    "cases": "test_cases[64] and 2 more failed: AssertionError: assert False. 64 of 64 elements",
}
# No other test may get one.
HINTS = {
    "shift": f"a shift by 40 of a 32-bit value, in {at('ones_below')}.",
    "scalar_shift": f"a shift by 33 of a 32-bit value, in {at('scalar_shift')}.",
    "wide_shift": f"a shift by 65 of a 64-bit value, in {at('wide_shift')}.",
    "narrow_sum": f"shuffles in {at('narrow_sum')} that span only 32 lanes",
    "wide_sum": f"shuffles in {at('wide_sum')} that span all 64 lanes",
    "cut_ballot": f"a ballot in {at('cut_ballot')} that is cut to 32 bits",
    "fp8": f"in {at('widen_fp8')}. This GPU's fp8 is FNUZ",
    "fp8_product": f"an fp8 product (v_mfma_f32_16x16x32_fp8_fp8) in {at('fp8_product')}.",
    "recorded_random_numbers": "random numbers that torch's uniform_ drew on `cuda`",
    "no_tolerance": "The comparison has no tolerance",
}


@pytest.fixture(scope="module")
def cases(tmp_path_factory, rocm):
    root = shutil.copytree(SOURCES, tmp_path_factory.mktemp("wrong-numbers") / "project")
    return Project(root, {"KERNELWRIGHT_EMULATE": "always"})


def run_tests(cases, command, **env):
    return cases.run("test.run", "--backend=rocm", "--command", command, program=SHOWING_ALL, **env)


def by_test(run):
    return {re.search(r"test_(\w+)", finding["cause"])[1]: finding for finding in run.findings}


@pytest.fixture(scope="module")
def failed(cases):
    return run_tests(cases, "pytest --tb=no failing.py")


def test_the_verdicts_are_pytests_own(failed):
    counts = failed.check("test.run:rocm:tests")["data"]
    assert (failed.code, counts["passed"], set(failed.codes)) == (1, 1, {"run-failed"}), failed
    assert len(failed.findings) == (SOURCES / "failing.py").read_text().count("def test_") - 1


@pytest.mark.parametrize("test", ACCOUNTS)
def test_a_finding_says_what_happened(failed, test):
    assert ACCOUNTS[test] in by_test(failed)[test]["cause"]


def test_a_hint_is_given_only_on_evidence(failed):
    fixes = {test: finding["fix"] for test, finding in by_test(failed).items()}
    hinted = {test: fix for test, fix in fixes.items() if not fix.startswith("Read the log")}
    assert hinted.keys() == HINTS.keys()
    for test, words in HINTS.items():
        assert words in hinted[test]


@pytest.mark.slow
def test_xdist_and_a_single_core_change_nothing(cases, failed):
    run = run_tests(cases, "taskset -c 0 pytest -n 2 --tb=no failing.py -k 'not unseeded'")
    expected = [each for each in failed.findings if "unseeded" not in each["cause"]]
    assert run.findings == expected


def test_a_verify_script_runs_once_and_is_explained(cases):
    (cases.root / "runs").unlink(missing_ok=True)
    run = cases.run("build.full", "--backend=rocm", CASE="exit")
    [finding] = run.findings
    assert f"the results differ. {ACCOUNTS['on_the_device']}" in finding["cause"]
    assert (run.code, (cases.root / "runs").read_text()) == (1, "ran\n")


@pytest.mark.slow
def test_each_test_of_unittest_is_explained(cases):
    findings = by_test(run_tests(cases, "python script.py", CASE="unittest"))
    assert f"{DOUBLED} Launches: twice<<<2, 64>>>." in findings["one"]["cause"]
    assert (
        f"{stored(1.0, 'reverse', 0, 63)} Launches: reverse<<<1, 64>>>." in findings["two"]["cause"]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "is_named"), [(["-ffast-math"], True), (["-ffast-math", "-fno-fast-math"], False)]
)
def test_fast_math_is_named_if_the_kernel_was_compiled_with_it(cases, project, flags, is_named):
    shutil.copytree(SOURCES, project.root, dirs_exist_ok=True)
    with (project.root / "pyproject.toml").open("a") as settings:
        settings.write(f"[tool.kernelwright.rocm]\ndevice-flags = {flags}\n")
    [finding] = run_tests(
        Project(project.root, cases.env), "python script.py", CASE="overflow"
    ).findings
    assert "That NaN arose in exponential at csrc/cases.cu" in finding["cause"]
    assert ("with -ffast-math, as part of csrc/cases.cu" in finding["fix"]) == is_named
