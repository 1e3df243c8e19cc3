"""Invoke's program, with our help, our wrapping and our shell completion."""

from __future__ import annotations

import inspect
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from invoke.exceptions import Exit, ParseError
from invoke.parser.argument import Argument
from invoke.program import Program

from kernelwright.registry.declare import NAMESPACE
from kernelwright.registry.parse_errors import parse_error_message
from kernelwright.registry.runner import BAD_USAGE
from kernelwright.report.terminal import Terminal
from kernelwright.report.wrap import wrap

_START = (
    ("kernelwright doctor", "What works here, and the first thing to fix"),
    ("kernelwright toolchain.fetch", "Get a ROCm compiler, without root"),
    ("kernelwright port.scan", "What stands between CUDA sources and ROCm"),
    ("kernelwright build.full", "Build the project in this folder"),
    ("kernelwright test.run", "Run its tests, on a GPU or the emulator"),
)
# Invoke's other flags still work, but are about its own way of running commands, which no stage uses.
_OPTIONS = (
    ("-h, --help [TASK]", "Show this page, or a task's options."),
    ("-l, --list [GROUP]", "List the tasks, or those of a group such as build."),
    ("-R, --dry", "Show each task with its resolved options, and run nothing."),
    ("-V, --version", "Show the version."),
)
_COMPLETION = (
    "For completion in bash, zsh or fish, have your shell read the output of "
    "`kernelwright --print-completion-script SHELL`."
)


class CommandLine(Program):
    def core_args(self) -> list[Argument]:
        # Our completion scripts ask with this, since Invoke's --complete knows no option's values.
        return [*super().core_args(), Argument(name="complete-words", kind=bool, default=False)]

    def parse_core_args(self) -> None:
        with self._usage_errors():
            super().parse_core_args()
            if shell := self.args["print-completion-script"].value:
                from kernelwright.tasks.completion import script_for

                print(script_for(shell), end="")
                raise Exit

    def parse_tasks(self) -> None:
        if self.args["complete-words"].value:
            from kernelwright.tasks.completion import candidates

            # Invoke's own `remainder` joins the words, and so loses an empty last one.
            words = self.argv[self.argv.index("--") + 1 :] if "--" in self.argv else []
            sys.stdout.writelines(f"{each}\n" for each in candidates(self.collection, words))
            raise Exit
        with self._usage_errors():
            super().parse_tasks()

    def parse_cleanup(self) -> None:
        with self._usage_errors():
            super().parse_cleanup()

    def print_help(self) -> None:
        _print_wrapped("Build PyTorch GPU extensions, ROCm first. No AMD GPU is needed.")
        print("\nWhere to start:\n")
        self.print_columns(_START)
        _print_wrapped(f"Usage: {self.binary} TASK [OPTIONS] [TASK [OPTIONS] ...]", indent=2)
        print()
        self.list_tasks()
        print("Options:\n")
        self.print_columns(_OPTIONS)
        _print_wrapped(_COMPLETION)

    def print_task_help(self, name: str) -> None:
        _print_wrapped(f"Usage: {self.binary} {name} [OPTIONS] [TASK [OPTIONS] ...]", indent=2)
        for paragraph in (inspect.getdoc(self.collection[name]) or "").split("\n\n"):
            print()
            _print_wrapped(" ".join(paragraph.split()))
        print("\nOptions:\n")
        self.print_columns(self.parser.contexts[name].help_tuples())

    def task_list_opener(self, extra: str = "") -> str:
        return "Tasks"

    def print_columns(self, tuples: Sequence[tuple[str, str | None]]) -> None:
        name_width = max((len(name) for name, _ in tuples), default=0)
        for name, description in tuples:
            start = f"  {name:{name_width}}   "
            _print_wrapped(f"{start}{description or ''}".rstrip(), indent=len(start))
        print()

    @contextmanager
    def _usage_errors(self) -> Iterator[None]:
        """Invoke would exit with 1, which is for a failed check."""
        try:
            yield
        except (ParseError, Exit) as error:
            if isinstance(error, ParseError):
                message = parse_error_message(error, self.argv, NAMESPACE.task_names)
            elif not (message := error.message or ""):
                raise
            Terminal(sys.stderr).write([(message, "")])
            raise Exit(code=BAD_USAGE) from None


def _print_wrapped(text: str, indent: int = 0) -> None:
    """Help is wrapped in a pipe too, as Invoke's is, since a pager is what reads it there."""
    for row in wrap([(text, "")], shutil.get_terminal_size().columns, indent):
        print("".join(piece for piece, _ in row))
