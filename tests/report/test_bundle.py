import json
import random
import re
import shlex
import signal
import sys
import zipfile
from dataclasses import replace

import pytest

from kernelwright.base.checks import Check
from kernelwright.base.results import Result
from kernelwright.building.failed_commands import build_findings, run_failure
from kernelwright.report.bundle import Bundle
from kernelwright.report.masks import mask_output
from support.processes import eventually
from support.project import finish
from support.sources import kernel

PRIVATE = "my_trade_formula"


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def test_a_bundle_has_the_report_logs_and_commands_but_no_source_or_secret(project, rocm):
    broken = f"void f() {{ int {PRIVATE} = 1; undeclared(); }}\n"
    project.write({"csrc/a.cu": kernel() + broken, "csrc/b.cpp": broken})
    project.configure('cxx-flags = ["-DAPI_KEY=hunter1", "-DOTHER=hunter22"]')
    secrets = {"HF_TOKEN": "hunter22", "KERNELWRIGHT_TORCH_INDEX": "https://me:hunter3@localhost/"}
    run = project.run("doctor", "--backend=rocm", "--bundle", "out.zip", **secrets)
    assert run.code == 1, run
    held = members(project.root / "out.zip")
    report = json.loads(held["report.json"])
    assert {check["id"]: check["status"] for check in report["checks"]} == run.statuses
    assert "hipcc -Isrc" in held["commands.txt"]
    assert "--offload-arch=gfx" in held["commands.txt"]
    assert run.check("env.check:torch")["data"] in [check["data"] for check in report["checks"]]
    assert sum(": error: " in text for name, text in held.items() if name.endswith(".log")) == 2
    assert any("error: use of undeclared identifier '***'" in text for text in held.values())
    assert any("-DOTHER=***" in text for name, text in held.items() if "compile_commands" in name)
    assert [name for name, text in held.items() if PRIVATE in text or "hunter" in text] == []


def test_nvcc_quotes_no_source_either(project, nvcc):
    project.write({"a.cu": f"void f() {{ int {PRIVATE} = undeclared(); }}\n"})
    project.run("doctor", "--command", f"{nvcc.compiler} -c a.cu", "--bundle", "out.zip")
    text = "".join(members(project.root / "out.zip").values())
    assert 'a.cu:1: error: identifier "***" is undefined' in text
    assert PRIVATE not in text


def test_nor_does_a_python_traceback(project):
    project.write({"b.py": f"def f():\n    raise ValueError('why') from None # {PRIVATE}\nf()\n"})
    project.run("doctor", "--command", f"{sys.executable} b.py", "--bundle", "out.zip")
    text = "".join(members(project.root / "out.zip").values())
    assert "b.py:2\nValueError: ***" in text
    assert PRIVATE not in text


@pytest.mark.heavy
def test_ctrl_c_still_writes_the_bundle(project):
    child = project.start("doctor", "--command", "touch began; sleep 999", "--bundle", "out.zip")
    eventually((project.root / "began").exists)
    child.send_signal(signal.SIGINT)
    assert finish(child).code == 130
    report = json.loads(members(project.root / "out.zip")["report.json"])
    assert [check["id"] for check in report["checks"]] == ["doctor:locks", "doctor"]


@pytest.mark.parametrize("name", ["notes.txt", ".", "notes.txt/out.zip"])
def test_a_bundle_replaces_no_other_file(project, name):
    run = project.write({"notes.txt": "mine"}).run("doctor", "--bundle", name)
    assert (run.code, (project.root / "notes.txt").read_text()) == (2, "mine")


def test_a_bundle_replaces_only_a_bundle(project):
    def run_over(*names, command="touch ran"):
        with zipfile.ZipFile(project.root / "old.zip", "w") as archive:
            for name in names:
                archive.writestr(name, "old")
        return project.run("doctor", "--command", command, "--bundle", "old.zip").code

    for names in (["model/data.pkl"], ["report.json", "commands.txt", "mine.txt"]):
        assert run_over(*names) == 2
        assert list(members(project.root / "old.zip")) == names
    assert not (project.root / "ran").exists()
    assert run_over("commands.txt", "logs/a/b.log", "report.json") == 0
    assert members(project.root / "old.zip")["report.json"] != "old"
    assert run_over("commands.txt", "report.json", command="echo mine > old.zip") == 2
    assert (project.root / "old.zip").read_text() == "mine\n"


STAGE = """
from kernelwright import Check, Finding, stage

@stage("mine", part_of="doctor")
def mine(run):
    print("hunter")
    log = run.root / "mine.log"
    log.write_text("the key is hunter\\nValueError: hunter")
    findings = (Finding("hunter", "no login for 'hunter'", "hunter", "hunter"),)
    yield Check("mine:hunter", "fail", "hunter", findings, log=log, details=("hunter",), data={"hunter": 1})
"""


