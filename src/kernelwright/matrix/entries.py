"""The matrix: which torch and ROCm each session uses."""

from __future__ import annotations

import re
from dataclasses import dataclass

from kernelwright.base.choices import one_of
from kernelwright.base.errors import UsageError
from kernelwright.knowledge.backends import BACKENDS, CUDA, ROCM, Backend
from kernelwright.project.config import Config, MatrixConfig
from kernelwright.toolchain.fetch import pip_sdk

# The sessions of a project that has no `matrix` setting. PyTorch or AMD publishes each pair.
DEFAULT_MATRIX = {
    "rocm64": MatrixConfig(torch="2.9", rocm="6.4"),
    "rocm70": MatrixConfig(torch="2.10", rocm="7.0"),
    "rocm71": MatrixConfig(torch="2.11", rocm="7.1"),
    "rocm72": MatrixConfig(torch="2.13", rocm="7.2"),
    "rocm714": MatrixConfig(torch="2.14", rocm="7.14"),
    "rocm100": MatrixConfig(torch="2.15", rocm="10.0"),
    "rocm102": MatrixConfig(torch="2.15", rocm="10.2", index=pip_sdk.INDEX),
    "cuda": MatrixConfig("cuda"),
    "cpu": MatrixConfig("cpu", torch="2.13"),
}


@dataclass(frozen=True)
class MatrixEntry:
    name: str
    backend: str
    torch: str = ""
    rocm: str = ""
    index: str = ""

    @property
    def chosen(self) -> Backend | None:
        """The entry's backend. None for `current`, which leaves the choice to `auto`."""
        return BACKENDS.get(self.backend)

    @property
    def has_own_venv(self) -> bool:
        return self.chosen is not None

    @property
    def description(self) -> str:
        if not self.has_own_venv:
            return "Run the stages with the torch that is installed"
        torch = f"torch {self.torch}" if self.torch else "a torch for nvcc's major version"
        platform = f"ROCm {self.rocm}" if self.rocm else self.backend
        return f"Run the stages with {torch}, for {platform}"


def read_entries(config: Config) -> list[MatrixEntry]:
    matrix = DEFAULT_MATRIX if config.matrix is None else config.matrix
    entries = [_entry(name, table) for name, table in matrix.items()]
    for name, commands in config.commands.items():
        if name in ("current", *(entry.name for entry in entries)) or not all(commands):
            raise UsageError(
                f"tool.kernelwright.commands.{name} has the name of a matrix session, or an empty command."
            )
    return [*entries, MatrixEntry("current", "auto")]


def _entry(name: str, table: MatrixConfig) -> MatrixEntry:
    where = f"tool.kernelwright.matrix.{name}"
    if name == "current" or not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise UsageError(f"{where}: name it with letters, digits and dashes, and not 'current'.")
    backend = BACKENDS[one_of(table.backend, BACKENDS, f"{where}.backend")]
    for key, version, is_needed, example in (
        ("torch", table.torch, backend is not CUDA, "2.10"),
        ("rocm", table.rocm, backend is ROCM, "7.0"),
    ):
        if (is_needed or version) and not re.fullmatch(r"\d{1,4}(\.\d{1,4}){1,2}", version):
            raise UsageError(f'{where}.{key} must be a version, such as "{example}".')
    return MatrixEntry(name, table.backend, table.torch, table.rocm, table.index)
