"""--report replaces an earlier report, and no other file."""

import json
import os

import pytest

from kernelwright.base.checks import Check
from kernelwright.base.errors import UsageError
from kernelwright.report.document import report_path, write_report

CHECKS = [Check("one", "pass", "fine")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("package.json", '{"name": "mine"}'),
        ("health.json", '{"schema": 1, "status": "ok"}'),
        ("junit.xml", '<?xml version="1.0"?><testsuites><testsuite name="pytest" tests="1">'),
    ],
)
def test_another_file_is_refused_and_so_is_a_link_to_it(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    (tmp_path / f"link-{name}").symlink_to(name)
    for path in (tmp_path / name, tmp_path / f"link-{name}"):
        with pytest.raises(UsageError, match="--report did not write it"):
            report_path(str(path))


def test_the_refusal_comes_before_the_work(project):
    project.write({"package.json": "{}", "csrc/a.cpp": ""})
    run = project.run("build.full", "--report", "package.json")
    assert (run.code, "package.json" in run.stderr) == (2, True)
    assert (project.root / "package.json").read_text() == "{}"
    assert not (project.root / "build").exists()


def test_a_file_that_the_task_wrote_there_stays(project):
    run = project.run("doctor", "--command", "echo mine > r.json", "--report", "r.json")
    assert (run.code, "--report did not write it" in " ".join(run.stderr.split())) == (2, True)
    assert (project.root / "r.json").read_text() == "mine\n"


@pytest.mark.parametrize("name", ["r.json", "r.xml"])
def test_an_empty_file_and_an_earlier_report_are_replaced(tmp_path, name):
    path = tmp_path / name
    path.touch()
    write_report(report_path(str(path)), CHECKS)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n  "))
    write_report(report_path(str(path)), [Check("two", "pass", "fine")])
    assert ('"one"' in path.read_text(), '"two"' in path.read_text()) == (False, True)


def test_a_pipe_is_written_to_and_stays(project):
    run = project.run("build.clean", "--report", "/dev/stderr")
    assert (run.code, json.loads(run.stderr)["status"]) == (0, "pass")
    os.mkfifo(unread := project.root / "r.json")
    run = project.run("build.clean", "--report", unread)
    assert (run.code, "Cannot write" in run.stderr, unread.is_fifo()) == (1, True, True)
