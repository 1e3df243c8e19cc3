"""A toolchain: a compiler, with its folders and its environment."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.cache import cached
from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import require_ok
from kernelwright.base.stamps import stamp
from kernelwright.base.versions import Release, RocmVersions, dotted, release
from kernelwright.knowledge.backends import Backend


@dataclass(frozen=True)
class Toolchain:
    backend: Backend
    root: Path
    compiler: Path
    version: str
    origin: str
    env: Mapping[str, str] = field(default_factory=dict)
    library_dirs: tuple[Path, ...] = ()
    # The programs that the compiler driver runs. Replacing one invalidates what it compiled.
    parts: tuple[Path, ...] = ()
    # For a fetched toolchain, the folder with all of its files. The root is inside it.
    home: Path | None = None
    # A command prefix for programs that load its libraries, if those need a newer C library.
    dynamic_linker: tuple[str, ...] = ()
    # ROCm's own version, if the installation records it. `version` is HIP's.
    rocm_version: str = ""
    # Set if it is known to lack headers that torch's GPU headers include.
    missing_parts: Finding | None = None

    @property
    def release(self) -> Release:
        return release(self.version) or (0, 0)

    @property
    def rocm_versions(self) -> RocmVersions:
        return RocmVersions.of_hip(self.release, self.rocm_version)

    @property
    def is_plain_clang(self) -> bool:
        """Whether the compiler is ROCm's clang itself, because the installation has no hipcc."""
        return self.compiler in self.parts

    @property
    def title(self) -> str:
        title = f"{self.backend.toolkit or self.compiler.name} {self.version}"
        rocm = self.rocm_versions.rocm
        return f"{title} of ROCm {dotted(rocm)}" if self.parts and rocm != self.release else title

    @property
    def stamps(self) -> list[str]:
        programs = (self.compiler, *self.parts)
        return [
            f"{os.path.realpath(program)}:{stamp(program, installed=True)}" for program in programs
        ]


def roots_in_variables(backend: Backend) -> list[tuple[Path, str]]:
    """The toolkit folders that the environment names, each with its variable, in torch's order."""
    names = filter(os.environ.get, backend.root_variables)
    return [(Path(os.environ[name]).absolute(), name) for name in names]


def banner(toolchain: Toolchain, limit: float) -> str:
    """The compiler's `--version` text, without the paths that differ between machines."""

    def ask() -> str:
        result = process.run([toolchain.compiler, "--version"], limit=limit, env=toolchain.env)
        code = Code.MISSING_SDK_PART if toolchain.backend.is_gpu else Code.HOST_TOOLCHAIN
        fix = f"Repair or reinstall {toolchain.compiler}, or choose another compiler."
        require_ok(result, code, f"{toolchain.compiler} does not run", fix)
        return "\n".join(line for line in result.output.splitlines() if ": /" not in line).strip()

    return cached("banner", [toolchain.stamps, dict(toolchain.env)], ask)
