import os
import resource
import sys
import time

import pytest

from kernelwright.base import process
from support.processes import eventually, processes_in


def test_arguments_reach_the_program_as_they_are():
    words = ["a b", "$HOME", "`id`", "'\"", "é[1]", ""]
    result = process.run(["printf", "%s\n", *words], limit=30)
    assert result.ok
    assert result.output.splitlines() == words


@pytest.mark.heavy
def test_a_limit_ends_even_children_that_left_the_session_and_ignore_sigterm(tmp_path):
    command = "trap '' TERM; (setsid sleep 1000 &); sleep 1000"
    result = process.run(["sh", "-c", command], limit=0.5, cwd=tmp_path)
    assert result.status == "timeout"
    assert eventually(lambda: not processes_in(tmp_path))


@pytest.mark.heavy
def test_a_limit_waits_while_the_clock_is_stopped_and_then_still_holds(tmp_path):
    clock, go = process.ExtraTime(tmp_path / "extra"), tmp_path / "go"

    def tick():
        if not go.exists():
            with clock.stopped():
                time.sleep(4)
                go.touch()
                eventually((tmp_path / "went").exists)

    command = ["sh", "-c", "until [ -e go ]; do sleep 0.1; done; touch went; sleep 1000"]
    result = process.run(command, limit=2, cwd=tmp_path, tick=tick, extra_time=clock.path)
    assert result.status == "timeout"


def test_a_daemon_that_keeps_the_pipe_open_does_not_hold_up_the_result(tmp_path):
    result = process.run(["sh", "-c", "sleep 1000 & echo done"], limit=60, cwd=tmp_path)
    assert (result.status, result.output) == ("pass", "done\n")
    assert not processes_in(tmp_path)


def test_a_flood_keeps_its_start_and_its_end(tmp_path):
    flood = "print('first'); print('x' * 50_000_000); print('last')"
    result = process.run([sys.executable, "-c", flood], limit=60, log=tmp_path / "log")
    assert result.output.startswith("first\n")
    assert result.last_line == "last"
    assert (tmp_path / "log").stat().st_size < 5_000_000


def test_a_program_that_reads_its_input_gets_none():
    assert process.run(["cat"], limit=30).ok


def test_a_missing_program_is_a_result():
    result = process.run(["no-such-program"], limit=30)
    assert result.code == 127
    assert "no-such-program" in result.ending


def test_none_unsets_a_variable(monkeypatch):
    monkeypatch.setenv("GONE", "1")
    result = process.run(
        ["sh", "-c", "echo ${GONE-unset} $NEW"], limit=30, env={"GONE": None, "NEW": "2"}
    )
    assert result.output == "unset 2\n"


def test_a_process_with_thousands_of_open_files_can_run_commands():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 4096), most))
    held = [os.dup(0) for _ in range(1100)]
    try:
        assert process.run(["true"], limit=30).ok
    finally:
        for descriptor in held:
            os.close(descriptor)
