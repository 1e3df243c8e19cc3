"""Gets a ROCm toolchain into the cache, safely against interruption and a second fetch."""

from __future__ import annotations

import json
import platform
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from kernelwright import process
from kernelwright.checks import Code, Finding
from kernelwright.errors import Failure
from kernelwright.files import cache_dir, locked, remove, write_atomically
from kernelwright.machine.system import distribution
from kernelwright.progress import Progress, Update
from kernelwright.settings import Settings
from kernelwright.toolchain import rocm
from kernelwright.toolchain.fetch import apt, debian, pip_sdk
from kernelwright.toolchain.model import Toolchain, banner
from kernelwright.versions import Release, dotted, nearest

DEFAULT_VERSION = (7, 2)

Installer = Callable[[str, Path], dict[str, Any]]


def fetch(
    wanted: Release, site: Path | None, settings: Settings, progress: Progress
) -> tuple[Toolchain, bool]:
    """The toolchain nearest to `wanted`, and whether it had to be downloaded."""
    if platform.machine() != "x86_64":
        cause = f"ROCm toolchains are published for x86-64, not {platform.machine()}."
        raise Failure(Finding(Code.FETCH_FAILED, cause, "Build on an x86-64 machine."))
    folder = cache_dir() / "toolchains"
    with locked(folder / "fetch.lock", settings.timeout or 7200.0, "another fetch", progress):
        _discard_damaged(settings)
        present = {found.release: found for found in reversed(rocm.find_all(site))}
        if wanted in present:
            return present[wanted], False
        # Downloads outlive an interrupted fetch, so that the next one goes on from there.
        work = folder / "kernelwright-downloads"
        try:
            offers, install = _source(work, settings, progress)
        except Failure:
            if fallback := nearest(wanted, present):
                return present[fallback], False
            raise
        version = nearest(wanted, [*offers, *present])
        if version is None:
            on_offer = ", ".join(map(dotted, sorted(offers))) or "none"
            cause = f"No HIP {wanted[0]} is to be had. On offer: {on_offer}."
            raise Failure(Finding(Code.FETCH_FAILED, cause, "Choose one of those with --rocm."))
        found = present.get(version) or _install(
            folder / f"rocm-{dotted(version)}", offers[version], install, settings
        )
        remove(work)
        return found, version not in present


def _discard_damaged(settings: Settings) -> None:
    for toolchain in rocm.fetched():
        command = [toolchain.parts[0], "--version"]
        result = process.run(command, limit=settings.probe_limit)
        if toolchain.home and result.status == "fail":
            remove(toolchain.home / rocm.RECEIPT)


def _source(
    work: Path, settings: Settings, progress: Progress
) -> tuple[Mapping[Release, str], Installer]:
    progress(Update(doing="reading the package index"))
    on_debian = distribution() == "debian" and not settings.text("rocm-sdk-index")
    if on_debian or settings.text("debian-mirror"):
        archive = apt.open_archive(work, settings)
        return debian.offers(archive), lambda suite, home: debian.install(
            archive, suite, home, progress
        )
    offers = pip_sdk.offers(work, settings)
    return offers, lambda version, home: pip_sdk.install(version, home, settings, progress)


def _install(home: Path, offer: str, install: Installer, settings: Settings) -> Toolchain:
    # The programs hold their own absolute paths, so they are made in place, and the receipt
    # takes the part of the final rename.
    if found := rocm.fetched_at(home):
        return found
    mark = home / ".kernelwright"
    if home.is_dir() and any(home.iterdir()) and not mark.exists():
        cause = f"{home} exists, and is no toolchain that was fetched."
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
        cause = f"What was fetched into {home} holds no hipcc with its clang."
        raise Failure(Finding(Code.FETCH_FAILED, cause, "Try another version with --rocm."))
    banner(candidate, settings.probe_limit)
    write_atomically(home / rocm.RECEIPT, json.dumps(receipt, indent=1))
    return rocm.fetched_at(home) or candidate
