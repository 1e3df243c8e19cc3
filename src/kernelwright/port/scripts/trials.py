"""Runs a script with and without edits, and tells whether they did harm."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelwright.base.errors import Failure
from kernelwright.knowledge.backends import CUDA, ROCM, Backend
from kernelwright.port.scripts.syntax import ScriptFile, script_file
from kernelwright.project.script.evaluate import source_names
from kernelwright.project.script.loads import end_of_loading
from kernelwright.project.script_run import ScriptRun, Trial

RunScript = Callable[[Path, Backend, Trial], ScriptRun]
# The bytes of the edited files, by real path.
Edited = Mapping[Path, bytes]
# What a declaration says of the script's own text, and not of the build.
_POSITIONS = ("declared_at", "lines", "caller", "called_from", "files")
# An extension's number and name, its argument, and the keys and indices within that.
_Key = tuple[Any, ...]


@dataclass(frozen=True)
class Driver:
    """A script to run, in order to try edits of itself and of the modules that it imports."""

    path: Path
    run_script: RunScript
    # Whether it describes the project, so that a build would run it too.
    is_main: bool
    # The real paths of those files.
    files: Sequence[Path] = ()

    @property
    def runs_whole(self) -> bool:
        """False for a module that calls `load`. What follows that call is its work, and is not run."""
        return self.is_main or self.path.name.endswith("setup.py")

    def run(
        self, backend: Backend, edited: Edited, capability: tuple[int, int] | None = None
    ) -> ScriptRun:
        trial = self._trial(edited, capability)
        if not (self.runs_whole or trial.last_line):
            return _failed("it builds nothing when it is imported")
        try:
            # A script that hangs then costs one time limit: the failure of this run is cached.
            self.run_script(self.path, ROCM, self._trial({}, None))
            return self.run_script(self.path, backend, trial)
        except Failure as failure:
            return _failed(failure.finding.cause)

    def file(self, path: Path, edited: Edited) -> ScriptFile:
        return script_file(Trial(edited).text(path))

    def why_unchecked(self) -> str:
        """Why its runs show too little to judge an edit by. Empty if they show enough."""
        run = self.run(CUDA, {})
        if run.errors:
            return str(run.errors[0]["text"])
        return "" if run.declared else "it declares no extension"

    def _trial(self, edited: Edited, capability: tuple[int, int] | None) -> Trial:
        last_line = None if self.runs_whole else end_of_loading(self.file(self.path, edited))
        return Trial(edited, last_line, capability, is_confined=not self.is_main)


def is_refused(run: ScriptRun) -> bool:
    """Whether it was stopped for what it was about to do, and not by a fault of its own."""
    return any(each.get("is_refused") for each in run.errors)


def extensions_of(run: ScriptRun) -> dict[str, Mapping[str, Any]]:
    return {each["name"]: each for each in run.declared if each["kind"] in ("gpu", "cpu", "load")}


def _failed(why: str) -> ScriptRun:
    return ScriptRun(errors=({"text": why, "line": None},))


def harm(driver: Driver, before: Edited, after: Edited) -> str:
    """What the step from `before` to `after` would break. Empty if nothing."""
    if broken := [path for path in after if driver.file(path, after).error]:
        return f"with it {broken[0].name} does not parse"
    return _harm_to_cuda(driver, after) or _harm_to_rocm(driver, before, after)


def _harm_to_cuda(driver: Driver, edited: Edited) -> str:
    old, new = driver.run(CUDA, {}), driver.run(CUDA, edited)
    if new.errors and not old.errors:
        return f"with it {driver.path.name} fails for CUDA ({new.errors[0]['text']})"
    changed = _differences(old, new)
    if changed:
        # A flag may hold the time, or a temporary folder. Another run without edits shows which.
        again = driver.run(CUDA, {path: path.read_bytes() for path in edited})
        changed = [key for key in changed if key not in _differences(old, again)]
    return f"it would change `{changed[0][2]}` of {changed[0][1]} for CUDA" if changed else ""


def _harm_to_rocm(driver: Driver, before: Edited, after: Edited) -> str:
    old, new = driver.run(ROCM, before), driver.run(ROCM, after)
    # The edit may only have led ROCm to an error that CUDA has too, such as a missing submodule.
    if old.errors or is_refused(new) or driver.why_unchecked():
        return ""
    if new.errors:
        return f"with it {driver.path.name} fails on ROCm ({new.errors[0]['text']})"
    # A stand-in for the kernels, which CUDA does not build either, is no loss.
    lost = (_sources(old) & _sources(driver.run(CUDA, {}))) - _sources(new)
    return f"with it ROCm no longer builds {min(lost)}" if lost else ""


def _sources(run: ScriptRun) -> set[str]:
    return {name for each in run.declared for name in source_names(each)}


def _differences(one: ScriptRun, other: ScriptRun) -> list[_Key]:
    first, second = dict(_declared(one)), dict(_declared(other))
    return [key for key in first | second if first.get(key, ...) != second.get(key, ...)]


def _declared(run: ScriptRun) -> Iterator[tuple[_Key, object]]:
    for number, each in enumerate(run.declared):
        arguments = {name: value for name, value in each.items() if name not in _POSITIONS}
        yield from _flattened((number, each.get("name", each["kind"])), arguments)


def _flattened(key: _Key, value: object) -> Iterator[tuple[_Key, object]]:
    if isinstance(value, dict | list):
        for inner, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened((*key, inner), item)
    else:
        yield key, value
