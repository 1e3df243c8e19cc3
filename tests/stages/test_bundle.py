import json
import signal
import sys
import zipfile

import pytest

from kernelwright.report.redact import redact
from support import eventually, finish, kernel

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
    assert "hipcc" in held["commands.txt"]
    assert sum("undeclared" in text for name, text in held.items() if name.endswith(".log")) == 2
    assert any("-DOTHER=***" in text for name, text in held.items() if "compile_commands" in name)
    assert [name for name, text in held.items() if PRIVATE in text or "hunter" in text] == []


def test_nvcc_quotes_no_source_either(project, nvcc):
    project.write({"a.cu": f"void f() {{ int {PRIVATE} = undeclared(); }}\n"})
    project.run("doctor", "--command", f"{nvcc.compiler} -c a.cu", "--bundle", "out.zip")
    text = "".join(members(project.root / "out.zip").values())
    assert "undeclared" in text
    assert PRIVATE not in text


def test_nor_does_a_python_traceback(project):
    project.write({"b.py": f"def f():\n    raise ValueError('why') from None # {PRIVATE}\nf()\n"})
    project.run("doctor", "--command", f"{sys.executable} b.py", "--bundle", "out.zip")
    text = "".join(members(project.root / "out.zip").values())
    assert "ValueError: why" in text
    assert PRIVATE not in text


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


@pytest.mark.parametrize(
    "text",
    [
        "--password hunter",
        "--auth-token hunter",
        *("-DSECRET_KEY=hunter", "-DKEY=hunter", "GITHUB_PAT=hunter", "DB_PASS=hunter"),
        *("--auth=hunter", "--auth hunter", "TOKEN_FOR_CI=hunter"),
        "SECRET='a hunter'",
        "Authorization: Basic hunter",
    ],
)
def test_a_value_after_a_telling_name_is_masked(text):
    assert "hunter" not in redact(text, ())


def test_names_that_only_resemble_those_are_left_alone():
    text = "PATH=/bin -DNUM_TOKENS=4 -DMONKEY=1 --passes 3"
    assert redact(text, ()) == text
