"""Finds the kernels that a project's Python has compiled as it runs, such as Triton's."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from itertools import islice
from pathlib import Path

from kernelwright.base.text import read_or_empty
from kernelwright.project.python_file import parsed
from kernelwright.project.sources import MAX_SEARCHED_FOLDERS, own_folders

# Large projects import `triton` through a module of their own.
TRITON_JIT = re.compile(r"(.*\.)?(triton|triton\.runtime(\.jit)?|gluon)\.jit")


class Compiler(Enum):
    TRITON = "Triton"
    HIPRTC = "torch.cuda._compile_kernel"
    INDUCTOR = "torch.compile"


_IMPORTS = r"import (\([^)]*|.*)\b"
# For each, patterns that spare most files the parser, and the names that use it.
_SIGNS = {
    Compiler.TRITON: (
        ("triton", rf"(triton|gluon|runtime)(\.jit| as )|{_IMPORTS}jit\b"),
        TRITON_JIT,
    ),
    Compiler.HIPRTC: (("_compile_kernel",), re.compile(r"torch\.cuda\._compile_kernel")),
    Compiler.INDUCTOR: (
        ("compile", rf"torch(\.compile\b| as | {_IMPORTS}compile\b)"),
        re.compile(r"torch\.compile"),
    ),
}


@dataclass(frozen=True)
class PythonKernels:
    """It reads no more files than a question needs, and none twice."""

    root: Path
    _answers: dict[tuple[Path, Compiler], bool] = field(default_factory=dict, repr=False)

    @cached_property
    def files(self) -> list[Path]:
        """All of the project's files, without those of the projects in its sub-folders."""
        others: set[Path] = set()
        files: list[Path] = []
        for folder, _, names in islice(own_folders(self.root), MAX_SEARCHED_FOLDERS):
            if folder != self.root and (folder.parent in others or _is_project(folder, names)):
                others.add(folder)
            else:
                files += (folder / name for name in names)
        return files

    @cached_property
    def texts(self) -> dict[Path, str]:
        return {path: read_or_empty(path) for path in self.files if path.suffix == ".py"}

    def files_using(self, compiler: Compiler) -> Iterator[Path]:
        for path, text in self.texts.items():
            if (path, compiler) not in self._answers:
                self._answers[path, compiler] = _uses(text, compiler)
            if self._answers[path, compiler]:
                yield path

    def uses(self, *compilers: Compiler) -> bool:
        return any(any(self.files_using(compiler)) for compiler in compilers)

    @property
    def exist(self) -> bool:
        return self.uses(*Compiler)

    @property
    def are_written_out(self) -> bool:
        """Whether any is the project's own text. torch.compile may well be meant for the CPU."""
        return self.uses(Compiler.TRITON, Compiler.HIPRTC)

    @property
    def need_triton(self) -> bool:
        return self.uses(Compiler.TRITON, Compiler.INDUCTOR)


def _is_project(folder: Path, names: list[str]) -> bool:
    if "pyproject.toml" in names:
        # A package may have one for its formatter alone.
        tables = r"\[(project|build-system|tool\.(poetry|kernelwright))\b"
        if re.search(tables, read_or_empty(folder / "pyproject.toml")):
            return True
    return "setup.py" in names or "build.toml" in names


def _uses(text: str, compiler: Compiler) -> bool:
    patterns, names = _SIGNS[compiler]
    if not all(re.search(pattern, text) for pattern in patterns):
        return False
    file = parsed(text)
    if file.error:
        # A typing error must fail the tests, and not make the project disappear.
        return any(map(names.fullmatch, re.findall(r"[\w.]+", text)))
    named = (node for node in file.nodes if isinstance(node, ast.Attribute | ast.Name))
    return any(names.fullmatch(file.name_of(node)) for node in named)
