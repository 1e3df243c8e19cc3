"""The Invoke task of a stage."""

from __future__ import annotations

import inspect
from typing import Any

from invoke.context import Context
from invoke.exceptions import Exit
from invoke.tasks import Task

from kernelwright.base.checks import Report
from kernelwright.base.choices import suggestion
from kernelwright.registry.model import Stage, Values
from kernelwright.registry.runner import INTERRUPTED, run_stage


class StageFailed(Exit):
    """A task failed. `report` says why, and `code` is the exit status.

    If nothing catches it, Invoke exits with that status. The checks are already on the screen.
    """

    def __init__(self, report: Report, code: int) -> None:
        super().__init__(code=code)
        self.report = report

    def __str__(self) -> str:
        failed = (check for check in self.report.checks if check.failed)
        return "; ".join(f"{check.id}: {check.summary}" for check in failed)


class StageTask(Task[Any]):
    def __init__(self, stage: Stage) -> None:
        self.stage = stage

        def body(context: Context, /, **given: Any) -> Report:
            return _run(stage, context, given)

        vars(body)["__signature__"] = _signature(stage)
        body.__name__ = body.__qualname__ = stage.name.rpartition(".")[2]
        body.__doc__ = stage.function.__doc__
        texts = {name: option.help for name, option in stage.options.items() if option.help}
        super().__init__(body, help=texts, auto_shortflags=False)

    def __call__(self, context: Context, /, **options: Any) -> Report:
        """Run the stage, and return its report. Raises StageFailed if a check fails."""
        report: Report = super().__call__(context, **options)
        return report

    # Invoke compares tasks by their code, which all of these share. It also copies them, so
    # identity will not do either.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, StageTask) and self.stage == other.stage

    def __hash__(self) -> int:
        return hash(self.stage.name)


def _signature(stage: Stage) -> inspect.Signature:
    """Invoke makes a flag of a parameter whose default is a bool, and takes text for the others."""
    parameters = [inspect.Parameter("_context", inspect.Parameter.POSITIONAL_ONLY)]
    for name, option in stage.options.items():
        default = option.is_on if option.kind is bool else None
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default))
    return inspect.Signature(parameters)


def _run(stage: Stage, context: Context, given: Values) -> Report:
    shared, own = stage.split(_check_keywords(stage, given))
    # Invoke gives all tasks of one command line the same config, so it keeps their reports.
    reported = vars(context.config).setdefault("_kernelwright_reports", {})
    report, status = run_stage(stage, shared, own, reported, dry=context.config.run.dry)
    if status == INTERRUPTED:
        # A caller that catches StageFailed and goes on must still be stopped by Ctrl-C.
        raise SystemExit(status)
    if status:
        raise StageFailed(report, status)
    return report


def _check_keywords(stage: Stage, given: Values) -> dict[str, Any]:
    options, checked = stage.options, {}
    for name, value in given.items():
        if name not in options:
            raise TypeError(f"{stage.name} has no option '{name}'. {suggestion(name, options)}")
        if value is not None:
            checked[name] = options[name].check_type(value)
    return checked
