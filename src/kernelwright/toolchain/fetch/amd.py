"""Makes a ROCm root from the signed repository that AMD keeps for each release."""

from __future__ import annotations

import os
import platform
import re
import shutil
import tarfile
from functools import partial
from pathlib import Path
from typing import Any

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure, UsageError
from kernelwright.base.files import remove
from kernelwright.base.progress import Progress, Update
from kernelwright.base.versions import RocmVersions, dotted, release
from kernelwright.toolchain.fetch import deb
from kernelwright.toolchain.fetch.model import Candidate, FetchContext
from kernelwright.toolchain.fetch.signed_repository import AptRepository, download, read_packages

ADDRESS = "https://repo.radeon.com/rocm"
# AMD renews this key's expiry, so the key is downloaded and only its fingerprint is pinned.
# docs/reference/toolchains.md cites the sources of the fingerprint.
FINGERPRINT = "CA8BB4727A47B4D09B4EE8969386B48A1A693C5C"
# The repository of each HIP version. Later releases are only published as a pip SDK.
RELEASES = {(6, 4): "6.4.4", (7, 0): "7.0.2", (7, 1): "7.1.1", (7, 2): "7.2.3"}
# Built on Ubuntu 22.04, so they need an older C library than those of AMD's other suite.
_SUITE = "jammy"
_OLDEST_GLIBC = (2, 35)
# Listed by name: their dependencies add gigabytes of math libraries, and omit rocm-device-libs.
PACKAGES = (
    *("rocm-core", "hipcc", "rocm-llvm", "rocm-device-libs", "rocminfo"),
    *("hip-dev", "hip-runtime-amd", "hsa-rocr", "hsa-rocr-dev", "comgr", "rocprofiler-register"),
    *("hipblas-dev", "hipblas-common-dev", "hipsparse-dev", "hipsolver-dev", "rocblas-dev"),
    *("hipcub-dev", "rocprim-dev", "rocthrust-dev", "hiprand-dev", "rocrand-dev"),
    *("roctracer", "roctracer-dev", "hipblaslt-dev", "hipblaslt"),
)
_IN_ROCM = re.compile(r"\.?/?opt/rocm[^/]*/(.+)")
# hipBLASLt's kernels take gigabytes, and a ROCm torch brings its own.
_UNUSED = "lib/hipblaslt/library/"
_FIX = "Check the network, or set KERNELWRIGHT_AMD_MIRROR to a mirror of AMD's repository."


def candidates(mirror: str | None, key: str | None, work: FetchContext) -> list[Candidate]:
    fingerprint = (key or FINGERPRINT).replace(" ", "").upper()
    if not re.fullmatch(r"[0-9A-F]{40}", fingerprint):
        raise UsageError("amd-key must be a key's whole fingerprint: 40 hexadecimal digits.")
    if mirror and not re.match(r"(https?|file):", mirror, re.IGNORECASE):
        raise UsageError(f"amd-mirror must be a URL, such as {ADDRESS}.")
    glibc = release(platform.libc_ver()[1])
    if glibc and glibc < _OLDEST_GLIBC:
        cause = f"Its programs need glibc {dotted(_OLDEST_GLIBC)}, and this is {dotted(glibc)}."
        fix = "Install that ROCm with the system's package manager, and set ROCM_PATH."
        raise Failure(Finding(Code.FETCH_FAILED, cause, fix))
    repository = AptRepository(mirror or ADDRESS, work.folder / "amd", work.limits, _FIX)
    install = partial(_install, repository, fingerprint, work.progress)
    return [
        Candidate(RocmVersions.of_hip(hip), partial(install, name))
        for hip, name in RELEASES.items()
    ]


def _install(
    repository: AptRepository, fingerprint: str, progress: Progress, version: str, home: Path
) -> dict[str, Any]:
    listed = read_packages(repository, f"apt/{version}/dists/{_SUITE}", "rocm.gpg.key", fingerprint)
    if absent := [name for name in PACKAGES if name not in listed]:
        raise repository.failure(f"The repository of ROCm {version} has no {', '.join(absent)}.")
    packages = {name: listed[name] for name in PACKAGES}
    show = deb.show_download(packages, repository.folder, progress)
    files = {name: download(repository, package, show) for name, package in packages.items()}
    for done, (name, file) in enumerate(files.items()):
        progress(Update(f"unpacking {name}", "", done, len(files)))
        with deb.open_files(file, name) as archive:
            for member in archive:
                _unpack(archive, member, home / "rocm")
    return deb.receipt_of(f"AMD's repository for {version}", packages)


def _unpack(archive: tarfile.TarFile, member: tarfile.TarInfo, root: Path) -> None:
    """Put a file of /opt/rocm-X.Y.Z under `root`. Files of the system are left out."""
    name = _IN_ROCM.fullmatch(member.name)
    if name is None or member.isdir() or name[1].startswith(_UNUSED):
        return
    path = root / name[1]
    if path.name == ".." or not path.parent.resolve().is_relative_to(root.resolve()):
        raise ValueError(f"{member.name} leads out of its folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    remove(path)
    if member.issym() or member.islnk():
        inside = _IN_ROCM.fullmatch(member.linkname)
        target = os.path.relpath(root / inside[1], path.parent) if inside else member.linkname
        if member.issym():
            path.symlink_to(target)
        else:
            path.hardlink_to(path.parent / target)
    elif content := archive.extractfile(member):
        with path.open("wb") as file:
            shutil.copyfileobj(content, file, 1 << 20)
        path.chmod(0o755 if member.mode & 0o100 else 0o644)
