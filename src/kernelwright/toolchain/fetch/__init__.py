"""Downloads a ROCm toolchain into the cache. It may be interrupted, or run twice at once."""

from __future__ import annotations

import json
import platform
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelwright import process
from kernelwright.checks import Code, Finding
from kernelwright.errors import Failure
from kernelwright.files import OUTPUT_MARK, cache_dir, lock_file, remove, write_atomically
from kernelwright.machine.system import distribution
from kernelwright.process import Limits
from kernelwright.progress import Progress, Update
from kernelwright.toolchain import rocm
from kernelwright.toolchain.fetch import apt, debian, pip_sdk
from kernelwright.toolchain.model import Toolchain, banner
from kernelwright.versions import Release, dotted, fits, nearest

DEFAULT_VERSION = (7, 2)

Installer = Callable[[str, Path], dict[str, Any]]


@dataclass(frozen=True)
class Mirrors:
    """Where the user says to download from. None leaves the choice to us."""

    debian: str | None = None
    debian_keyring: str | None = None
    sdk_index: str | None = None


def fetch(
    wanted: Release, site: Path | None, mirrors: Mirrors, limits: Limits, progress: Progress
) -> tuple[Toolchain, bool]:
    """The toolchain nearest to `wanted`, and whether it had to be downloaded."""
    if platform.machine() != "x86_64":
        cause = f"ROCm toolchains are published for x86-64, not {platform.machine()}."
        raise Failure(Finding(Code.FETCH_FAILED, cause, "Build on an x86-64 machine."))
    folder = cache_dir() / "toolchains"
    with lock_file(folder / "fetch.lock", limits.timeout or 7200.0, "another fetch", progress):
        _discard_damaged(limits.probe)
        present = {found.release: found for found in reversed(rocm.find_all(site))}
        if (best := nearest(wanted, present)) and fits(best, wanted):
            return present[best], False
        # Downloads are kept until the end, so that an interrupted fetch can resume.
        work = folder / "kernelwright-downloads"
        try:
            offers, install = _source(work, mirrors, limits, progress)
        except Failure:
            if fallback := nearest(wanted, present):
                return present[fallback], False
            raise
        version = nearest(wanted, [*offers, *present])
        if version is None:
            available = ", ".join(map(dotted, sorted(offers))) or "none"
            cause = f"HIP {wanted[0]} is not available. Available versions: {available}."
            raise Failure(Finding(Code.FETCH_FAILED, cause, "Choose one of those with --rocm."))
        found = present.get(version) or _install(
            folder / f"rocm-{dotted(version)}", offers[version], install, limits.probe
        )
        remove(work)
        return found, version not in present


def _discard_damaged(limit: float) -> None:
    for toolchain in rocm.fetched():
        command = [toolchain.parts[0], "--version"]
        result = process.run(command, limit=limit)
        if toolchain.home and result.status == "fail":
            remove(toolchain.home / rocm.RECEIPT)


def _source(
    work: Path, mirrors: Mirrors, limits: Limits, progress: Progress
) -> tuple[Mapping[Release, str], Installer]:
    progress(Update(doing="reading the package index"))
    on_debian = distribution() == "debian" and not mirrors.sdk_index
    if on_debian or mirrors.debian:
        archive = apt.open_archive(work, mirrors.debian, mirrors.debian_keyring, limits)
        return debian.offers(archive), lambda suite, home: debian.install(
            archive, suite, home, progress
        )
    index = mirrors.sdk_index or pip_sdk.DEFAULT_INDEX
    offers = pip_sdk.offers(work, index, limits.probe)
    return offers, lambda version, home: pip_sdk.install(version, home, index, limits, progress)


def _install(home: Path, offer: str, install: Installer, limit: float) -> Toolchain:
    # The programs contain their own absolute paths, so the folder cannot be renamed when it is
    # complete. Instead the receipt is written last, and marks it as complete.
    if found := rocm.fetched_at(home):
        return found
    mark = home / OUTPUT_MARK
    if home.is_dir() and any(home.iterdir()) and not mark.exists():
        cause = f"{home} exists, but kernelwright did not create it."
        raise Failure(
            Finding(Code.FETCH_FAILED, cause, "Move it away, or set KERNELWRIGHT_CACHE_DIR.")
        )
    for entry in set(home.glob("*")) - {mark}:
        remove(entry)
    home.mkdir(exist_ok=True)
    mark.touch()
    receipt = {"schema": 1, "home": str(home), **install(offer, home)}
    candidate = rocm.rocm_at(home / receipt["root"], "a fetch")
    if candidate is None or not candidate.parts:
        cause = f"The download in {home} lacks hipcc or its clang."
        raise Failure(Finding(Code.FETCH_FAILED, cause, "Try another version with --rocm."))
    banner(candidate, limit)
    write_atomically(home / rocm.RECEIPT, json.dumps(receipt, indent=1))
    return rocm.fetched_at(home) or candidate
