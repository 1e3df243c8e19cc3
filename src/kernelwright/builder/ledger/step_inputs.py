"""What a step depends on: before it runs, its command and the searched folders; after, its files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kernelwright.base.stamps import digest, text_digest
from kernelwright.base.text import file_name
from kernelwright.builder.commands import line_tables, link_flags, search_path
from kernelwright.builder.folders import FORMAT
from kernelwright.builder.ledger.entries import Ledger, LedgerEntry
from kernelwright.builder.plan import Plan, Step
from kernelwright.cpp.listings import headers_among, link_entry
from kernelwright.project.model import Source

_SCANNED = "src:scanned"


@dataclass(frozen=True)
class StepInputs:
    plan: Plan
    ledger: Ledger

    def key(self, step: Step) -> str:
        """A digest of all that affects the step's output, other than the content of files."""
        if step.source is None:
            libraries = self._built_in["libraries"]
            return digest(
                step.argv, link_flags.library_candidates(step.argv, self.plan.folder, libraries)
            )
        return digest(step.argv, self.variables(step), self.plan.options.pch, self._embedded(step))

    def variables(self, step: Step) -> dict[str, str]:
        is_device = step.source and step.source.on_device
        plan = self.plan
        return line_tables.variables(plan.target, step.argv, plan.links) if is_device else {}

    def entry(self, step: Step) -> LedgerEntry:
        """The step's entry in the ledger, still without its files."""
        scan, has_computed_include, namespace = self.plan.scan, False, ""
        if source := step.source:
            has_computed_include = not scan.with_computed_includes.isdisjoint(
                scan.reach(source.path)
            )
            named = [self.ledger.content(name) for name in _named_files(step)]
            embedded = {name: self.ledger.content(name) for name in self._embedded(step)}
            # ccache sees neither new headers, nor what a named file holds, nor the line tables.
            listed = self._listing_digests[has_computed_include]
            namespace = digest(
                FORMAT, self._reached(source), listed, named, embedded, *self.variables(step)
            )
        return LedgerEntry(
            self.key(step), frozenset(), frozenset(), has_computed_include, namespace
        )

    def files_read(self, step: Step, *, with_scan: bool = False) -> list[str] | None:
        """The files that the step's last run read. None if it left no dependency file."""
        try:
            text = os.fsdecode((self.plan.folder / step.depfile).read_bytes())
        except FileNotFoundError:
            return None
        scan, folder = self.plan.scan, self.plan.folder
        reported = list((_compiled if step.source else _linked)(text, folder))
        # Some flags make a compiler write another kind of file there.
        if step.source and not reported:
            return None
        if not step.source:
            reported += link_flags.thin_members(reported, folder, self.plan.options.limits.probe)
        reached = scan.reach(step.source.path) if with_scan and step.source else ()
        scanned = (f"src/{scan.label(file)}" for file in reached)
        return [*step.inputs, *reported, *_named_files(step), *self._embedded(step), *scanned]

    @cached_property
    def listings(self) -> dict[str, list[str]]:
        """The entries of every searched folder, by a name that holds in any clone."""
        plan, listings = self.plan, self.plan.listings
        scan, originals = plan.scan, plan.scan.originals
        commands = {step.argv[: step.argv.index("-MD")] for step in self._one_of_each_kind}
        named = {name for argv in commands for name in search_path.paths_in(argv)[0]}
        outside = (name for name in named if not name.startswith("src"))
        found = {
            name: listings.under(str(plan.folder / name))
            for name in sorted({*outside, *search_path.from_variables()})
        }
        found |= {f"sys:{top}": listings.under(top) for top in self._built_in["headers"]}
        # Any name may be looked for beside a file that includes by macro, or that the scan missed.
        beside = map(os.path.dirname, (*scan.with_computed_includes, *plan.staged.learned))
        for folder in sorted({*scan.folders.values(), *beside}):
            found[f"src/{scan.label(folder)}"] = listings.under(folder)
        for parent in sorted({str(Path(file_name(n)).parent) for n in scan.headers if n[0] == "/"}):
            found.setdefault(parent, listings.under(parent, deep=False))
        # An include may also name a file that none of those hold, such as "../table.json".
        links = (link_entry(scan.label(a), scan.label(b)) for a, b in originals.links.items())
        found[_SCANNED] = sorted([*map(scan.label, (*scan.includes, *scan.embedded)), *links])
        if originals.listed is not None:
            found["src:listed"] = sorted(map(scan.label, originals.listed))
        return found

    @cached_property
    def _listing_digests(self) -> dict[bool, str]:
        """For ccache. A remote cache serves machines whose installed folders differ."""
        is_shared = self.plan.options.cache.remote or os.environ.get("CCACHE_REMOTE_STORAGE")
        listings = self.listings.items()
        chosen = {top: names for top, names in listings if not (is_shared and top[:3] == "sys")}
        # Each step's own part of the scan is in its namespace already.
        del chosen[_SCANNED]
        # The scan has not read the headers outside the project, which may ask for any name there.
        own = (top for top in chosen if top.startswith("src"))
        headers = chosen | {top: list(headers_among(chosen[top])) for top in own}
        return {True: digest(chosen), False: digest(headers)}

    def _embedded(self, step: Step) -> list[str]:
        """The files that `#embed` and `.incbin` may read. No compiler lists them all."""
        scan = self.plan.scan
        if step.source is None:
            return []
        # Which sources reach a file that the scan missed is not known.
        reached = scan.includes if self.plan.staged.learned else scan.reach(step.source.path)
        files = (each for file, data in scan.embeds.items() if file in reached for each in data)
        return sorted({f"src/{scan.label(file)}" for file in files})

    @cached_property
    def _one_of_each_kind(self) -> list[Step]:
        sourced = ((step.source, step) for step in self.plan.compiles if step.source)
        return list({(s.on_device, s.flags, s.supplied): step for s, step in sourced}.values())

    @cached_property
    def _built_in(self) -> dict[str, list[str]]:
        return search_path.built_in(self.plan.target.host, self.plan.options.limits.probe)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        scan = self.plan.scan
        return {file: int(text_digest(scan.label(file))[:12], 16) for file in scan.includes}

    def _reached(self, source: Source) -> int:
        """Changes when one of the project's own includes comes to mean another file."""
        # A sum of digests needs no sorting.
        return sum(map(self._numbers.__getitem__, self.plan.scan.reach(source.path)))


def _named_files(step: Step) -> list[str]:
    """Files that an option names, such as a plugin or a profile. No dependency file lists those."""
    words = (re.sub(r"^-[\w-]+=|^@", "", word) for word in step.argv[1:] if "/" in word)
    return [word for word in words if word[:1] == "/" and os.path.isfile(word)]  # noqa: PTH113


def _compiled(text: str, folder: Path) -> Iterator[str]:
    """Our compiler wrapper writes only plain names, and links in `aliases/` for the others."""
    for name in text.partition(":")[2].split():
        if name.startswith("aliases/") and (folder / name).is_symlink():
            yield str((folder / name).readlink()).removeprefix("../")
        elif name != "\\":
            yield name


def _linked(text: str, folder: Path) -> Iterator[str]:
    """After its list a linker names each input again, alone on a line. GNU ld escapes nothing."""
    for name in dict.fromkeys(re.findall(r"^(.+):$", text, re.MULTILINE)):
        unescaped = re.sub(r"\\([ #])", r"\1", name).replace("$$", "$")
        # Link-time optimisation also reads temporary files, which are gone by now.
        yield from (n for n in {name, unescaped} if os.path.exists(folder / n))  # noqa: PTH110
