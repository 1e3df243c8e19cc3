"""The stages of a project's tasks.py, for `doctor`, Nox and the pre-push check.

Each runs in a process of its own, `tasks/project_process.py`. So a tasks.py that imports torch,
crashes or hangs does no harm here, and each pushed commit gets its own copy of every module.
"""

from __future__ import annotations

import json
import signal
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from kernelwright.base import process, program
from kernelwright.base.cache import cache_dir
from kernelwright.base.checks import Check, Code, Finding, problem
from kernelwright.base.errors import Failure, NoProject, UsageError
from kernelwright.base.progress import Update
from kernelwright.base.text import GrowingFile
from kernelwright.base.typed_json import convert, to_json
from kernelwright.context.model import Context
from kernelwright.machine.git import HOOK_VARIABLES
from kernelwright.registry.call import out_of_time
from kernelwright.registry.declare import USERS
from kernelwright.registry.model import Stage, Values
from kernelwright.registry.options import Option
from kernelwright.registry.tasks_file import file_with_stages

# Remove the current folder from sys.path, so that project files cannot shadow standard modules.
_START = (
    "import sys; sys.path[:] = filter(None, sys.path); "
    "from kernelwright.tasks.project_process import main; main()"
)
# A last resort: the stage's own code, and each of its commands, has a limit already.
_LONGEST_STAGE = 24 * 3600.0


def project_stages(context: Context) -> tuple[list[Stage], list[Check]]:
    """The project's stages in the order of its file, and a failed check if that does not load."""
    file = "tasks.py"
    try:
        found = file_with_stages(context.root)
        if found is None:
            return [], []
        file = found
        events = _run_process(replace(context, stage=file), None, {})
    except OSError as error:
        cause = f"{file} cannot be loaded: {error}."
        finding = Finding(Code.STAGE_ERROR, cause, "Check the permissions and the free space.")
        return [], [replace(Failure(finding).check(file), stage=file)]
    stages = [_stage_from(event["stage"]) for event in events if "stage" in event]
    return stages, [_check_from(event) for event in events if "check" in event]


def missed_stages(context: Context, part: str) -> Iterator[Check]:
    """Warn if Invoke has loaded stages of this part from a file that the part will not load."""
    names = [stage.name for stage in USERS.values() if part in stage.part_of]
    if names and file_with_stages(context.root) is None:
        cause = f"{', '.join(names)} will not run: no tasks.py in {context.root} imports `stage`."
        fix = "Import the stages there, along with `from kernelwright import stage`."
        yield problem(f"{context.stage}:stages", [Finding(Code.STAGE_ERROR, cause, fix)], "warn")


def _stage_from(record: dict[str, Any]) -> Stage:
    # The stage's process converts the values. Here it only matters which options are booleans.
    own = (Option(name, bool if flag else object, default=on) for name, flag, on in record["own"])
    function = partial(_call_in_process, record["name"])
    return Stage(record["name"], function, tuple(record["part_of"]), own=tuple(own))


def _call_in_process(name: str, context: Context, /, **own: Any) -> Iterator[Check]:
    for event in _run_process(context, name, own):
        if "check" in event:
            yield _check_from(event)
        elif "usage" in event:
            raise (NoProject if event["no_project"] else UsageError)(event["usage"])


def _run_process(context: Context, name: str | None, own: Values) -> list[dict[str, Any]]:
    """Run the stage of this name, or else list the stages. Return what the process reported."""
    events: list[dict[str, Any]] = []

    def follow() -> None:
        for event in map(json.loads, answers.new_lines()):
            if "progress" in event:
                context.progress(Update(**event["progress"]))
            else:
                events.append(event)

    settings = context.settings
    # The process works in the project's folder, so it needs absolute paths.
    paths = {"project": context.root, "python": context.python, "pytorch_dir": settings.pytorch_dir}
    paths["script"] = settings.script
    env = {
        **dict.fromkeys(HOOK_VARIABLES),
        "KERNELWRIGHT_CACHE_DIR": str(cache_dir()),
        program.VARIABLE: program.PROGRAM,
    }
    with tempfile.TemporaryDirectory() as folder:
        answers = GrowingFile(Path(folder, "answers.jsonl"))
        request = {
            "answers": answers.path,
            "label": context.stage,
            "stage": name,
            "options": {**settings.options, **paths},
            "own": own,
            "output": context.build_dir,
        }
        result = process.run(
            [sys.executable, "-u", "-c", _START, to_json(request)],
            limit=max(_LONGEST_STAGE, context.limits.compile),
            cwd=context.root,
            env=env,
            log=context.log_file(f"{context.stage.replace('/', '.')}-output"),
            tick=follow,
        )
    if events[-1:] == [{"finished": True}]:
        return events
    if result.code == -signal.SIGALRM or result.timed_out:
        limit = context.limits.compile if name else context.limits.probe
        failure = Failure(out_of_time(context.stage, limit), status="timeout", log=result.log)
    else:
        what = f"The process of {context.stage} stopped early"
        failure = Failure.of(result, Code.STAGE_ERROR, what, "Read the log, and fix its code.")
    return [*events, {"check": replace(failure.check(context.stage), stage=context.stage)}]


def _check_from(event: dict[str, Any]) -> Check:
    check = convert(event["check"], Check)
    if not event.get("our_codes"):
        return check
    # The pre-push check excuses some of our codes, but never a user's of the same spelling.
    return replace(check, findings=tuple(replace(f, code=Code(f.code)) for f in check.findings))
