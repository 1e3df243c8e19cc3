"""Loads the built library that fits the running torch. Packaging replaces this one file."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import torch

__all__ = ["add_op_namespace_prefix", "ops"]

_NAME = "megablocks_ops"
_MANIFEST_SCHEMA = 1


@dataclass(frozen=True)
class _Build:
    library: Path
    backend: str
    cross: bool
    torch_version: str
    torch_git: str
    modified: float


def _read_manifest(path: Path) -> _Build | None:
    try:
        manifest = json.loads(path.read_text(encoding="utf-8"))
        if manifest["schema"] != _MANIFEST_SCHEMA:
            return None
        return _Build(
            library=path.parent / manifest["library"],
            backend=manifest["backend"],
            cross=manifest["cross"],
            torch_version=manifest["torch"],
            torch_git=manifest["torch_git"],
            modified=path.stat().st_mtime,
        )
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _build_folder() -> Path:
    if chosen := os.environ.get("KERNELWRIGHT_BUILD_DIR"):
        return Path(chosen).expanduser()
    return Path(__file__).resolve().parents[2] / "build" / "kernelwright"


def _torch_backend() -> str:
    if torch.version.hip:
        return "rocm"
    return "cuda" if torch.version.cuda else "cpu"


def _objection(build: _Build) -> str | None:
    """Say why this torch cannot use a build, if it cannot."""
    if build.cross:
        return f"a cross build for {build.backend}, which cannot be loaded"
    if build.torch_version != str(torch.__version__):
        return f"built for torch {build.torch_version}"
    if build.torch_git != torch.version.git_version:
        return f"built for another commit of torch {build.torch_version}"
    if build.backend not in (_torch_backend(), "cpu"):
        return f"built for {build.backend}, which this torch does not support"
    if not build.library.is_file():
        return "the file is missing"
    return None


def _nothing_fits(folder: Path, builds: list[_Build]) -> str:
    lines = [f"No build of {_NAME} in {folder} fits torch {torch.__version__}."]
    lines += [f"  {build.library}: {_objection(build)}" for build in builds]
    advice = f"Build one with `invoke build.full --backend {_torch_backend()}`"
    if _torch_backend() != "cpu":
        advice += ", or with `--backend cpu` if there is no GPU"
    return "\n".join([*lines, f"{advice}."])


def _find_library() -> Path:
    named = Path(os.environ.get("KERNELWRIGHT_LIBRARY", ""))
    # Under any other name the variable is meant for another project's extension.
    if named.name == f"{_NAME}.so":
        return named
    folder = _build_folder()
    manifests = sorted(folder.glob(f"*/{_NAME}.json"))
    builds = [build for path in manifests if (build := _read_manifest(path))]
    fitting = [build for build in builds if _objection(build) is None]
    if not fitting:
        raise ImportError(_nothing_fits(folder, builds), name=_NAME)
    return max(fitting, key=lambda build: (build.backend != "cpu", build.modified)).library


def _load(library: Path) -> None:
    try:
        torch.ops.load_library(str(library))
    except OSError as error:
        raise ImportError(
            f"Cannot load {library}: {error.__cause__ or error}\n"
            "Build it again with `invoke build.full`.",
            name=_NAME,
        ) from error


def add_op_namespace_prefix(name: str) -> str:
    """Return the name by which the dispatcher knows an op."""
    return f"{_NAME}::{name}"


_load(_find_library())
ops = getattr(torch.ops, _NAME)
