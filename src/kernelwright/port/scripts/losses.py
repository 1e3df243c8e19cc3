"""The extensions and sources that a script declares for CUDA and not for ROCm, and why."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import starmap
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from kernelwright.base.checks import Code, Finding
from kernelwright.knowledge.backends import CUDA, ROCM
from kernelwright.port.scripts.branches import Branches, Choice, Placed, lines_of
from kernelwright.port.scripts.trials import Driver, Edited, is_refused
from kernelwright.port.tree import Tree
from kernelwright.project.script.evaluate import source_names
from kernelwright.project.script_run import ScriptRun

# Ampere, which is CUDA's default, and Hopper. A script may have other extensions for each.
_CAPABILITIES = ((8, 0), (9, 0))
_ASKS_FOR_GPU = {"get_device_capability", "get_device_properties", "get_arch_list"}
_ROCM_WORD = re.compile(r"(?<![a-z])(rocm|hip|amd)(?![a-z]|64)", re.I)
# What port.fix itself adds to a test, or to a list of flags. It keeps ROCm from no source.
_OWN_EDITS = re.compile(
    r" or torch\.version\.hip|\[\] if torch\.version\.hip else \['-"
    r"|(is None|not CUDA_HOME|not torch\.version\.cuda) and \(?not torch\.version\.hip"
)
_SOURCE_LIST = re.compile(r"(?i)(^|_)(sources?|srcs?|files|exts|extensions|modules|kernels)($|_)")
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_MOST_NAMED = 5
_FIX = (
    "Let ROCm pass that test, and run port.fix again for the sources that this brings in. If they "
    "are only for NVIDIA's GPUs, say so with `and not torch.version.hip`."
)
_Declared = Mapping[str, Any]


@dataclass(frozen=True)
class Loss:
    finding: Finding
    # Whether the script leaves it out by a test for ROCm, as its author then means to.
    is_intended: bool = False


@dataclass(frozen=True)
class _Missing:
    extension: _Declared
    # None if the whole extension is missing.
    source: str | None = None

    @property
    def name(self) -> str:
        return self.source or f"the extension {self.extension['name']}"


@dataclass(frozen=True)
class _Reason:
    path: Path
    line: int | None = None
    test: str = ""
    is_intended: bool = False
    by_capability: bool = False


class _Suspect(NamedTuple):
    path: Path
    # As the run that did not reach the place saw the file.
    branches: Branches
    place: Placed


def find_losses(driver: Driver, edited: Edited, tree: Tree) -> Iterator[Loss]:
    # The edits change nothing for CUDA, but its lines must count as ROCm's do.
    cuda, rocm = driver.run(CUDA, edited), driver.run(ROCM, edited)
    if cuda.errors or is_refused(rocm) or not _extensions(cuda):
        return
    if rocm.errors:
        yield Loss(_fails(tree.label(tree.real(driver.path)), cuda, rocm))
        return
    asks = not _ASKS_FOR_GPU.isdisjoint(cuda.gpu_calls)
    reasons: dict[str, _Reason] = {}
    for capability in _CAPABILITIES if asks else (None,):
        if capability != _CAPABILITIES[0]:
            cuda = driver.run(CUDA, edited, capability)
        missing = list(_missing(cuda, rocm))
        # ROCm with NVIDIA's capability shows what depends on that alone.
        posed = driver.run(ROCM, edited, capability) if missing and asks else rocm
        anyway = {each.name for each in _missing(cuda, posed)}
        for each in missing:
            reason = _reason(each, cuda, rocm, tree, by_capability=each.name not in anyway)
            reasons.setdefault(each.name, reason)
    for reason in dict.fromkeys(reasons.values()):
        names = [name for name, each in reasons.items() if each == reason]
        yield Loss(_finding(names, reason, tree), reason.is_intended)


def cuda_only_macros(driver: Driver, edited: Edited, tree: Tree) -> dict[str, str]:
    """Those that only CUDA's run defines, unless the script decides that by a test for ROCm."""
    cuda, rocm = driver.run(CUDA, edited), driver.run(ROCM, edited)
    on_rocm = {name for each in _extensions(rocm).values() for name, _, _ in _macros(each)}
    found: dict[str, str] = {}
    for extension in _extensions(cuda).values() if _extensions(rocm) else ():
        for name, value, written in _macros(extension):
            if name not in on_rocm and not name.startswith("_"):
                reason = _reason(
                    _Missing(extension, written), cuda, rocm, tree, by_capability=False
                )
                found |= {} if reason.is_intended else {name: value}
    return found


def _macros(extension: _Declared) -> Iterator[tuple[str, str, str]]:
    """Each with its value, and the string that defines it."""
    for name, *value in extension.get("define_macros") or ():
        yield name, str(next(filter(None, value), 1)), name
    for flag in re.finditer(r'"(-D(\w+)(?:=([^"]*))?)"', json.dumps(extension)):
        yield flag[2], flag[3] or "1", flag[1]


def _extensions(run: ScriptRun) -> dict[str, _Declared]:
    return {each["name"]: each for each in run.declared if each["kind"] in ("gpu", "cpu", "load")}


