"""build.package: the `build/<variant>/` layout that Hugging Face's `kernels` loads."""

from __future__ import annotations

import json
import platform
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kernelwright.binary import elf
from kernelwright.builder import folders, includes
from kernelwright.builder.plan import planned
from kernelwright.checks import Artifact, Check, Code, Finding
from kernelwright.errors import Failure
from kernelwright.files import digest, remove
from kernelwright.machine.torch import Torch
from kernelwright.progress import Progress
from kernelwright.project.model import Extension, Package
from kernelwright.project.read import read_project
from kernelwright.settings import Settings
from kernelwright.stages.compiling import build_library
from kernelwright.stages.targets import Job, for_each_job
from kernelwright.stages.verify import verify

_OPS = '''\
"""Written when the kernel was packaged: loads its library, which registers the ops."""

{load}

ops = getattr(torch.ops, {name!r})


def add_op_namespace_prefix(op_name: str) -> str:
    return {prefix!r} + op_name
'''
_IMPORT = "import torch\n\nfrom . import {module}  # noqa: F401"
_LOAD = """\
from pathlib import Path

import torch

torch.ops.load_library(str(Path(__file__).with_name({file!r})))"""


def package(settings: Settings, progress: Progress) -> Iterator[Check]:
    """Build, verify, and lay the result out with its Python package and metadata."""

    def work(job: Job) -> Iterator[Check]:
        target, described = job.target, job.extension.package or _default_package(job.extension)
        assert target.torch
        if len(read_project(settings, target.backend).extensions) > 1:
            cause = "The layout holds one extension, and this project has several."
            raise Failure(
                Finding(Code.UNSUPPORTED, cause, "Name one's `sources` in [tool.kernelwright].")
            )
        if target.cross:
            cause = f"A cross build beside {target.torch.title} could not be loaded, so it is not packaged."
            finding = Finding(
                Code.WRONG_TORCH, cause, f"Package with a {target.backend} torch; no GPU is needed."
            )
            yield Check(
                job.id(), "skip" if settings.backend == "auto" else "fail", cause, (finding,)
            )
            return
        if not (described.folder / "__init__.py").is_file():
            cause = f"{job.extension.label(described.folder)}/__init__.py does not exist."
            raise Failure(
                Finding(Code.MISSING_SOURCE, cause, "Create it, with `from ._ops import ops`.")
            )
        job = replace(job, extension=_uniquely_named(job.extension, described))
        with planned(job.extension, target, settings, progress) as plan:
            artifact = yield from build_library(job, plan, settings, progress)
            checks = list(verify(job, plan, artifact, settings)) if artifact else []
            yield from checks
            if artifact and not any(check.failed for check in checks):
                folder = settings.root / "build" / _variant(described, target.backend, target.torch)
                made = _write(folder, job.extension, described, artifact)
                yield Check(
                    job.id("layout"), "pass", f"wrote build/{folder.name}", artifacts=(made,)
                )

    checks = []
    for check in for_each_job("build.package", settings, work):
        checks.append(check)
        yield check
    if not any(check.failed or check.id.endswith(":layout") for check in checks):
        yield Check("build.package", "fail", "nothing could be packaged")


def _default_package(extension: Extension) -> Package:
    name = re.sub(r"[^a-z0-9]+", "-", extension.name.lower()).strip("-")
    return Package(name, extension.root / "torch-ext" / extension.name)


def _uniquely_named(extension: Extension, described: Package) -> Extension:
    """Two versions of a kernel can then be loaded in one process."""
    if not described.takes_any_name:
        return extension
    texts = sorted(includes.scan(extension).texts.values())
    return replace(extension, name=f"{extension.name}_{digest(texts, described.version)[:7]}")


def _variant(described: Package, backend: str, torch: Torch) -> str:
    framework = "torch{}{}-{}".format(*torch.release, "cxx11" if torch.cxx11_abi else "cxx98")
    if described.stable_abi:
        framework = "torch-stable-abi{}{}".format(*described.stable_abi)
    device = "cpu"
    if backend != "cpu" and torch.toolkit:
        device = "{}{}{}".format("rocm" if backend == "rocm" else "cu", *torch.toolkit)
    return f"{framework}-{device}-{platform.machine()}-linux"


def _write(folder: Path, extension: Extension, described: Package, artifact: Artifact) -> Artifact:
    if folder.exists() and not folders.is_ours(folder, extension.root):
        cause = f"{folder} exists, and this tool did not make it."
        raise Failure(Finding(Code.FILE_SYSTEM, cause, "Move it away, or remove it."))
    draft = folder.with_name(f".{folder.name}.draft")
    remove(draft)
    folders.mark(draft, extension.root)
    for path in described.folder.rglob("*"):
        if path.suffix in described.suffixes and path.is_file():
            copy = draft / path.relative_to(described.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    name = extension.module or extension.name
    file = f"{name}.abi3.so" if described.takes_any_name else f"{name}.so"
    shutil.copy(artifact.path, draft / file)
    is_module = f"PyInit_{name}" in elf.read_library(artifact.path).defined
    load = _IMPORT.format(module=name) if is_module else _LOAD.format(file=file)
    (draft / "_ops.py").write_text(_OPS.format(load=load, name=name, prefix=f"{name}::"))
    archs = [re.sub(r"sm_(\d+)(\d)", r"\1.\2", a) for a in artifact.archs if "compute" not in a]
    metadata = {
        "name": described.name,
        "id": name if described.takes_any_name else f"_{name}_{artifact.backend}",
        "version": described.version,
        "license": described.license or "NOASSERTION",
        "python-depends": described.depends,
        "backend": {"type": artifact.backend, **({"archs": archs} if archs else {})},
    }
    (draft / "metadata.json").write_text(json.dumps(metadata, indent=2) + "\n")
    remove(folder)
    draft.rename(folder)
    return replace(artifact, path=folder / file)
