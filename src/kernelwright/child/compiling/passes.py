"""A compile as its separate passes, each of which can take a precompiled header of its own."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from .commands import run, value_of

# Options that differ between files or projects, and do not affect how torch's headers compile.
_OWN_WITH_VALUE = (
    "-o",
    "-MF",
    "-MT",
    "-main-file-name",
    "-dependency-file",
    "-fcuda-include-gpubinary",
)
_OWN = re.compile(
    r"-c|-MD|-cuid=.*|-f(debug|coverage)-compilation-dir=.*|-DTORCH_EXTENSION_NAME=.*|-Isrc(/.*)?"
)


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

    @property
    def shared_flags(self) -> list[str]:
        """The command without its input, its outputs, or options that are specific to the project."""
        kept, words = [], iter(self.argv)
        for word in words:
            word += next(words) if word in ("-D", "-I") else ""
            if word in (*_OWN_WITH_VALUE, "-x"):
                next(words)
            elif not _OWN.fullmatch(word) and word != self.source:
                kept.append(word)
        return kept

    def precompiling(self, header: str, output: str, depfile: str) -> list[str]:
        flags = [*self.shared_flags, "-v", "-o", output, "-MT", "header"]
        if not self.is_clang:
            return [*flags, "-MD", "-MF", depfile, "-x", "c++-header", header]
        flags = [
            word
            for word in flags
            if word not in ("-emit-obj", "-emit-llvm-bc", "-emit-llvm-uselists")
        ]
        # Instantiating templates once, here, saves each file most of its compile time.
        flags += ["-emit-pch", "-fpch-instantiate-templates", "-dependency-file", depfile]
        return [
            *flags,
            "-x",
            f"{value_of('-x', self.argv)}-header".replace("hip-header", "hip"),
            header,
        ]

    def using(self, header: Path, depfile: Path) -> Pass:
        """The pass, with the header that was precompiled beside `header`."""
        if not self.is_clang:
            argv = [*self.argv, "-include", str(header), "-Werror=invalid-pch"]
            argv[argv.index("-MF") + 1] = str(depfile)
            return Pass(argv, self.source)
        # The maps keep the cache's path out of the object, as in a plain build.
        maps = (f"-f{kind}-prefix-map={header.parent}/=" for kind in ("macro", "debug"))
        added = ["-include-pch", f"{header}.gch", *maps]
        return Pass([*self.argv, *added, "-dependency-file", str(depfile)], self.source)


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
