"""A compile as its separate passes, each of which can take a PCH of its own."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .commands import run, value_of

HEADER = "preamble.h"
NAME_MACRO = "TORCH_EXTENSION_NAME"
# Options that differ between files or projects, and do not affect how torch's headers compile.
_OWN_WITH_VALUE = (
    "-o",
    "-x",
    "-MF",
    "-MT",
    "-main-file-name",
    "-dependency-file",
    "-fcuda-include-gpubinary",
)
_OWN = re.compile(
    r"-c|-MD|-emit-(obj|llvm-bc|llvm-uselists)|-cuid=.*|-f(debug|coverage)-compilation-dir=.*"
    # ccache asks for colours, and a compile without it does not.
    r"|-f(no-)?(diagnostics-color(=.*)?|color-diagnostics)"
)
_PREPROCESSING = ("-D", "-U", "-I")


@dataclass(frozen=True)
class Pass:
    argv: list[str]
    source: str

    @property
    def is_clang(self) -> bool:
        return self.argv[1] == "-cc1"

    @property
    def parses(self) -> bool:
        return self.source in self.argv

    @property
    def name(self) -> str:
        if "-fcuda-is-device" in self.argv:
            return f"device pass for {value_of('-target-cpu', self.argv)}"
        return "host pass" if self.parses else "device link"

    @cached_property
    def options(self) -> list[str]:
        """The command without its input, outputs, macros and `-I`, and with the `-O` that counts."""
        kept = [word for word in self._words if not word.startswith(_PREPROCESSING)]
        levels = [word for word in kept if word.startswith("-O")]
        # A word with a NUL is an option and the word that it passes on.
        rest = (part for word in kept if word not in levels for part in word.split("\0"))
        return [*rest, *levels[-1:]]

    @cached_property
    def macros(self) -> dict[str, str]:
        """The last `-D` or `-U` of each name, other than the extension's own."""
        settings = (word for word in self._words if word.startswith(("-D", "-U")))
        found = {re.split(r"[=(]", word[2:])[0]: word for word in settings}
        # No value means 1.
        spelled = {n: f"{w}=1" if w == f"-D{n}" else w for n, w in sorted(found.items())}
        return {name: word for name, word in spelled.items() if name != NAME_MACRO}

    @property
    def own_folders(self) -> list[str]:
        return [word[2:] for word in self._words if word.startswith("-Isrc")]

    @property
    def outside_folders(self) -> list[str]:
        return [w[2:] for w in self._words if w.startswith("-I") and not w.startswith("-Isrc")]

    def shared_flags(
        self, macros: Iterable[str] | None = None, folders: Iterable[str] | None = None
    ) -> list[str]:
        """The options with these macros and include folders. By default, all but the project's own."""
        settings = (self.macros[name] for name in (self.macros if macros is None else macros))
        searched = self.outside_folders if folders is None else folders
        return [*self.options, *settings, *(f"-I{folder}" for folder in searched)]

    def listing_includes(self, header: str, depfile: str) -> list[str]:
        """The command that only lists what a header includes, and the folders that it searches."""
        listing = ["-Eonly", "-dependency-file"] if self.is_clang else ["-M", "-MF"]
        return [*self.shared_flags(), "-v", *listing, depfile, *self._reading(header)]

    def precompiling(
        self, flags: list[str], below: Sequence[Path], output: str, depfile: str
    ) -> list[str]:
        """The command that precompiles HEADER, on top of the PCHs in the folders `below`."""
        if not self.is_clang:
            return [*flags, "-MD", "-MF", depfile, "-o", output, *self._reading(HEADER)]
        # Instantiating templates once, here, saves each file most of its compile time.
        added = ["-emit-pch", "-fpch-instantiate-templates", "-dependency-file", depfile]
        return [*flags, *added, *_loading(below), "-o", output, *self._reading(HEADER)]

    def using(self, chain: Sequence[Path], depfile: Path) -> Pass:
        """The pass, with the chain of PCHs in these folders."""
        if self.is_clang:
            argv = [*self.argv, *_loading(chain), "-dependency-file", str(depfile)]
        else:
            argv = [*self.argv, "-include", str(chain[-1] / HEADER), "-Werror=invalid-pch"]
            argv[argv.index("-MF") + 1] = str(depfile)
        return Pass(argv, self.source)

    def _reading(self, header: str) -> list[str]:
        language = value_of("-x", self.argv) if self.is_clang else "c++"
        return ["-MT", "header", "-x", "hip" if language == "hip" else f"{language}-header", header]

    @cached_property
    def _words(self) -> list[str]:
        """The command without its input and outputs, and with `-D`, `-U` and `-I` as one word each."""
        kept, words = [], iter(self.argv)
        for word in words:
            if word in _OWN_WITH_VALUE:
                next(words)
            elif word in _PREPROCESSING:
                kept.append(word + next(words))
            elif word.startswith("-X") or word == "-mllvm":
                kept.append(f"{word}\0{next(words, '')}")
            elif not _OWN.fullmatch(word) and word != self.source:
                kept.append(word)
        return kept


def _loading(chain: Sequence[Path]) -> list[str]:
    """clang's options for a chain of PCHs. The top one names those below it."""
    # The maps keep the cache's path out of the object, as in a plain build.
    maps = [f"-f{kind}-prefix-map={folder}/=" for folder in chain for kind in ("macro", "debug")]
    return ["-include-pch", f"{chain[-1] / HEADER}.gch", *maps] if chain else []


def split(argv: list[str]) -> list[Pass]:
    """The passes that clang's driver would run, or GCC's one command. Empty if unknown."""
    source = value_of("-c", argv)
    code, listing = run([*argv, "-###"])
    if code:
        return []
    if b'"-cc1"' not in listing:
        return [Pass(argv, source)] if b"cc1plus" in listing else []
    commands = (line for line in os.fsdecode(listing).splitlines() if line.startswith(' "'))
    quoted = (re.findall(r'"((?:\\.|[^"\\])*)"', command) for command in commands)
    return [Pass([re.sub(r"\\(.)", r"\1", word) for word in words], source) for words in quoted]