@pytest.mark.slow
def test_scripts_stages_and_prefixes_of_the_user_are_masked(project, rocm):
    setup = "import torch.utils.cpp_extension\nprint('hunter')\nraise SystemError('hunter')\n"
    project.write({"tasks.py": STAGE, "setup.py": setup, "csrc/a.cpp": ""})
    options = ("--backend=rocm", "--run-with", "sh -c 'echo hunter; exit 1' hunter")
    run = project.run("doctor", *options, "--bundle", "out.zip")
    assert run.statuses["mine:hunter"] == run.statuses["env.skew"] == "fail", run
    assert "started no job: hunter" in run.output
    held = members(project.root / "out.zip")
    assert [name for name, text in held.items() if "hunter" in name + text] == []
    assert "ValueError: ***\n" in held.values()


# Where a value stands, be it only a plain word.
AS_VALUE = (
    *("{name}={value}", "{name} = {value}", "{name}: {value}", "{name}: Bearer {value}"),
    *("-D{name}={value}", "-D{name}:STRING={value}", "--{name}={value}", "-u me:{value}"),
    *("'{value}'", '"a {value}"', "`{value}`", "b'a {value}'", "'it\\'s {value}'", '"a {value}'),
    *("{{'{name}': '{value}'}}", "https://me:{value}@localhost/", "https://localhost/{value}/a"),
    *("f('a {value}')", "{name}:\t{value}", "x # {value}"),
    *("{name}:: {value}", "'{name}:' {value}"),
)
ANYWHERE = ("{value}", "--{name} {value}", "-p{value}", "log in with {value} now")
LINES = (
    *(
        "{}",
        "ERROR {}",
        "error: {}",
        "{} failed to build",
        "ValueError: {}",
        "a.cpp:1:2: error: {}",
    ),
    *("ld: undefined symbol: {}", "RuntimeError: HIP error: {}", "c++: error: {}", "{}: Killed"),
    *("Memory access fault by GPU node-1 {}", "g++: error: unknown argument: '-arch {}'"),
    *("a.cu(1): error: odd\n  {}\n  ^", "a.cpp:1:2: error: odd\n  1 | {}", "{}:1: error: odd"),
)


@pytest.mark.parametrize(
    "opening", ["a.cu:1:2: error: ", "ld.lld: error: ", "RuntimeError: HIP error: ", "not run: "]
)
def test_only_standard_words_stay_after_a_known_prefix(opening):
    masked = mask_output(f"{opening}invalid swordfish 123 for hipMalloc: invalid")
    assert masked == f"{opening}invalid *** for hipMalloc: ***"


@pytest.mark.parametrize("seed", range(20))
def test_no_planted_value_reaches_the_bundle(tmp_path, monkeypatch, seed):
    choose = random.Random(seed)

    def word(letters="abcdefghijklmnopqrstuvwxyz"):
        return "".join(choose.choices(letters, k=10))

    def plant():
        kind = choose.choice(["value", "token", "variable"])
        planted.append(word() + "X7" + word("aB3") if kind == "token" else word())
        if kind == "variable":
            monkeypatch.setenv(word().upper(), planted[-1])
        form = choose.choice(AS_VALUE if kind == "value" else AS_VALUE + ANYWHERE)
        return form.format(name=choose.choice(["token", "ODD", "x"]), value=planted[-1])

    planted, checks, commands = [], [], []
    for number in range(10):
        output = "\n".join(choose.choice(LINES).format(plant()) for _ in range(3))
        log = tmp_path / f"{number}.log"
        log.write_text(output)
        argv = ["sh", "-c", f"make {plant()}"]
        commands.append(Result(argv, 1, output, 1, 9, log=log if number % 2 else None))
        findings = tuple(build_findings(commands[-1], tmp_path))
        checks.append(Check("doctor:command", "fail", f"failed: {plant()}", findings, log=log))
        checks.append(replace(run_failure("build.full:run", commands[-1]), details=(plant(),)))
    flags = f"-DA={word()} -DB='{word()} {word()}'"
    planted += re.findall("[a-z]{10}", flags)
    monkeypatch.setenv("HIPCC_COMPILE_FLAGS_APPEND", flags)
    commands.append(Result(["hipcc", *shlex.split(flags)], 0, "", 1, 9))
    planted.append(word())
    shown = (f"failed to execute: clang++ {flags}", f"INDEX=https://localhost/{planted[-1]}/simple")
    checks.append(Check("env.check:variables", "pass", "2", details=shown, stage="env.check"))

    Bundle(str(tmp_path / "out.zip"), ["env.check"], ()).write(checks, commands)
    held = members(tmp_path / "out.zip")
    lines = [line for text in held.values() for line in text.splitlines()]
    assert [line for line in lines if any(value in line for value in planted)] == []
    assert "failed to execute: clang++ -DA=***" in held["report.json"]
