"""test.run: builds the project, then runs its own tests on a GPU, the emulator or the CPU."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.base.checks import Check
from kernelwright.context.model import Context
from kernelwright.registry.declare import stage
from kernelwright.registry.options import PARTIAL_BUILD, Option

_EXAMPLE = '"pytest tests -k small"'
_COMMAND = Option(
    "command", str, f"The tests, such as {_EXAMPLE}. Default: gpu-tests, --script, else pytest."
)


@stage("test.run", options=(_COMMAND, *PARTIAL_BUILD))
def run_the_tests(context: Context, command: str | None = None) -> Iterator[Check]:
    """Build, then run the project's own tests on a GPU, or else on the emulator."""
    # Imported here, since every task imports this module.
    from kernelwright.harness.prepare import bash_command, prepare, tests_command
    from kernelwright.harness.verdict import run_tests

    argv = tests_command(context) if command is None else bash_command(command, _EXAMPLE)
    has_command = bool(command or context.settings.config.gpu_tests or context.settings.script)
    if loads := (yield from prepare(context, "tests", has_command=has_command)):
        yield from run_tests(f"test.run:{loads.backend}:tests", argv, loads)
