"""What a terminal of 80 columns shows, and what a pipe still gets."""

import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from kernelwright.base.text import without_credentials
from kernelwright.report.wrap import shorten, wrap
from kernelwright.tasks import namespace
from support.project import INVOKE, finish, in_terminal
from support.sources import stage_file

PROSE = "Some well-chosen words, with --require-gpu and [bold]brackets[/bold] among them. " * 2
SHORT = "`kernelwright toolchain.fetch --rocm 7.2`"
SNUG = f"`pip install {'x' * 60}`"
LONG = f"`hipcc {'-DSOME_MACRO=1 ' * 8}a.cu`"
PATH = f"/a folder/with spaces/{'deep/' * 10}a.log"


def rows(text, width=80):
    return ["".join(piece for piece, _ in row) for row in wrap([(text, "")], width)]


@given(st.text(" ab/-`'\"é漢", max_size=200), st.integers(1, 90))
def test_wrapping_keeps_every_word_whole_and_in_order(text, width):
    wrapped = rows(text, width)
    assert " ".join(wrapped).split() == text.split()
    for row in wrapped:
        assert cell_len(row) <= width or " " not in row or "`" in row


@pytest.mark.parametrize("unit", ["word ", "` ", " 'a", "x", "a  ", " ", "`a` ", '("', "漢 "])
def test_a_huge_line_is_wrapped_at_once(unit):
    started = time.process_time()
    rows(unit * 50_000)
    assert time.process_time() - started < 5


def test_a_huge_word_of_urls_is_searched_for_credentials_at_once():
    started = time.process_time()
    assert without_credentials("://a:" * 50_000) == "://a:" * 50_000
    assert time.process_time() - started < 5


def test_the_quotes_of_gnu_tools_are_no_command():
    text = f"in function `f': {PROSE} undefined reference to `g'"
    assert max(map(len, rows(text))) <= 80


def test_a_check_is_wrapped_in_a_terminal_and_not_in_a_pipe(project):
    fix = f"{'Do so. ' * 6}Run {SHORT} or {SNUG} or {LONG}"
    finding = f'Finding("mine", {PROSE!r}, {fix!r}, "a.cu", 1)'
    check = (
        f'Check("mine", "fail", {PROSE!r}, [{finding}], log=Path({PATH!r}), details=[{PROSE!r}])'
    )
    project.write({"tasks.py": stage_file(f"yield {check}")})
    shown = in_terminal(project, "check.mine", program=INVOKE)
    piped = project.invoke("check.mine").stdout.splitlines()
    assert [line for line in shown if len(line) > 80] == [LONG]
    assert {" " * 10 + SHORT, SNUG, PATH} <= set(shown)
    assert shown[1].startswith(" " * 8)
    assert " ".join(shown).count("[bold]brackets[/bold]") == 6
    assert piped[1:5] == [
        f"        {PROSE}",
        f"        a.cu:1: [mine] {PROSE}",
        f"        fix: {fix}",
        f"        log: {PATH}",
    ]


@pytest.mark.heavy
def test_a_dry_runs_command_stays_one_line(project):
    _, command = in_terminal(project, "--dry", "build.full")
    assert len(command) > 80
    assert (
        command
        == project.python("-m", "kernelwright", "--dry", "build.full").stdout.split("\n")[1].strip()
    )


@pytest.mark.heavy
@pytest.mark.parametrize("words", [["env.gpus", "--query", "a b " * 20], ["a b " * 20]])
def test_a_usage_error_is_wrapped(project, words):
    shown = in_terminal(project, *words)
    assert max(map(len, shown)) <= 80
    assert " ".join(shown).split() == finish(project.start(*words)).stderr.split()


@pytest.mark.heavy
def test_the_nox_summary_becomes_several_tables(project):
    script = """
from kernelwright.base.checks import Check
from kernelwright.matrix.summary import SessionResult, print_summary
checks = [Check("a", "pass", "", stage="build.full")]
print_summary([SessionResult(f"a-long-entry-{n}", checks, "reports") for n in range(7)])
"""
    shown = in_terminal(project, "-c", script, program=[sys.executable])
    assert max(map(len, shown)) <= 80
    assert [line.count("pass") for line in shown if line.startswith("build.full")] == [4, 3]
    assert project.python("-c", script).stdout.count("build.full") == 1


def test_the_progress_line_loses_folders_and_then_whole_words():
    assert shorten("compiling csrc/deep/down/a.cu", 40) == "compiling csrc/deep/down/a.cu"
    assert shorten("compiling csrc/deep/down/a.cu", 20) == "compiling .../a.cu"
    assert shorten("pointing the programs at their libraries", 24) == "pointing the ..."


@pytest.mark.heavy
@pytest.mark.parametrize(("width", "words"), [(80, "doctor --help"), (60, "--help doctor")])
def test_help_breaks_no_word(project, width, words):
    shown = finish(project.start(*words.split(), COLUMNS=width)).stdout
    assert max(map(len, shown.splitlines())) <= width
    assert '"srun --gpus 1"' in shown
    for option in namespace["doctor"].stage.options.values():
        assert option.help in " ".join(shown.split())


@pytest.mark.heavy
def test_the_program_alone_says_where_to_start(project):
    shown = in_terminal(project)
    assert shown == in_terminal(project, "--help")
    assert max(map(len, shown)) <= 80
    first = [line.split()[1] for line in shown[:10] if line.startswith("  kernelwright ")]
    assert first[0] == "doctor"
    assert set(first) < set(namespace.task_names) <= set(" ".join(shown).split())
    assert "sudo" not in " ".join(shown)


@pytest.mark.heavy
def test_invokes_own_flags_still_work(project):
    run = finish(project.start("--echo", "--warn-only", "--list", "env", "--list-format=json"))
    assert (run.code, run.stdout[0]) == (0, "{")
    assert "build.full" in finish(project.start("--complete", "--", "kernelwright")).stdout
