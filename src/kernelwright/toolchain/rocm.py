"""Finds ROCm installations and chooses one. A toolchain's version is its HIP version."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kernelwright.backends import ROCM
from kernelwright.checks import Code, Finding
from kernelwright.errors import Failure
from kernelwright.files import cache_dir, read_if_present, without_shell_characters
from kernelwright.machine.system import system_path
from kernelwright.program import PROGRAM
from kernelwright.toolchain.model import Toolchain
from kernelwright.versions import Release, dotted, nearest

RECEIPT = "receipt.json"


def rocm_at(root: Path, origin: str) -> Toolchain | None:
    version = hip_version(root) if os.access(root / "bin/hipcc", os.X_OK) else ""
    if not version:
        return None
    root = without_shell_characters(root)
    env = {"ROCM_PATH": str(root), "ROCM_HOME": str(root), "HIP_PATH": str(root)}
    # Without this, a hipcc that cannot find its clang quietly turns to nvcc.
    env["HIP_PLATFORM"] = "amd"
    folders = (root / "llvm/bin", root / "lib/llvm/bin")
    clang = next((f / "clang++" for f in folders if (f / "clang++").exists()), None)
    if os.environ.get("HIP_CLANG_PATH") and origin in ROCM.root_variables:
        clang = Path(os.environ["HIP_CLANG_PATH"], "clang++")
    if clang:
        env["HIP_CLANG_PATH"] = str(clang.parent)
    libraries = (root / name for name in ("lib/x86_64-linux-gnu", "lib64", "lib"))
    return Toolchain(
        backend=ROCM,
        root=root,
        compiler=root / "bin/hipcc",
        version=version,
        origin=origin,
        env=env,
        library_dirs=tuple(folder for folder in libraries if folder.is_dir()),
        parts=(clang,) if clang else (),
    )


def hip_version(root: Path) -> str:
    for name in ("share/hip/version", "include/hip/hip_version.h"):
        text = read_if_present(root / name)
        parts = dict(re.findall(r"HIP_VERSION_(MAJOR|MINOR|PATCH)[= \t]+(\d+)", text))
        if "MAJOR" in parts and "MINOR" in parts:
            return ".".join(parts[key] for key in ("MAJOR", "MINOR", "PATCH") if key in parts)
    return ""


def fetched_at(home: Path) -> Toolchain | None:
    """The toolchain in `home`, if its fetch finished and the folder has not moved since."""
    with suppress(ValueError, KeyError, TypeError):
        receipt = json.loads(read_if_present(home / RECEIPT))
        if receipt["schema"] == 1 and Path(receipt["home"]).resolve() == home.resolve():
            found = rocm_at(home / receipt["root"], f"fetched from {receipt['source']}")
            if found and found.parts:
                return replace(found, home=home, dynamic_linker=tuple(receipt["loader"]))
    return None


def fetched() -> list[Toolchain]:
    found = filter(None, map(fetched_at, (cache_dir() / "toolchains").glob("rocm-*")))
    return sorted(found, key=lambda toolchain: toolchain.release, reverse=True)


def find_all(site: Path | None) -> list[Toolchain]:
    """Every usable ROCm, most preferred first. `site` is the site-packages that holds torch."""
    own = {toolchain.root.resolve(): toolchain for toolchain in fetched()}
    unique: dict[Path, Toolchain] = {}
    for root, origin in _candidates(site):
        # After `env.exports` the variables name a fetched one, which needs its dynamic linker.
        if found := own.get(root.resolve()) or rocm_at(root, origin):
            unique.setdefault(root.resolve(), found)
    return list({**unique, **own}.values())


def choose(site: Path | None, wanted: Release | None, torch_hip: Release | None) -> Toolchain:
    """The version asked for, else the one that the variables name, else the best for torch."""
    toolchains = find_all(site)
    variable = next((name for name in ROCM.root_variables if os.environ.get(name)), None)
    if variable and not wanted:
        root = Path(os.environ[variable]).absolute()
        if rocm_at(root, variable) is None:
            cause = f"{variable} is {root}, but bin/hipcc or HIP's headers are missing there."
            fix = f"Unset {variable}, or set it to a root that `{PROGRAM} toolchain.list` shows."
            raise Failure(Finding(Code.MISSING_SDK_PART, cause, fix))
        return toolchains[0]
    version = wanted or torch_hip
    closest = version and nearest(version, (toolchain.release for toolchain in toolchains))
    fitting = [toolchain for toolchain in toolchains if toolchain.release == closest]
    if fitting or (toolchains and not wanted):
        return (fitting or toolchains)[0]
    raise Failure(not_found(version))


def not_found(version: Release | None) -> Finding:
    name = f"ROCm toolchain with HIP {version[0]}" if version else "ROCm toolchain"
    command = f"{PROGRAM} toolchain.fetch" + (f" --rocm {dotted(version)}" if version else "")
    fix = f"Run `{command}` (it needs no root), or set ROCM_PATH to an installation."
    return Finding(Code.NO_TOOLCHAIN, f"No {name} was found.", fix)


def _candidates(site: Path | None) -> Iterator[tuple[Path, str]]:
    for variable in ROCM.root_variables:
        if root := os.environ.get(variable):
            yield Path(root).absolute(), variable
    # The core package comes second: it lacks the BLAS headers that torch's own include.
    for package in ("_rocm_sdk_devel", "_rocm_sdk_core") if site else ():
        yield Path(str(site), package), "AMD's pip SDK"
    if hipcc := shutil.which("hipcc"):
        yield Path(hipcc).absolute().parent.parent, "PATH"
        yield Path(hipcc).resolve().parent.parent, "PATH"
    versioned = system_path("/opt").glob("rocm?*")
    newest_first = sorted(versioned, key=_numbers, reverse=True)
    for folder in (system_path("/opt/rocm"), *newest_first):
        yield folder, "/opt"
    yield system_path("/usr"), "distribution packages"


def _numbers(folder: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", folder.name)]
