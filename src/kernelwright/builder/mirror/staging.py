"""Fills the mirror: scans the project, and for ROCm translates what must be translated."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from kernelwright.base.cache import read_record, write_record
from kernelwright.base.files import write_atomically
from kernelwright.base.stamps import digest, text_digest
from kernelwright.builder.hipify.rule import HipifyRule
from kernelwright.builder.hipify.translate import Translations
from kernelwright.builder.mirror import includes
from kernelwright.builder.mirror.includes import Scan
from kernelwright.builder.mirror.originals import Originals
from kernelwright.builder.mirror.tree import Contents, Copy, Mirror
from kernelwright.builder.options import BuildOptions
from kernelwright.builder.target import Target
from kernelwright.project.model import Extension

# A file in the build folder that differs in each build. It is listed as an input of an object whose
# real inputs are not all known, so that neither the ledger nor ccache takes that for up to date.
UNKNOWN_INPUTS = "unknown-inputs"


@dataclass(frozen=True)
class Staged:
    scan: Scan
    # Files that a compiler read though the scan had missed them. They are scanned from then on.
    learned: frozenset[str]
    # The files that are compiled under another name than their own.
    renamed: Mapping[Path, Path]
    # Folders in which the scan found nothing, though a compiler might.
    other_folders: Sequence[str]


def stage(
    extension: Extension,
    target: Target,
    mirror: Mirror,
    installations: Sequence[Path],
    options: BuildOptions,
    missed: Collection[str] = (),
) -> Staged:
    """Bring the mirror up to date. `missed` are files that a compiler has just been seen to need."""
    record = mirror.folder / "includes.json"
    before = read_record(record) or {"facts": {}, "learned": []}
    learned = sorted(filter(os.path.isfile, {*before["learned"], *missed}))
    found = includes.scan(
        extension, installations, also=learned, earlier=before["facts"], progress=options.progress
    )
    originals = found.originals
    copies = {
        file: Copy(facts.digest, partial(originals.text, file))
        for file, facts in originals.facts.items()
    }
    renamed: dict[Path, Path] = {}
    translations = None
    if target.backend.hipifies and extension.uses_torch and target.torch:
        texts = (originals.text, lambda file: originals.facts_of(file).digest)
        limit = options.limits.compile
        translations = Translations(mirror.folder, *texts, target.torch, limit, options.progress)
        if extension.hipify is None:
            copies = _all_translated(copies, translations)
        elif extension.hipify.is_made:
            sources = frozenset(source.path for source in extension.sources)
            rule = HipifyRule(extension.hipify, extension.root, sources)
            renamed = _add_torchs_translations(copies, rule, mirror, originals, translations)
    aliases = _plain_names(extension) if target.backend.needs_plain_names else {}
    links = {originals.place(alias): originals.place(path) for path, alias in aliases.items()}
    originals.folder("/", str(extension.root))
    linked = {*found.embedded, *map(originals.real, found.embedded), *(originals.listed or ())}
    contents = Contents(
        copies,
        {**originals.links, **links},
        folders=set(filter(None, originals.folders.values())),
        open_folders={found.root, *found.folders.values(), *map(os.path.dirname, linked)},
        is_listed=originals.is_listed,
    )
    other_folders = mirror.update(contents, options.progress)
    write_atomically(mirror.folder / UNKNOWN_INPUTS, os.urandom(8).hex())
    if translations:
        translations.drop_unused()
    if originals.has_new_facts or learned != before["learned"]:
        write_record(record, {"facts": originals.facts, "learned": learned})
    return Staged(found, frozenset(learned), renamed | aliases, other_folders)


def _all_translated(copies: Collection[str], translations: Translations) -> dict[str, Copy]:
    translations.prepare(copies)
    return {
        file: Copy(f"hip {translations.key(file)}", partial(translations.text, file))
        for file in copies
    }


def _add_torchs_translations(
    copies: dict[str, Copy],
    rule: HipifyRule,
    mirror: Mirror,
    originals: Originals,
    translations: Translations,
) -> dict[Path, Path]:
    """Add the files that torch's hipify would write. Return the new name of each original."""
    original = cache(lambda path: originals.text(originals.place(path)))
    translations.prepare(map(originals.place, rule.reached(original)))
    written = rule.apply(original, cache(lambda path: translations.text(originals.place(path))))
    for path, translated in written.items():
        # Messages and line tables then name the user's own file.
        name = re.sub(r'["\\]', r"\\\g<0>", mirror.name(path)).replace("\n", r"\n")
        text = f'#line 1 "{name}"\n{translated.text}'
        copies[originals.place(translated.path)] = Copy(text_digest(text), partial(str, text))
    return {path: translated.path for path, translated in written.items()}


def _plain_names(extension: Extension) -> dict[Path, Path]:
    """For device sources with odd names, a link beside each, so that its includes still work."""
    odd = (
        source.path
        for source in extension.sources
        if source.on_device and re.search(r"[^\w./+-]", extension.label(source.path))
    )
    return {path: path.with_name(f"source-{digest(path.name)}.cu") for path in odd}
