"""What a script declares for CUDA and not for ROCm, and which of its tests decides that."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

from kernelwright.knowledge.backends import CUDA, ROCM
from kernelwright.port.scripts.branches import Branches
from kernelwright.port.scripts.syntax import Placed, ScriptFile
from kernelwright.port.scripts.trials import Driver, Edited, extensions_of
from kernelwright.project.python_file import lines_of, text_of
from kernelwright.project.script.evaluate import source_names
from kernelwright.project.script_run import ScriptRun

# Ampere, which is CUDA's default, and Hopper. A script may have other extensions for each.
_CAPABILITIES = (None, (9, 0))
_ASKS_FOR_GPU = {"get_device_capability", "get_device_properties", "get_arch_list"}
# Without these an extension has its sources, and still no GPU code.
_GPU_KIND, _GPU_MACROS = "CUDAExtension", ("WITH_CUDA", "USE_CUDA")
_MAX_NAMED = 5
_Declared = Mapping[str, Any]


@dataclass(frozen=True)
class Loss:
    path: Path
    line: int | None
    test: ast.expr | None = None
    # Whether that is a test for ROCm, so that the script's author means it.
    is_intended: bool = False
    by_capability: bool = False
    # The extensions and sources. There are none if it is only of a macro, or of an extension's kind.
    names: tuple[str, ...] = ()

    def cause(self, file: ScriptFile) -> str:
        more = len(self.names) - _MAX_NAMED
        names = ", ".join(self.names[:_MAX_NAMED]) + (f" and {more} more" if more > 0 else "")
        cause = f"ROCm's build lacks {names}, which CUDA's has."
        if self.test:
            cause += f" The test `{' '.join(file.source(self.test).split())}` decides that."
        if self.by_capability:
            cause += (
                " The script goes by NVIDIA's compute capabilities, and this GPU reports another."
            )
        return cause


def find_losses(driver: Driver, edited: Edited, *, by_capability: bool = False) -> list[Loss]:
    """`by_capability` also tries other GPUs on a script that asks about them, in up to 3 more runs."""
    # The edits change nothing for CUDA, but its lines must count as ROCm's do.
    cuda, rocm = driver.run(CUDA, edited), driver.run(ROCM, edited)
    if cuda.errors or rocm.errors:
        return []
    asks = by_capability and not _ASKS_FOR_GPU.isdisjoint(cuda.gpu_calls)
    found: dict[str, Loss] = {}
    unnamed = []
    for capability in _CAPABILITIES if asks else (None,):
        cuda = driver.run(CUDA, edited, capability)
        runs, missing = _Comparison(driver, edited, cuda, rocm), list(_missing(cuda, rocm))
        # ROCm with NVIDIA's capability shows what depends on that alone.
        other = driver.run(ROCM, edited, capability or (8, 0)) if missing and asks else rocm
        anyway = {name for name, _, _ in _missing(cuda, other)}
        for name, extension, clues in missing:
            loss = runs.loss(extension, *clues)
            if name not in anyway:
                loss = replace(loss, is_intended=False, by_capability=True)
            found.setdefault(name, loss) if name else unnamed.append(loss)
    named = (
        replace(loss, names=tuple(name for name, each in found.items() if each == loss))
        for loss in dict.fromkeys(found.values())
    )
    return [*named, *unnamed]


def cuda_only_macros(driver: Driver, edited: Edited) -> dict[str, str]:
    """Those that only CUDA's run defines, unless the script decides that by a test for ROCm."""
    cuda, rocm = driver.run(CUDA, edited), driver.run(ROCM, edited)
    runs = _Comparison(driver, edited, cuda, rocm)
    return {
        name: value
        for extension, name, value, written in _missing_macros(cuda, rocm)
        if not name.startswith("_") and not runs.loss(extension, written).is_intended
    }


def _missing(cuda: ScriptRun, rocm: ScriptRun) -> Iterator[tuple[str, _Declared, list[str]]]:
    """Each with its name for the user, its extension, and what the script may call it."""
    on_cuda, on_rocm = extensions_of(cuda), extensions_of(rocm)
    twins = {_neutral(name) for name in on_rocm.keys() - on_cuda.keys()}
    built = {_neutral(name) for each in on_rocm.values() for name in source_names(each)}
    for name, extension in on_cuda.items():
        if name not in on_rocm and _neutral(name) not in twins:
            yield f"the extension {name}", extension, [name, _GPU_KIND]
            continue
        # The CPU's `a.cpp` does not stand in for `a.cu`.
        lost = (each for each in source_names(extension) if _neutral(each) not in built)
        yield from ((source, extension, [source]) for source in lost)
        if on_rocm.get(name, extension)["kind"] != extension["kind"]:
            yield "", extension, [_GPU_KIND]
    for extension, name, _, written in _missing_macros(cuda, rocm):
        if name in _GPU_MACROS:
            yield "", extension, [written]


