"""Facts about an installed torch, queried in a child process and cached per installation."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelwright.base import process
from kernelwright.base.cache import cached
from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.stamps import digest, stamp
from kernelwright.base.versions import Release, RocmVersions, release
from kernelwright.knowledge.backends import CPU, CUDA, ROCM, Backend

_TORCH_FACTS = Path(__file__).with_name("child") / "torch_facts.py"
OLDEST = (2, 8)
_IMPORT_VARIABLES = (
    "PYTHONPATH",
    "PYTHONHOME",
    "PYTHONNOUSERSITE",
    "PYTHONUSERBASE",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
)


@dataclass(frozen=True)
class Torch:
    python: Path
    folder: Path
    version: str
    git: str
    hip: str | None
    # ROCm's own version, which torch gives from 2.10 on. ROCm 10.0 has HIP 7.15.
    rocm: str | None
    cuda: str | None
    # The targets that it was built for.
    archs: list[str]
    # Whether each target's code comes in a package of its own, as in AMD's multi-arch wheels.
    has_device_packages: bool
    cxx11_abi: bool
    standard: str
    abi_flags: list[str]
    nvcc_flags: list[str]
    hip_flags: list[str]
    hipcc_flags: list[str]
    libraries: list[str]
    python_include: str
    module_suffix: str
    # The `__init__.py` that `import triton` would run.
    triton_file: str | None

    @property
    def backend(self) -> Backend:
        return ROCM if self.hip else CUDA if self.cuda else CPU

    def can_load(self, backend: Backend) -> bool:
        return backend is self.backend or not backend.is_gpu

    @property
    def release(self) -> Release:
        return release(self.version) or (0, 0)

    @property
    def toolkit(self) -> Release | None:
        return release(self.hip or self.cuda)

    @property
    def rocm_versions(self) -> RocmVersions | None:
        hip = release(self.hip)
        return RocmVersions.of_hip(hip, self.rocm) if hip else None

    @property
    def installed_archs(self) -> list[str]:
        """The targets whose code is installed."""
        if not self.has_device_packages:
            return self.archs
        packs = sorted(self.folder.glob(".kpack/torch_*.kpack"))
        return [pack.stem.removeprefix("torch_") for pack in packs]

    @property
    def hip_runtime(self) -> Path | None:
        """The libamdhip64 that importing it loads."""
        return next((Path(path) for path in self.libraries if "/libamdhip64" in path), None)

    @property
    def title(self) -> str:
        kind = f"HIP {self.hip}" if self.hip else f"CUDA {self.cuda}" if self.cuda else "CPU only"
        if self.hip and release(self.rocm) not in (None, self.toolkit):
            kind += f", ROCm {self.rocm}"
        return f"torch {self.version} ({kind})"

    @property
    def site(self) -> Path:
        return self.folder.parent

    @property
    def prefix_include(self) -> Path | None:
        """For conda-forge's build, the environment's folder in which it keeps torch's headers."""
        shared = Path(self.python_include).parent
        is_there = (shared / "ATen").is_dir() and not (self.folder / "include/ATen").is_dir()
        return shared if is_there else None

    @property
    def include(self) -> Path:
        return self.prefix_include or self.folder / "include"

    @property
    def identity(self) -> str:
        """Differs for any other installation, and after a reinstall in the same place."""
        return digest(self.version, self.git, self.python_include, _stamps(self.folder))

    @property
    def library_dirs(self) -> list[Path]:
        """Its own libraries, and those of the vendor's packages that it was installed with."""
        patterns = ("nvidia/*/lib", "_rocm_sdk_core/lib", "_rocm_sdk_libraries*/lib")
        vendors = [folder for pattern in patterns for folder in sorted(self.site.glob(pattern))]
        return [self.folder / "lib", *vendors]


def find_torch(python: Path, limit: float, *, fresh: bool = False) -> Torch:
    """The torch of this Python. With `fresh`, import it again and ignore the cached facts."""
    variables = [os.environ.get(name) for name in _IMPORT_VARIABLES]
    key = [python, stamp(python), stamp(_TORCH_FACTS), variables]
    facts, _ = cached("torch", key, lambda: _ask(python, limit), _input_stamps, refresh=fresh)
    torch = Torch(**{**facts, "python": python, "folder": Path(facts["folder"])})
    if torch.release < OLDEST:
        cause = f"{torch.title} is older than 2.8, the oldest that is supported."
        raise Failure(
            Finding(Code.WRONG_TORCH, cause, "Upgrade torch, or choose one with --python.")
        )
    return torch


def _ask(python: Path, limit: float) -> tuple[dict[str, Any], list[str]]:
    """The facts, and the folders that the Python imports from."""
    command = process.child_command(python, _TORCH_FACTS)
    result = process.run(command, limit=limit)
    answers = process.answers(result)
    if len(answers) == 2:
        return answers[1], answers[0]["path"]
    if answers and not answers[0]["installed"]:
        fix = "Install the torch build that you want there, or name another Python with --python."
        raise Failure(Finding(Code.NO_TORCH, f"{python} has no torch.", fix))
    fix = f"Reinstall torch. For details, run `{python} -X faulthandler -c 'import torch'`."
    raise Failure.of(result, Code.TORCH_IMPORT, "torch does not import", fix)


def _input_stamps(answer: tuple[dict[str, Any], list[str]]) -> object:
    # A torch installed later, earlier on the path, would change the stamp of its folder.
    return list(map(stamp, answer[1])), _stamps(Path(answer[0]["folder"]))


def _stamps(folder: Path) -> dict[str, str]:
    files = (folder / name for name in ("__init__.py", "version.py", "lib/libtorch_cpu.so"))
    return {str(file): stamp(file, installed=True) for file in files}
