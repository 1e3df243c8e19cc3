"""A file's findings appear when that file ends, not when the last one does."""

import os
import select
import signal
import time

import pytest

from support.processes import eventually, processes_in
from support.project import finish
from support.stand_ins import faulty_compiler

pytestmark = pytest.mark.compiles


def read_until(child, words):
    seen, deadline = b"", time.monotonic() + 60
    while words.encode() not in seen:
        assert time.monotonic() < deadline, seen
        assert child.poll() is None, seen
        if select.select([child.stdout], [], [], 0.1)[0]:
            seen += os.read(child.stdout.fileno(), 1 << 16)


@pytest.mark.parametrize("task", ["build.each", "build.full"])
def test_a_finding_shows_while_others_compile_and_outlasts_ctrl_c(project, tmp_path, task):
    os.mkfifo(tmp_path / "endless.h")
    project.write(
        {"csrc/a.cpp": f'#include "{tmp_path}/endless.h"\n', "csrc/b.cpp": '#include "absent.h"\n'}
    )
    report = tmp_path / "report.json"
    build = project.start(task, "--backend=cpu", "--jobs=2", "--report", report)
    try:
        read_until(build, "csrc/b.cpp:1: [missing-header]")
    finally:
        build.send_signal(signal.SIGINT)
    run = finish(build, report)
    assert (run.code, run.places) == (130, [("missing-header", "csrc/b.cpp", 1)])
    eventually(lambda: not processes_in(project.root), seconds=15)


def test_only_a_failure_that_a_missed_header_may_explain_is_retried(project, tmp_path):
    # The scan cannot follow this include, and GCC cannot read UTF-16 until the header is copied.
    pasted = "#define TEXT(x) #x\n#define NAME(x) TEXT(x.h)\n#include NAME(wide)\n"
    project.write(
        {
            "csrc/a.cpp": pasted + "int value = VALUE;\n",
            "csrc/wide.h": "#define VALUE 1\n".encode("utf-16"),
            "csrc/b.cpp": "#error broken\n",
        }
    )
    counting = faulty_compiler(tmp_path / "c++", f'echo "$*" >> {tmp_path}/calls')
    run = project.run("build.full", "--backend=cpu", CXX=counting)
    assert run.places == [("build-error", "csrc/b.cpp", 1)], run
    calls = (tmp_path / "calls").read_text()
    assert (calls.count("csrc/a.cpp"), calls.count("csrc/b.cpp")) == (2, 1)


def test_sound_files_are_reported_in_their_order_whichever_ends_first(project, tmp_path):
    slow = faulty_compiler(tmp_path / "c++", 'case "$*" in *a.cpp*) sleep 1;; esac')
    project.write({"csrc/a.cpp": "", "csrc/b.cpp": ""})
    run = project.run("build.each", "--backend=cpu", "--jobs=2", CXX=slow)
    assert list(run.statuses) == ["build.each:csrc/a.cpp", "build.each:csrc/b.cpp"]


@pytest.mark.parametrize("task", ["build.each", "build.full"])
def test_the_report_has_failures_in_their_order_whichever_ends_first(project, tmp_path, task):
    slow = faulty_compiler(tmp_path / "c++", 'case "$*" in *a.cpp*) sleep 1;; esac')
    project.write({"csrc/a.cpp": "broken", "csrc/b.cpp": "broken"})
    run = project.run(task, "--backend=cpu", "--jobs=2", CXX=slow)
    assert run.places == [("build-error", "csrc/a.cpp", 1), ("build-error", "csrc/b.cpp", 1)]