def _missing(cuda: ScriptRun, rocm: ScriptRun) -> Iterator[_Missing]:
    on_rocm = _extensions(rocm)
    twins = {_neutral(name) for name in on_rocm.keys() - _extensions(cuda).keys()}
    built = {_neutral(name) for each in on_rocm.values() for name in source_names(each)}
    for name, extension in _extensions(cuda).items():
        if name not in on_rocm and _neutral(name) not in twins:
            yield _Missing(extension)
            continue
        # The CPU's `a.cpp` does not stand in for `a.cu`.
        for source in source_names(extension):
            if _neutral(source) not in built:
                yield _Missing(extension, source)


def _neutral(name: str) -> str:
    """The same for a name and for ROCm's twin of it, such as `cuda/a.cu` and `hip/a.hip`."""
    return re.sub(r"cuda|rocm|hip|(?<=\.)cu$", "gpu", name)


def _reason(
    missing: _Missing, cuda: ScriptRun, rocm: ScriptRun, tree: Tree, *, by_capability: bool
) -> _Reason:
    for path, branches, place in _suspects(missing, cuda, rocm, tree):
        if choice := branches.deciding(place):
            is_intended = not by_capability and _tests_for_rocm(branches, choice)
            test = ast.unparse(choice.test)
            return _Reason(path, choice.test.lineno, test, is_intended, by_capability)
    file, line = next(iter(missing.extension["declared_at"] or ()), (cuda.path, None))
    return _Reason(Path(str(file)), line, by_capability=by_capability)


def _suspects(
    missing: _Missing, cuda: ScriptRun, rocm: ScriptRun, tree: Tree
) -> Iterator[_Suspect]:
    """The places that may add what is missing, or take it away, the likeliest first."""
    added, removed = list(_only_in(cuda, rocm, tree)), list(_only_in(rocm, cuda, tree))
    for file, line in missing.extension["declared_at"] or ():
        statements = (s for s in added if s.path == Path(file) and isinstance(s.place, ast.stmt))
        yield from (each for each in statements if line in lines_of(each.place))
    wanted, either = missing.source or missing.extension["name"], [*added, *removed]
    yield from (each for each in either if _names(each.place, wanted))
    yield from (each for each in either if _handles_sources(each.place))
    yield from (each for each in removed if isinstance(each.place, ast.Continue | ast.Break))


def _only_in(run: ScriptRun, other: ScriptRun, tree: Tree) -> Iterator[_Suspect]:
    """The simple statements and the arms that only the first run reached."""
    shared = set(other.reached)
    for path in filter(tree.has, dict.fromkeys(p[0] for p in run.reached if p not in shared)):
        branches = Branches(path, tree.text(path), other)
        own = (each[1:] for each in run.reached if each[0] == path and each not in shared)
        for place in filter(None, starmap(branches.at, own)):
            if not isinstance(place, ast.If | ast.For | ast.While | ast.Try | ast.With):
                yield _Suspect(path, branches, place)


def _names(place: Placed, wanted: str) -> bool:
    """Whether one of its strings ends as the name does, or is a pattern for that."""
    values = (node.value for node in ast.walk(place) if isinstance(node, ast.Constant))
    ends = (PurePath(value).name for value in values if isinstance(value, str))
    return any(fnmatchcase(f"/{wanted}", f"*/{end}") for end in ends)


def _handles_sources(place: Placed) -> bool:
    names = (node.id for node in ast.walk(place) if isinstance(node, ast.Name))
    return any(map(_SOURCE_LIST.search, names))


def _tests_for_rocm(branches: Branches, choice: Choice) -> bool:
    """A variable counts by its definition, unless it is a version: ROCm's may be a mere stand-in."""
    for test in branches.tests_asked(choice):
        is_ordering = any(isinstance(node, _ORDERINGS) for node in ast.walk(test))
        text = ast.unparse(test) if is_ordering else branches.with_definitions(test)
        if _ROCM_WORD.search(_OWN_EDITS.sub("", text)):
            return True
    return False


def _finding(names: Sequence[str], reason: _Reason, tree: Tree) -> Finding:
    cause = f"ROCm's build lacks {_listed(names)}, which CUDA's has."
    if reason.test:
        cause += f" The test `{reason.test}` decides that."
    if reason.by_capability:
        cause += " The script goes by NVIDIA's compute capabilities, and this GPU reports another."
    fix = _FIX if reason.test else "Declare it for ROCm too, and run port.fix again."
    return Finding(Code.NO_KERNELS, cause, fix, tree.label(reason.path), reason.line)


def _fails(name: str, cuda: ScriptRun, rocm: ScriptRun) -> Finding:
    error, lost = rocm.errors[0], _listed(list(_extensions(cuda)))
    cause = f"On ROCm {name} fails ({error['text']}), so it does not build {lost}."
    fix = "Skip that, or choose what ROCm needs, when `torch.version.hip` is set."
    return Finding(Code.SCRIPT_FAILED, cause, fix, name, error["line"])


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
