"""Has the code of a copied package name the project's own files.

Triton takes a kernel's line table from there, so findings would otherwise point into the copy.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from importlib import machinery
from pathlib import Path
from typing import Any


def name_originals(originals: Mapping[str, str]) -> None:
    """`originals` has, for each copied folder, the one that it was copied from."""

    def original_of(name: str) -> Path | None:
        copies = filter(Path(name).is_relative_to, originals)
        return next((Path(originals[copy], Path(name).relative_to(copy)) for copy in copies), None)

    class Loader(machinery.SourceFileLoader):
        def get_code(self, fullname: str) -> Any:
            original, text = original_of(self.path), self.get_data(self.path)
            # Some files are only in the copy, and the tests may have changed others.
            if original and original.is_file() and original.read_bytes() == text:
                return self.source_to_code(text, str(original))
            return super().get_code(fullname)

    def finder_for(folder: str) -> machinery.FileFinder:
        if not any(Path(folder) == Path(copy).parent for copy in originals) and not original_of(
            folder
        ):
            raise ImportError(f"{folder} holds no copy")
        return machinery.FileFinder(
            folder,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (Loader, machinery.SOURCE_SUFFIXES),
            (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
        )

    sys.path_hooks.insert(0, finder_for)
    # Python has searched its path already, and keeps the finder that it made for each folder.
    for copy in originals:
        sys.path_importer_cache.pop(str(Path(copy).parent), None)
