"""Makes a ROCm root from Debian's packages. It brings its own C library, so it runs on any host."""

from __future__ import annotations

import os
import re
from functools import partial
from pathlib import Path
from typing import Any

from kernelwright.base import process
from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure, require_ok
from kernelwright.base.files import link
from kernelwright.base.progress import Progress, Update
from kernelwright.base.versions import RocmVersions, release
from kernelwright.toolchain.fetch import apt, deb
from kernelwright.toolchain.fetch.model import Candidate, FetchContext

_WITH_DEPENDENCIES = (
    "hipcc",
    "libroctx-dev",
    "libhipblaslt-dev",
    "libhipcub-dev",
    "librocthrust-dev",
)
# torch's headers include these. Their libraries are over a gigabyte; see toolchain/hipblas.py.
_HEADERS_ONLY = (
    *("libhipblas-dev", "libhipblas-common-dev", "libhipsparse-dev", "libhipsolver-dev"),
    *("librocblas-dev", "libhiprand-dev", "librocrand-dev"),
)
# Packages to skip: those that the host supplies, such as C and C++ headers, and unused ones.
_UNUSED = re.compile(
    r"(lib)?python3|(lib)?binutils|libgprofng|libctf|lib(a|l|t|ub|hwa)san|lib32|libc6-(dev|i386)"
    r"|libc-|linux-libc|lib(gcc|stdc\+\+|objc)-\d+-dev|libclang1-|tzdata|debconf|pci|kmod|openssl"
)
_PROGRAMS = re.compile(
    r"hip|rocminfo|clang(-offload.*|-linker-wrapper)?$|lld$|(amdgpu|offload)-arch"
    r"|llvm-(obj|link$|ar$|mc$|readobj)"
)
_LIBRARIES = "usr/lib/x86_64-linux-gnu"
_ROCM_NAME = re.compile(r"(lib)?(amd|hip|hsa|roc|thrust)")


def candidates(mirror: str | None, keyring: str | None, work: FetchContext) -> list[Candidate]:
    """The HIP version that each suite has today. It is looked up, since suites change."""
    archive = apt.open_archive(work.folder, mirror, keyring, work.limits)
    versions = apt.versions_by_suite(archive, "libamdhip64-dev")
    suites = {hip: suite for suite, text in versions.items() if (hip := release(text))}
    return [
        Candidate(RocmVersions.of_hip(hip), partial(_install, archive, suite, work.progress))
        for hip, suite in suites.items()
    ]


def _install(archive: apt.Archive, suite: str, progress: Progress, home: Path) -> dict[str, Any]:
    needed = [
        name for name in apt.closure(archive, suite, _WITH_DEPENDENCIES) if not _UNUSED.match(name)
    ]
    packages = apt.describe(archive, suite, [*needed, *_HEADERS_ONLY])
    downloads, tree = archive.folder / "packages", home / "tree"
    show = deb.show_download(packages, downloads, progress)
    # apt checks each file against the signed index, and keeps what an earlier try completed.
    archive.run(
        "apt-get", "download", *(f"{n}={p.version}" for n, p in packages.items()), tick=show
    )
    tree.mkdir(parents=True)
    for done, (name, package) in enumerate(packages.items()):
        progress(Update(f"unpacking {name}", "", done, len(packages)))
        (file,) = downloads.glob(f"{name}_{package.version.replace(':', '%3a')}_*.deb")
        _must_run(["dpkg-deb", "-x", file, tree], archive.limit)
    llvm = _llvm_folder(tree)
    progress(Update(doing="pointing the programs at their own libraries"))
    _relocate(tree, llvm, archive.limit)
    _lay_out_root(home / "rocm", tree, llvm)
    libraries = tree / _LIBRARIES
    loader = [str(libraries / "ld-linux-x86-64.so.2"), "--library-path", str(libraries)]
    return deb.receipt_of(f"Debian {suite}", packages, loader)


def _llvm_folder(tree: Path) -> Path:
    for clang in sorted(tree.glob("usr/lib/llvm-*/bin/clang")):
        return clang.parent.parent
    fix = "Try another version with --rocm, and report this: Debian's layout has changed."
    raise Failure(Finding(Code.FETCH_FAILED, "Debian's hipcc came without a clang.", fix))


def _relocate(tree: Path, llvm: Path, limit: float) -> None:
    patchelf = process.own_program("patchelf") or "patchelf"
    libraries = tree / _LIBRARIES
    commands: list[list[object]] = []
    for program in (*tree.glob("usr/bin/*"), *llvm.glob("bin/*")):
        if _PROGRAMS.match(program.name) and _is_elf(program):
            relative = os.path.relpath(libraries, program.parent)
            interpreter = ["--set-interpreter", libraries / "ld-linux-x86-64.so.2"]
            # Unlike DT_RUNPATH, DT_RPATH also applies to the libraries' own dependencies.
            rpath = ["--force-rpath", "--set-rpath", f"$ORIGIN/{relative}:$ORIGIN/../lib"]
            commands.append([patchelf, *interpreter, *rpath, program])
    for pattern in ("libLLVM*", "libclang-cpp*"):
        for library in filter(_is_elf, (*libraries.glob(pattern), *llvm.glob(f"lib/{pattern}"))):
            commands.append([patchelf, "--remove-rpath", library])
    for command in commands:
        _must_run(command, limit)


def _lay_out_root(root: Path, tree: Path, llvm: Path) -> None:
    """Links in the shape of /opt/rocm, to ROCm's own files only."""
    links = {"llvm": llvm, "share/hip": tree / "usr/share/hip"}
    for bitcode in sorted(tree.glob("usr/lib/**/amdgcn/bitcode")):
        links["amdgcn"] = bitcode.parent
    for folder, source in (("bin", "usr/bin"), ("include", "usr/include"), ("lib", _LIBRARIES)):
        for entry in (tree / source).iterdir():
            if _ROCM_NAME.match(entry.name) and entry.exists():
                links[f"{folder}/{entry.name}"] = entry
    for name, target in links.items():
        link(root / name, os.path.relpath(target, (root / name).parent))


def _is_elf(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _must_run(command: list[object], limit: float) -> None:
    result = process.run(command, limit=limit)
    fix = "Check the free space in the cache, then fetch again."
    require_ok(result, Code.FETCH_FAILED, f"{Path(result.argv[0]).name} failed", fix)
