"""What users are told about the faulty kernels of `findings/`, and about their corrected twins."""

import re
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from msgspec import structs

from kernelwright import Artifact, Check
from kernelwright.context.model import Context
from kernelwright.context.settings import read_settings
from kernelwright.matrix.gpu_tests import gpu_tests
from support.files import write_files
from support.project import Project
from support.sources import stage_file

SOURCES = Path(__file__).with_name("findings")
RUN = "build.full:rocm:run"
# Each kernel's finding, and a part of its cause.
FAULTS = {
    "past_the_end": ("out-of-bounds", "past_the_end<int>, block (0, 0, 0), thread (100, 0, 0)"),
    "past_the_end_in_a_header": ("out-of-bounds", "400"),
    "after_free": ("out-of-bounds", "freed"),
    "host_pointer": ("out-of-bounds", "host"),
    "past_shared_memory": ("out-of-bounds", "thread (32, 0, 0)"),
    "missing_barrier": ("shared-race", "csrc/cases.cu:"),
    "slot_for_each_32_lanes": ("uninitialised", "thread (2, 0, 0)"),
    "failed_assert": ("launch-failed", "threadIdx.x != 70"),
    "trap": ("launch-failed", "trap"),
    "huge_block": ("launch-failed", "2048"),
    "huge_shared_memory": ("launch-failed", "98304"),
}


def marked(kernel):
    """The lines whose comment names the kernel."""
    return [
        (f"csrc/{path.name}", number)
        for path in (SOURCES / "csrc").iterdir()
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if line.endswith(f"// {kernel}")
    ]


@pytest.fixture(scope="module")
def cases(tmp_path_factory, rocm):
    root = shutil.copytree(SOURCES, tmp_path_factory.mktemp("findings") / "a $project: here")
    return Project(root, {"KERNELWRIGHT_EMULATE": ""})


@pytest.fixture(scope="module")
def faulty(cases):
    return cases.run(
        "build.full", "--backend=rocm", CASES=" ".join([*FAULTS, "past_the_end_again"])
    )


def test_each_fault_fails_once_at_its_own_line_though_the_script_succeeds(faulty):
    assert (faulty.code, faulty.check(RUN)["emulated"]) == (1, True), faulty
    assert len(faulty.findings) == len(FAULTS), faulty
    for finding, (kernel, (code, words)) in zip(faulty.findings, FAULTS.items(), strict=True):
        assert finding["code"] == code, finding
        assert (finding["file"], finding["line"]) in marked(kernel), finding
        assert f"kernel {kernel}" in finding["cause"], finding
        assert words in finding["cause"], finding


def test_the_corrected_twins_pass_and_say_that_they_were_emulated(cases, tmp_path):
    words = ("build.full", "--backend=rocm", "--strict", "--report", tmp_path / "report.xml")
    run = cases.run(*words, CASES=" ".join([*FAULTS, "spin", "cube_map", "greet"]), FIXED=1)
    assert run.code == 0, run
    assert f"{RUN} (emulated)  ran on an emulated gfx942" in run.stdout
    assert "thread 65 of a wave of 64" in run.stdout
    report = ElementTree.parse(tmp_path / "report.xml")
    emulated = report.findall(".//property[@name='emulated']/../..")
    assert [case.get("name") for case in emulated] == [RUN]


def test_what_follows_a_missing_instruction_is_not_blamed_on_the_project(cases):
    run = cases.run("build.full", "--backend=rocm", "--strict", CASES="cube_map trap", STATUS=1)
    assert (run.code, run.statuses[RUN]) == (0, "skip"), run
    assert run.places == [("not-emulated", *marked("cube_map")[0])]
    assert "v_cubeid" in run.check(RUN)["summary"]


def test_a_missing_instruction_fails_where_emulation_was_demanded(cases):
    run = cases.run("test.run", "--backend=rocm", "--command=python verify.py", CASES="cube_map")
    assert (run.code, run.codes) == (1, ["not-emulated"]), run


def test_nox_emulates_the_gpu_tests_only_where_the_setting_asks(cases, faulty, monkeypatch):
    library = Artifact(Path(faulty.report["artifacts"][0]["path"]), "rocm", ("gfx942",), True)
    built = [Check("built", "pass", "", artifacts=(library,), stage="build.full")]
    settings = read_settings({"project": str(cases.root), "emulate": "auto"})

    def outcomes(kernels, **config):
        monkeypatch.setenv("CASES", kernels)
        chosen = structs.replace(settings.config, gpu_tests=("verify.py",), **config)
        context = Context(replace(settings, config=chosen))
        return [(check.status, check.emulated) for check in gpu_tests(context, built)]

    asked = {"emulate_gpu_tests": True}
    assert outcomes("greet") == [("skip", False)]
    assert outcomes("greet", **asked) == [("pass", True)]
    assert outcomes("after_free", **asked) == outcomes("", **asked) == [("fail", True)]


def test_a_hang_fails_at_its_line_where_a_limit_of_the_emulator_would_not(cases):
    run = cases.run("build.full", "--backend=rocm", "--emulate=auto", CASES="spin empty_loop")
    places = [("timeout", *marked(kernel)[0]) for kernel in ("spin", "empty_loop")]
    assert (run.code, run.places) == (124, places), run
    assert "it hangs" in run.findings[0]["cause"]


def test_a_failure_of_the_emulator_is_a_skip_that_strict_refuses(cases, tmp_path):
    write_files(tmp_path, {"proc/self/cgroup": "0::/", "sys/fs/cgroup/memory.max": "1000000"})
    run = cases.run(
        "build.full",
        "--backend=rocm",
        "--strict",
        CASES="greet",
        _KERNELWRIGHT_SYSTEM_ROOT=tmp_path,
    )
    assert (run.code, set(run.codes)) == (1, {"not-emulated"}), run
    assert re.match(r"not run to its end: .*cgroup.* \(--strict\)", run.check(RUN)["summary"])


SLOW_STAGE = """
launch = "import ctypes, os; ctypes.CDLL(os.environ['KERNELWRIGHT_LIBRARY']).run_slow(%s)"
for fixed, limit in ((True, 60), (False, 4)):
    result = run.on_device([run.python, "-c", launch % fixed], run.library(), timeout=limit)
    yield Check(f"check.mine:{fixed}", result.status, "ran")
"""


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("option", "status", "code"),
    [
        ("--emulate=auto", 0, "not-emulated"),
        ("--strict", 1, "not-emulated"),
        ("--emulate=always", 124, "timeout"),
    ],
)
def test_running_out_of_time_says_where_the_waves_are(cases, option, status, code):
    cases.write({"tasks.py": stage_file(SLOW_STAGE)})
    run = cases.invoke("check.mine", "--backend=rocm", option)
    assert (run.code, run.places) == (status, [(code, *marked("slow")[0])]), run
    ended = run.check("check.mine:True")
    assert (ended["status"], ended["emulated"]) == ("pass", True)
