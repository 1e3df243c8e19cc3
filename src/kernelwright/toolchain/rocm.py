"""Finds ROCm installations and chooses one. A toolchain's version is its HIP version."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

import msgspec

from kernelwright.base.cache import cache_dir, without_shell_characters
from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.program import PROGRAM
from kernelwright.base.text import read_if_present
from kernelwright.base.typed_json import convert
from kernelwright.base.versions import Release, dotted, is_rocm_number, named_version
from kernelwright.knowledge.backends import ROCM
from kernelwright.machine.system import system_path
from kernelwright.toolchain.model import Toolchain, roots_in_variables

RECEIPT = "receipt.json"
# Distributions still ship HIP 5.7, which none of the supported torch releases is built with.
OLDEST = (6, 4)
_CLANGS = (
    *("llvm/bin/clang++", "lib/llvm/bin/clang++"),
    *("llvm/bin/amdclang++", "lib/llvm/bin/amdclang++", "bin/amdclang++"),
)


class _Receipt(msgspec.Struct):
    schema: Literal[1]
    home: Path
    root: str
    source: str
    loader: tuple[str, ...]


def rocm_at(root: Path, origin: str) -> Toolchain | None:
    version = hip_version(root)
    if not version:
        return None
    # TheRock's /opt/rocm holds only links into the real installation, and none to its .info.
    rocm_version = read_if_present(_real_root(root) / ".info/version").strip()
    missing_parts = _core_only(root.parent, rocm_version) if root.name == "_rocm_sdk_core" else None
    root = without_shell_characters(root)
    clang = next((root / name for name in _CLANGS if (root / name).exists()), None)
    if os.environ.get("HIP_CLANG_PATH") and origin in ROCM.root_variables:
        clang = Path(os.environ["HIP_CLANG_PATH"], "clang++")
    # Fall back to clang, since AMD plans to remove hipcc.
    compiler = next((c for c in (root / "bin/hipcc", clang) if c and os.access(c, os.X_OK)), None)
    if compiler is None:
        return None
    libraries = (root / name for name in ("lib/x86_64-linux-gnu", "lib64", "lib"))
    return Toolchain(
        backend=ROCM,
        root=root,
        compiler=compiler,
        version=version,
        origin=origin,
        env=_variables(root, clang),
        library_dirs=tuple(folder for folder in libraries if folder.is_dir()),
        parts=(clang,) if clang else (),
        rocm_version=rocm_version,
        missing_parts=missing_parts,
    )


def _variables(root: Path, clang: Path | None) -> dict[str, str]:
    env = {"ROCM_PATH": str(root), "ROCM_HOME": str(root), "HIP_PATH": str(root)}
    # Without this, a hipcc that cannot find its clang silently falls back to nvcc.
    env["HIP_PLATFORM"] = "amd"
    if clang:
        env["HIP_CLANG_PATH"] = str(clang.parent)
    # AMD's SDKs 7.9 and 7.10 lack the link through which clang finds its device libraries.
    bitcode = root / "lib/llvm/amdgcn/bitcode"
    if bitcode.is_dir() and not (
        (root / "amdgcn").is_dir() or os.environ.get("HIP_DEVICE_LIB_PATH")
    ):
        env["HIP_DEVICE_LIB_PATH"] = str(bitcode)
    return env


def _real_root(root: Path) -> Path:
    return (root / "bin").resolve().parent


def _core_only(site: Path, rocm_version: str) -> Finding:
    cause = f"AMD's pip SDK in {site} has only its core, without the headers that torch's include."
    unpack = "`rocm-sdk init` in that environment"
    if _is_packed(site):
        return Finding(Code.MISSING_SDK_PART, cause, f"Run {unpack}, to unpack `rocm[devel]`.")
    package = f"rocm[devel]=={rocm_version}" if rocm_version else "rocm[devel]"
    fix = f"Run `{PROGRAM} toolchain.fetch`. Or install `{package}` from AMD's index, then run {unpack}."
    return Finding(Code.MISSING_SDK_PART, cause, fix)


def _is_packed(site: Path) -> bool:
    """Whether `rocm[devel]` is still an archive. The SDK deletes that once it is all unpacked."""
    return any(site.glob("rocm_sdk_devel/_devel.tar*"))


def hip_version(root: Path) -> str:
    for name in ("share/hip/version", "include/hip/hip_version.h"):
        text = read_if_present(root / name)
        parts = dict(re.findall(r"HIP_VERSION_(MAJOR|MINOR|PATCH)[= \t]+(\d+)", text))
        if "MAJOR" in parts and "MINOR" in parts:
            return ".".join(parts[key] for key in ("MAJOR", "MINOR", "PATCH") if key in parts)
    return ""


def fetched_at(home: Path) -> Toolchain | None:
    """The toolchain in `home`, if its fetch finished and the folder has not moved since."""
    with suppress(ValueError):
        receipt = convert(json.loads(read_if_present(home / RECEIPT)), _Receipt)
        if receipt.home.resolve() == home.resolve():
            found = rocm_at(home / receipt.root, f"fetched from {receipt.source}")
            if found and found.parts:
                return replace(found, home=home, dynamic_linker=receipt.loader)
    return None


def fetched() -> list[Toolchain]:
    found = filter(None, map(fetched_at, (cache_dir() / "toolchains").glob("rocm-*")))
    return sorted(found, key=lambda toolchain: toolchain.release, reverse=True)


def find_all(site: Path | None) -> list[Toolchain]:
    """Every ROCm, most preferred first. `site` is the site-packages that holds torch."""
    own = {_real_root(toolchain.root): toolchain for toolchain in fetched()}
    unique: dict[Path, Toolchain] = {}
    for root, origin in _candidates(site):
        # After `env.exports` the variables name a fetched one, which needs its dynamic linker.
        if found := own.get(_real_root(root)) or rocm_at(root, origin):
            unique.setdefault(_real_root(root), found)
    return list({**unique, **own}.values())


def choose(site: Path | None, wanted: Release | None, for_torch: Release | None) -> Toolchain:
    """The version asked for, else the one that the variables name, else the best for torch."""
    toolchains = find_all(site)
    for root, variable in () if wanted else roots_in_variables(ROCM):
        if rocm_at(root, variable) is None:
            cause = f"{variable} is {root}, but a compiler or HIP's headers are missing there."
            fix = f"Unset {variable}, or set it to a root that `{PROGRAM} toolchain.list` shows."
            raise Failure(Finding(Code.MISSING_SDK_PART, cause, fix))
        return toolchains[0]
    version = wanted or for_torch
    fitting = rank(toolchains, version) or ([] if wanted else rank(toolchains, None))
    if not fitting:
        raise Failure(not_found(version, [each for each in toolchains if each.release < OLDEST]))
    return fitting[0]


def rank(toolchains: Iterable[Toolchain], wanted: Release | None) -> list[Toolchain]:
    """The usable toolchains, best first: complete ones, and then those nearest to `wanted`."""
    if wanted is None:
        recent = (each for each in toolchains if each.release >= OLDEST)
        return sorted(recent, key=lambda each: bool(each.missing_parts))
    near = (
        each
        for each in toolchains
        if each.rocm_versions.distance(wanted)
        and (each.release >= OLDEST or wanted < OLDEST or each.rocm_versions.fits(wanted))
    )
    return sorted(
        near, key=lambda each: (bool(each.missing_parts), each.rocm_versions.distance(wanted))
    )


def not_found(version: Release | None, too_old: Iterable[Toolchain] = ()) -> Finding:
    cause = "No ROCm toolchain was found."
    if version:
        major = named_version(version) if is_rocm_number(version) else f"HIP {version[0]}"
        cause = f"No ROCm toolchain with {major} was found."
    for each in too_old:
        cause += f" {each.title} at {each.root} is older than {dotted(OLDEST)}, so only --rocm chooses it."
    command = f"{PROGRAM} toolchain.fetch" + (f" --rocm {dotted(version)}" if version else "")
    fix = f"Run `{command}` (it needs no root), or set ROCM_PATH to an installation."
    return Finding(Code.NO_TOOLCHAIN, cause, fix)


def _candidates(site: Path | None) -> Iterator[tuple[Path, str]]:
    yield from roots_in_variables(ROCM)
    if site:
        if not _is_packed(site):
            yield site / "_rocm_sdk_devel", "AMD's pip SDK"
        yield site / "_rocm_sdk_core", "AMD's pip SDK"
    for program in filter(None, map(shutil.which, ("hipcc", "amdclang++"))):
        yield Path(program).absolute().parent.parent, "PATH"
        yield Path(program).resolve().parent.parent, "PATH"
    opt = system_path("/opt")
    # TheRock's packages install side by side, as /opt/rocm/core-10.0.
    versioned = sorted([*opt.glob("rocm?*"), *opt.glob("rocm/core?*")], key=_numbers, reverse=True)
    for folder in (opt / "rocm", opt / "rocm/core", *versioned):
        yield folder, "/opt"
    yield system_path("/usr"), "distribution packages"


def _numbers(folder: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", folder.name)]
