"""Shows checks and progress: live and coloured in a terminal, plain lines elsewhere."""

from __future__ import annotations

import io
import os
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import TYPE_CHECKING, TextIO

from kernelwright.base.checks import TARGETS_NOT_RUN, Check, Finding, worst_status
from kernelwright.base.progress import Update
from kernelwright.base.text import without_credentials
from kernelwright.report.wrap import Line, Unbroken, shorten, wrap

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

STYLES = {
    "pass": "green",
    "warn": "yellow",
    "skip": "cyan",
    "fail": "bold red",
    "timeout": "bold red",
}
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]")
# CI services take these for commands: `::error::` at the start of a line, `##[error]` anywhere.
_COMMAND = re.compile(r"^\s*:(?=:)|##(?=(?:vso)?\[)")
_HEARTBEAT = 10.0
_MAX_SKIPS_NAMED = 3
_INDENT = " " * 8


class Terminal:
    def __init__(self, stream: TextIO | None) -> None:
        # Python has no stream for a descriptor that was closed when it started.
        self._stream = stream = stream or io.StringIO()
        self._console: Console | None = None
        self._live: Progress | None = None
        self._last_write = time.monotonic()
        self._last_doing = ""
        self._annotations: set[str] = set()
        if stream.isatty():
            from rich.console import Console

            self._console = Console(file=stream, highlight=False, soft_wrap=True)

    @property
    def width(self) -> int | None:
        """None unless this is a terminal: nothing else is wrapped."""
        return self._console.width if self._console else None

    def progress(self, update: Update) -> None:
        if self._console:
            self._show_live(self._console, update)
            if update.line and not update.total:
                self.write([(_INDENT + update.line, "dim")])
        elif update.line:
            self.write([(_INDENT + update.line, "")])
        elif update.doing != self._last_doing and time.monotonic() - self._last_write > _HEARTBEAT:
            self._last_doing = update.doing
            self.write([(_INDENT + update.doing, "")])

    def show(self, check: Check) -> None:
        self.stop_progress()
        for line in check_lines(check):
            self.write(line)

    def conclude(self, task: str, checks: Sequence[Check], seconds: float) -> None:
        self.stop_progress()
        status = worst_status(checks)
        counts: Counter[str] = Counter(check.status for check in checks)
        tally = ", ".join(f"{counts[name]} {name}" for name in STYLES if name in counts)
        verdict = [(f"{task}: {status}", STYLES[status]), (f" ({tally}) in {seconds:.1f} s", "dim")]
        self.write([*verdict, *not_run_words(checks, "; ")])

    def stop_progress(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def write(self, line: Line) -> None:
        """Write one line, which only a terminal wraps. Its text is never a command to a CI."""
        pieces = [(self._printable(text), style) for text, style in line]
        if self._console:
            from rich.text import Text

            self._last_write = time.monotonic()
            with suppress(OSError):
                for row in wrap(pieces, self._console.width):
                    self._console.print(Text.assemble(*row))
        else:
            self.write_exactly(_COMMAND.sub(r"\g<0>\\", "".join(text for text, _ in pieces)))

    def annotate(self, command: str) -> None:
        """Write a command for the CI, unless an earlier check had the same finding."""
        if command not in self._annotations:
            self._annotations.add(command)
            self.write_exactly(self._printable(command))

    def write_exactly(self, text: str) -> None:
        self._last_write = time.monotonic()
        try:
            print(text, file=self._stream, flush=True)
        except OSError:
            # Keep building if the reader has closed the pipe, as `| head` does. What is still in
            # the buffer must go somewhere, or Python would fail on it at its exit.
            with suppress(OSError), open(os.devnull, "wb") as nothing:  # noqa: PTH123
                os.dup2(nothing.fileno(), self._stream.fileno())

    def write_bytes(self, data: bytes) -> None:
        """For output that must not depend on the locale, such as a diff."""
        if not isinstance(self._stream, io.TextIOWrapper):
            self._stream.write(data.decode(errors="surrogateescape"))
            return
        with suppress(BrokenPipeError), open(self._stream.fileno(), "wb", closefd=False) as raw:
            raw.write(data)

    def _printable(self, text: str) -> str:
        encoding = self._stream.encoding or "utf-8"
        plain = _CONTROL.sub("?", without_credentials(text))
        plain = plain.encode(encoding, "backslashreplace").decode(encoding)
        return Unbroken(plain) if isinstance(text, Unbroken) else plain

    def _show_live(self, console: Console, update: Update) -> None:
        from rich import progress

        if self._live is None:
            columns = (
                progress.SpinnerColumn(),
                progress.BarColumn(bar_width=20),
                progress.TimeElapsedColumn(),
                progress.TextColumn("{task.description}", markup=False),
            )
            self._live = progress.Progress(*columns, console=console, transient=True)
            self._live.add_task("", total=None)
            self._live.start()
        doing = shorten(self._printable(update.doing), max(console.width - 33, 10))
        task = self._live.task_ids[0]
        self._live.update(
            task, description=doing, completed=update.done, total=update.total or None
        )


def not_run_words(checks: Sequence[Check], prefix: str) -> Line:
    """The end of a summary that names the targets and checks that did not run, if any."""
    targets = [name for check in checks for name in check.data.get(TARGETS_NOT_RUN, ())]
    skips = list(dict.fromkeys(check.id for check in checks if check.status == "skip"))
    if len(skips) > _MAX_SKIPS_NAMED:
        skips = [f"{len(skips)} checks"]
    names = ", ".join(dict.fromkeys([*targets, *skips]))
    return [(f"{prefix}not run: {names}", STYLES["skip"])] if names else []


def check_lines(check: Check) -> Iterator[Line]:
    took = f"  {check.seconds:.1f} s" if check.seconds >= 0.1 else ""
    status = (f"{check.status.upper():8}", STYLES[check.status])
    emulated = (" (emulated)" if check.emulated else "", "cyan")
    yield [status, (check.id, "bold"), emulated, (f"  {check.summary}", ""), (took, "dim")]
    for detail in check.details:
        yield [(_INDENT, ""), (detail, "")]
    for artifact in check.artifacts:
        yield [(_INDENT, ""), (_short(str(artifact.path)), "dim")]
    for _, alike in groupby(check.findings, lambda f: (f.code, f.cause, f.fix, bool(f.location))):
        yield from _finding_lines(list(alike), check.summary)
    if check.failed and check.log:
        yield [(f"{_INDENT}log: ", "dim"), (_short(str(check.log)), "dim")]


def _finding_lines(alike: Sequence[Finding], summary: str) -> Iterator[Line]:
    """Findings that differ only in their place share one cause and one fix."""
    first = alike[0]
    code = (f"[{first.code}]", "magenta")
    fix = [("fix: ", "green"), (first.fix, "")]
    if first.rule:
        fix.append((f" (rule {first.rule})", "dim"))
    if first.cause == summary and (len(alike) > 1 or not first.location):
        places = (Unbroken(each.location) for each in alike if each.location)
        yield from ([(_INDENT, ""), (place, "bold")] for place in places)
        yield [(_INDENT, ""), code, (" ", ""), *fix]
        return
    for finding in alike:
        where = Unbroken(f"{finding.location}: " if finding.location else "")
        yield [(_INDENT, ""), (where, "bold"), code, (f" {finding.cause}", "")]
    yield [(_INDENT, ""), *fix]


def _short(path: str) -> Unbroken:
    with suppress(FileNotFoundError):  # The current folder has been deleted.
        path = path.removeprefix(os.getcwd() + os.sep)  # noqa: PTH109
    return Unbroken(path)