def _missing_macros(cuda: ScriptRun, rocm: ScriptRun) -> Iterator[tuple[_Declared, str, str, str]]:
    on_rocm = {name for each in extensions_of(rocm).values() for name, _, _ in _macros(each)}
    for extension in extensions_of(cuda).values() if extensions_of(rocm) else ():
        yield from ((extension, *each) for each in _macros(extension) if each[0] not in on_rocm)


def _macros(extension: _Declared) -> Iterator[tuple[str, str, str]]:
    """Each with its value, and the string that defines it."""
    for name, *value in extension.get("define_macros") or ():
        yield name, str(next(filter(None, value), 1)), name
    for flag in re.finditer(r'"(-D(\w+)(?:=([^"]*))?)"', json.dumps(extension)):
        yield flag[2], flag[3] or "1", flag[1]


def _neutral(name: str) -> str:
    """The same for a name and for ROCm's twin of it, such as `cuda/a.cu` and `hip/a.hip`."""
    return re.sub(r"cuda|rocm|hip|(?<=\.)cu$", "gpu", name)


@dataclass(frozen=True)
class _Difference:
    """A simple statement or an arm that one run reached, and that `other` did not."""

    place: Placed
    other: Branches
    is_cudas: bool

    @cached_property
    def patterns(self) -> tuple[set[str], set[str]]:
        """For the names in it, and for those in all that its variables may hold."""
        file = self.other.file
        own, all_ = ast.walk(self.place), file.inputs(self.place, file.is_test)
        return set(map(self._pattern, own)), set(map(self._pattern, all_))

    def _pattern(self, node: ast.AST) -> str:
        name = PurePath(text_of(node)).name
        if self.other.file.name_of(node).endswith(_GPU_KIND):
            return _GPU_KIND
        return name.replace("{}", "*") if re.search(r"\.\w+$", name) else name


class _Comparison:
    def __init__(self, driver: Driver, edited: Edited, cuda: ScriptRun, rocm: ScriptRun) -> None:
        self._main = driver.path.resolve()
        self._differences: list[_Difference] = []
        for path in driver.files:
            both = [Branches(path, driver.file(path, edited), run) for run in (cuda, rocm)]
            for one, other in (both, both[::-1]):
                own = (p for p in one.places if p not in other.places)
                simple = (p for p in own if isinstance(p, ast.expr) or not hasattr(p, "body"))
                self._differences += (_Difference(p, other, one.run is cuda) for p in simple)
        self._differences.sort(key=lambda each: (not each.is_cudas, each.place.lineno))

    def loss(self, extension: _Declared, *clues: str) -> Loss:
        stack = [(Path(file), line) for file, line in extension["declared_at"] or ()]
        for each in self._suspects(stack, clues):
            if choice := each.other.deciding(each.place):
                tests = each.other.tests_asked(choice)
                is_intended = any(map(each.other.file.tests_for_rocm, tests))
                return Loss(each.other.path, choice.test.lineno, choice.test, is_intended)
        return Loss(*stack[0]) if stack else Loss(self._main, None)

    def _suspects(
        self, stack: list[tuple[Path, int]], clues: tuple[str, ...]
    ) -> Iterator[_Difference]:
        """The places that may add what is missing, or take it away, the likeliest first."""
        for path, line in stack:
            for each in self._differences:
                is_there = each.other.path == path and line in lines_of(each.place)
                if is_there and each.is_cudas and isinstance(each.place, ast.stmt):
                    yield each
        for clue, depth in ((clue, depth) for clue in clues for depth in (0, 1)):
            for each in self._differences:
                if any(fnmatchcase(f"/{clue}", f"*/{end}") for end in each.patterns[depth]):
                    yield each
        of_rocm = (each for each in self._differences if not each.is_cudas)
        yield from (each for each in of_rocm if isinstance(each.place, ast.Continue | ast.Break))
