"""build.package: writes the `build/<variant>/` layout that Hugging Face's `kernels` loads."""

from __future__ import annotations

import json
import os
import platform
import re
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kernelwright.base.checks import Artifact, Check, Code, Finding, Status, problem
from kernelwright.base.errors import Failure
from kernelwright.base.files import OUTPUT_MARK, remove, walk_following_links
from kernelwright.base.stamps import digest
from kernelwright.base.versions import Release, dotted
from kernelwright.builder import folders
from kernelwright.builder.mirror import includes
from kernelwright.building.compile import Job, build_library
from kernelwright.building.jobs import for_each_job
from kernelwright.building.ops_module import is_module, ops_module, package_of
from kernelwright.context import auto
from kernelwright.context.model import Context
from kernelwright.context.projects import python_only_project, read_project
from kernelwright.devices.verify import verify
from kernelwright.knowledge.backends import ROCM, Backend
from kernelwright.machine.torch import Torch
from kernelwright.project.model import Extension, Package
from kernelwright.registry.declare import stage


@stage("build.package")
def package(context: Context) -> Iterator[Check]:
    """Write the layout that Hugging Face's kernels loads."""
    written: list[Artifact] = []

    def work(job: Job) -> Iterator[Check]:
        target, described = job.target, package_of(job.extension)
        if len(read_project(context, target.backend).extensions) > 1:
            cause = "A package has one extension, and this project has several."
            fix = "Name the `sources` of one of them in [tool.kernelwright]."
            raise Failure(Finding(Code.UNSUPPORTED, cause, fix))
        if target.cross:
            cause = (
                f"This is a cross build with {context.torch().title}, so it could not be loaded."
            )
            fix = f"Package with a {target.backend} build of torch. No GPU is needed."
            status: Status = "fail" if context.settings.backend else "skip"
            yield problem(job.id(), [Finding(Code.WRONG_TORCH, cause, fix)], status)
            return
        if not (described.folder / "__init__.py").is_file():
            cause = f"{job.extension.label(described.folder)}/__init__.py does not exist."
            fix = "Create it, with `from ._ops import ops`."
            raise Failure(Finding(Code.MISSING_SOURCE, cause, fix))
        job = replace(job, extension=_with_unique_name(job.extension, described))
        with job.planned() as plan:
            artifact = yield from build_library(job, plan)
            if artifact is None:
                return
            checks = list(verify(job, artifact))
            yield from checks
            if not any(check.failed for check in checks):
                folder = (
                    context.root / "build" / _variant(described, target.backend, context.torch())
                )
                written.append(_write(folder, job.extension, described, artifact))
                summary = f"wrote build/{folder.name}"
                yield Check(job.id("layout"), "pass", summary, artifacts=(written[-1],))

    has_failed = False
    for check in for_each_job(context, work):
        has_failed |= check.failed
        yield check
    if not (written or has_failed or python_only_project(context, auto.main_backend(context))):
        yield Check("build.package", "fail", "nothing could be packaged")


def _with_unique_name(extension: Extension, described: Package) -> Extension:
    """Add a digest of the sources to the name, so that one process can load two versions."""
    if not described.takes_any_name:
        return extension
    state = digest(includes.scan(extension).digest(), described.version)
    return replace(extension, name=f"{extension.name}_{state[:7]}")


def _variant(described: Package, backend: Backend, torch: Torch) -> str:
    """The folder's name: the short form that every `kernels` reads, unless it would be misread."""
    rocm = torch.rocm_versions
    toolkit = (rocm.rocm if rocm else torch.toolkit) if backend.is_gpu else None
    framework, version = "torch", torch.release
    abi = "-cxx11" if torch.cxx11_abi else "-cxx98"
    if described.stable_abi:
        framework, version, abi = "torch-stable-abi", described.stable_abi, ""
    system = f"{platform.machine()}-linux"
    if toolkit and not _has_short_form(backend, toolkit):
        # The long form also names a Python. This is the one that the short form implies.
        device = f"{backend}-{dotted(toolkit)}"
        return f"{framework}-{dotted(version)}{abi}-{device}-cpython-3.9-abi3-{system}"
    device = backend.wheel_prefix + "".join(map(str, toolkit or ()))
    return f"{framework}{version[0]}{version[1]}{abi}-{device}-{system}"


