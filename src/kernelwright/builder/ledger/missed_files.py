"""Finds the project's files that a compiler needed, though the include scan had missed them.

The compiler read them through a link, so they were neither translated nor converted from UTF-16.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from kernelwright.base.text import file_name
from kernelwright.builder.plan import Plan
from kernelwright.cpp.listings import HEADER_SUFFIXES
from kernelwright.project.model import SOURCE_SUFFIXES


def missed_files(plan: Plan, read: Iterable[str], failures: Iterable[str]) -> set[str]:
    """`read` are names from dependency files, and `failures` what failed compiles printed."""
    scan = plan.scan
    known = {f"src/{scan.label(file)}" for file in scan.includes}
    names = {*read, *(name for output in failures for name in _named_in(plan, output))} - known
    linked = (n for n in names if n.startswith("src/") and not plan.mirror.is_copied(n))
    originals = {f"{scan.root}/{name.removeprefix('src/')}" for name in linked}
    missed = set(filter(os.path.isfile, originals)) - plan.staged.learned
    if scan.embeds_by_macro:
        # Any other file may be data, which must not be translated.
        missed = {path for path in missed if path.endswith((*HEADER_SUFFIXES, *SOURCE_SUFFIXES))}
    places = {path: scan.originals.file("/", path) for path in missed}
    return {path for path, file in places.items() if file and file not in scan.embedded}


def _named_in(plan: Plan, output: str) -> Iterator[str]:
    """The files that errors lie in, and those that a header that was not found could be."""
    # Imported on failure only: compiling their patterns would slow every build that has no work.
    from kernelwright.diagnose.logs.lines import clean_lines
    from kernelwright.diagnose.logs.messages import Error, read_messages
    from kernelwright.diagnose.logs.missing_headers import missing_header_in

    folders = [plan.mirror.name(folder) for folder in plan.scan.folders]
    for error in read_messages(clean_lines(output.splitlines())):
        if isinstance(error, Error):
            places = (error.location, *error.includers, *error.callers)
            yield from (file_name(place.file) for place in places)
            if header := missing_header_in(error.text):
                beside = error.location.file.rpartition("/")[0]
                tried = (file_name(f"{folder}/{header}") for folder in (beside, *folders))
                yield from (name for name in tried if name.startswith("src/"))
