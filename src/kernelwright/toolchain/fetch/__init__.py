"""Downloads a ROCm toolchain into the cache. It may be interrupted, or run twice at once."""

from __future__ import annotations

import json
import platform
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.cache import cache_dir
from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.files import OUTPUT_MARK, remove, write_atomically
from kernelwright.base.locks import lock_file
from kernelwright.base.process import Limits
from kernelwright.base.progress import Progress, Update
from kernelwright.base.versions import Release, dotted, named_version
from kernelwright.toolchain import rocm
from kernelwright.toolchain.fetch.model import Candidate, FetchContext, Sources
from kernelwright.toolchain.fetch.sources import Mirrors, source_groups
from kernelwright.toolchain.model import Toolchain

DEFAULT_VERSION = (7, 2)


@dataclass(frozen=True)
class FetchRequest:
    wanted: Release
    # The site-packages that holds torch, and the GPUs whose device packages an SDK should have.
    site: Path | None
    archs: Sequence[str]
    mirrors: Mirrors
    # Raises a Failure if a toolchain that has just been unpacked does not compile.
    probe: Callable[[Toolchain], None]


@dataclass(frozen=True)
class Fetched:
    toolchain: Toolchain
    was_downloaded: bool = False
    # Why each earlier source failed.
    source_errors: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Search:
    """The versions that the sources have listed so far, and the sources that have failed."""

    progress: Progress
    available: set[Release] = field(default_factory=set)
    failures: dict[str, Failure] = field(default_factory=dict)

    def give_up(self, source: str, failure: Failure) -> None:
        self.failures[source] = failure
        self.progress(Update(line=f"giving up on {self.source_errors[-1]}"))

    @property
    def source_errors(self) -> tuple[str, ...]:
        return tuple(f"{name}: {each.finding.cause}" for name, each in self.failures.items())


def fetch(request: FetchRequest, limits: Limits, progress: Progress) -> Fetched:
    """The working toolchain nearest to the wanted version, downloaded if need be."""
    if platform.machine() != "x86_64":
        cause = f"ROCm toolchains are published for x86-64, not {platform.machine()}."
        raise Failure(Finding(Code.FETCH_FAILED, cause, "Build on an x86-64 machine."))
    folder, wanted = cache_dir() / "toolchains", request.wanted
    with lock_file(folder / "fetch.lock", limits.timeout or 7200.0, "another fetch", progress):
        _discard_damaged(limits.probe)
        found = rocm.rank(rocm.find_all(request.site), wanted)
        present = next((each for each in found if not each.missing_parts), None)
        if present and present.rocm_versions.fits(wanted):
            return Fetched(present)
        work = FetchContext(folder / "kernelwright-downloads", limits, progress)
        search = _Search(progress)
        to_beat = present.rocm_versions.distance(wanted) if present else None
        groups = source_groups(wanted, request.mirrors, request.archs, work)
        # A later group has only distant versions, which are not worth a download if we have one.
        for sources in groups[:1] if present else groups:
            for source, candidate in _best_first(sources, wanted, search):
                if to_beat is not None and to_beat <= candidate.versions.distance(wanted):
                    break
                try:
                    toolchain = _install(folder, candidate, request.probe)
                except Failure as failure:
                    search.give_up(source, failure)
                    continue
                remove(work.folder)
                return Fetched(toolchain, True, search.source_errors)
        if present:
            return Fetched(present, False, search.source_errors)
        raise _not_available(wanted, search, found)


def _best_first(
    sources: Sources, wanted: Release, search: _Search
) -> Iterator[tuple[str, Candidate]]:
    """Each source's nearest candidate. An exact match is yielded before later sources are queried."""
    others = []
    for source, list_candidates in sources.items():
        search.progress(Update(doing=f"reading the index of {source}"))
        try:
            candidates = list_candidates()
        except Failure as failure:
            search.give_up(source, failure)
            continue
        search.available.update(candidate.versions.option for candidate in candidates)
        near = (candidate for candidate in candidates if candidate.versions.distance(wanted))
        best = min(near, key=lambda candidate: candidate.versions.distance(wanted), default=None)
        if best and best.versions.fits(wanted):
            yield source, best
        elif best:
            others.append((source, best))
    yield from sorted(others, key=lambda pair: pair[1].versions.distance(wanted))


def _not_available(wanted: Release, search: _Search, incomplete: Sequence[Toolchain]) -> Failure:
    failures = list(search.failures.values())
    if not failures:
        available = ", ".join(map(dotted, sorted(search.available))) or "none"
        cause = f"{named_version(wanted)} is not available. Available versions: {available}."
        return Failure(Finding(Code.FETCH_FAILED, cause, "Choose one of those with --rocm."))
    first = failures[0]
    cause = "\n".join([f"{named_version(wanted)} could not be fetched.", *search.source_errors])
    repairs = [each.missing_parts.fix for each in incomplete if each.missing_parts]
    finding = Finding(first.finding.code, cause, " ".join([first.finding.fix, *repairs]))
    return Failure(finding, status=first.status, log=first.log)


def _discard_damaged(limit: float) -> None:
    for toolchain in rocm.fetched():
        command = [toolchain.parts[0], "--version"]
        result = process.run(command, limit=limit)
        if toolchain.home and result.status == "fail":
            remove(toolchain.home / rocm.RECEIPT)


def _install(folder: Path, candidate: Candidate, probe: Callable[[Toolchain], None]) -> Toolchain:
    # The programs contain their own absolute paths, so the folder cannot be renamed when it is
    # complete. Instead the receipt is written last, and marks it as complete.
    home = folder / f"rocm-{dotted(candidate.versions.hip or candidate.versions.rocm)}"
    if found := rocm.fetched_at(home):
        return found
    _empty(home)
    try:
        receipt = {"schema": 1, "home": str(home), **candidate.install(home)}
        unpacked = rocm.rocm_at(home / receipt["root"], "a fetch")
        if unpacked is None or not unpacked.parts:
            cause = f"The download in {home} lacks HIP's headers or its clang."
            raise Failure(Finding(Code.FETCH_FAILED, cause, "Try another version with --rocm."))
        probe(unpacked)
    except Failure:
        # A broken toolchain takes gigabytes, and nothing will use it.
        remove(home)
        raise
    write_atomically(home / rocm.RECEIPT, json.dumps(receipt, indent=1))
    return rocm.fetched_at(home) or unpacked


def _empty(home: Path) -> None:
    """Make the folder, or clear what an interrupted fetch left there."""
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