def _has_short_form(backend: Backend, toolkit: Release) -> bool:
    """`kernels` takes the last digit for the minor, so rocm713 is 71.3. rocm714 is its exception."""
    return toolkit[1] < 10 or (backend is ROCM and toolkit == (7, 14))


def _write(folder: Path, extension: Extension, described: Package, artifact: Artifact) -> Artifact:
    if os.path.lexists(folder) and not folders.is_ours(folder, extension.root):
        cause = f"{folder} exists, but kernelwright did not create it."
        raise Failure(Finding(Code.FILE_SYSTEM, cause, "Move it away, or remove it."))
    draft = folder.with_name(f".{folder.name}.draft")
    remove(draft)
    folders.mark(draft, extension.root)
    for path in walk_following_links(described.folder, [folder.parent.resolve()]):
        if path.suffix in described.suffixes and path.is_file():
            copy = draft / path.relative_to(described.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    name = extension.module or extension.name
    file = f"{name}.abi3.so" if described.takes_any_name else f"{name}.so"
    shutil.copy(artifact.path, draft / file)
    (draft / "_ops.py").write_text(ops_module(name, draft / file))
    metadata = _metadata(name, described, artifact)
    if described.is_zipped:
        # For a library that Python cannot import, `_ops.py` looks for the file beside itself.
        outside = () if is_module(draft / file, name) else ("_ops.py",)
        _move_into_archive(draft, f"{metadata['id']}.zip", (OUTPUT_MARK, *outside))
    (draft / "metadata.json").write_text(json.dumps(metadata, indent=2) + "\n")
    remove(folder)
    draft.rename(folder)
    return replace(artifact, path=folder / file)


def _metadata(name: str, described: Package, artifact: Artifact) -> dict[str, object]:
    archs = [re.sub(r"sm_(\d+)(\d)", r"\1.\2", a) for a in artifact.archs if "compute" not in a]
    metadata: dict[str, object] = {
        "name": _name_for_kernels(described.name),
        "id": name if described.takes_any_name else f"_{name}_{artifact.backend}",
        "version": described.version,
        "license": described.license or "NOASSERTION",
        "python-depends": described.depends,
        "backend": {"type": artifact.backend, **({"archs": archs} if archs else {})},
    }
    if described.kernel_depends:
        metadata |= {"kernel-depends": described.kernel_depends, "kernels-minver": "0.17.0"}
    if described.is_zipped:
        metadata |= {"build-layout": "zip", "kernels-minver": "0.19.0"}
    return metadata


def _name_for_kernels(name: str) -> str:
    """`kernels` loads only two or more lowercase letters, digits and dashes, with a letter first."""
    plain = re.sub(r"[^a-z0-9-]", "-", name.lower()).strip("-")
    return plain if re.match(r"[a-z].", plain) else f"kernel-{plain}".rstrip("-")


def _move_into_archive(folder: Path, archive_name: str, outside: Sequence[str]) -> None:
    """Shared libraries stay outside too, since they cannot be loaded from an archive."""
    paths = sorted(folder.rglob("*"))
    with zipfile.ZipFile(folder / archive_name, "w") as archive:
        for path in paths:
            name = path.relative_to(folder).as_posix()
            if path.is_file() and name not in outside and ".so" not in path.suffixes:
                # A ZipInfo has a fixed date, so the same files give the same archive.
                entry = zipfile.ZipInfo(name)
                entry.external_attr = 0o100644 << 16
                archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
                path.unlink()
    for path in reversed(paths):
        if path.is_dir() and not any(path.iterdir()):
            path.rmdir()
