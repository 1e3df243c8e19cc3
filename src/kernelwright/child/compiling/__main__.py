"""Compiles one file, with precompiled headers where they pay, and lists every header it read."""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import headers, overlap
from .commands import read_depfile, read_lines, run, spent, timed, value_of, write_depfile
from .passes import Pass, split


@dataclass(frozen=True)
class Attempt:
    code: int
    output: bytes
    inputs: list[str]


def compile_plainly(argv: list[str]) -> Attempt:
    # clang's -MD covers the host pass only, but it prints the headers of every pass on request.
    printed = Path(value_of("-o", argv) + ".headers")
    printed.unlink(missing_ok=True)
    with timed("plain compile"):
        code, output = run(argv, {"CC_PRINT_HEADERS": "1", "CC_PRINT_HEADERS_FILE": str(printed)})
    names = [line.replace('\\"', '"').replace("\\\\", "\\") for line in read_lines(printed)]
    printed.unlink(missing_ok=True)
    return Attempt(code, output, [*read_depfile(Path(value_of("-MF", argv))), *names])


def choose_headers(
    output: str, passes: list[Pass], preamble: dict[str, Any], build: dict[str, Any]
) -> list[headers.Header]:
    """The longest start of the preamble that is precompiled, or else is now worth precompiling."""
    parsing = [each for each in passes if each.parses]

    def for_first(count: int) -> list[headers.Header]:
        lines = preamble["lines"][:count]
        return [
            headers.header_for(Path(build["headers"]), build["compiler"], each, lines)
            for each in parsing
        ]

    for count in range(len(preamble["lines"]), preamble["least"] - 1, -1):
        if all(found and found.usable for found in map(headers.contents, for_first(count))):
            return for_first(count)
    shared = for_first(preamble["shared"])
    # clang's passes are precompiled side by side, and quickly. GCC's one takes longer than a
    # compile, which only pays where files would otherwise wait for a core.
    enough = 2 if parsing[0].is_clang else build["jobs"] + 1
    if not headers.was_wanted_before(shared[0], build["id"]) and preamble["peers"] < enough:
        return []
    # Should time run out, the builder then knows to try the file again without.
    Path("tmp", f"{Path(output).name}.precompiling").touch()
    with timed("precompiling headers"):
        headers.make_all(shared)
    return shared


def compile_with(
    argv: list[str], passes: list[Pass], chosen: list[headers.Header], guards: list[str], jobs: int
) -> Attempt | None:
    """None if these headers cannot serve this file."""
    found = [each for each in map(headers.contents, chosen) if each and each.usable]
    if not chosen or len(found) < len(chosen) or any(headers.is_shadowed(f, argv) for f in found):
        return None
    if any(headers.mentions(*pair, guards) for pair in zip(chosen, found, strict=True)):
        return None
    stem = f"tmp/{Path(value_of('-o', argv)).name}"
    depfiles = [Path(f"{stem}.{number}.d") for number in range(len(chosen))]
    remaining = zip((header.path for header in chosen), depfiles, strict=True)
    ready = [each.using(*next(remaining)) if each.parses else each for each in passes]
    code, said = overlap.run_passes(ready, Path(f"{stem}.pipe"), jobs)
    store = str(chosen[0].folder.parent)
    read = [
        name for depfile in depfiles for name in read_depfile(depfile) if not name.startswith(store)
    ]
    return Attempt(code, said, [*(name for each in found for name in each.inputs), *read])


def compile_file(argv: list[str]) -> Attempt:
    build = json.loads(os.environ["KERNELWRIGHT_STEP"])
    output = value_of("-o", argv)
    strikes = Path(f"{output}.strikes")
    chosen: list[headers.Header] = []
    attempt = None
    # Whatever goes wrong with the store, the plain compile below is still to be had.
    with suppress(OSError, ValueError, LookupError, TypeError):
        if build["headers"] and len(read_lines(strikes)) < 2:
            preamble = json.loads(Path(f"{output}.preamble").read_bytes())
            passes = split(argv)
            chosen = choose_headers(output, passes, preamble, build)
            attempt = compile_with(argv, passes, chosen, preamble["guards"], build["jobs"])
    if attempt and attempt.code == 0:
        return attempt
    # Only the plain compiler may fail a file, so that the verdict and its words are always its own.
    plain = compile_plainly(argv)
    if attempt and plain.code == 0:
        # They may be damaged, so they are made anew; if that does not help, the file does without.
        for header in chosen if not strikes.exists() else ():
            header.record.unlink(missing_ok=True)
        strikes.write_text("strike\n" * (len(read_lines(strikes)) + 1))
    return plain


def main(argv: list[str]) -> int:
    if "-MF" not in argv or "-o" not in argv:
        os.execvp(argv[0], argv)
    attempt, output = compile_file(argv), value_of("-o", argv)
    sys.stderr.buffer.write(attempt.output)
    if attempt.code == 0:
        write_depfile(Path(value_of("-MF", argv)), output, attempt.inputs)
        Path("tmp", f"{Path(output).name}.spent").write_text(json.dumps(spent))
    return attempt.code


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except OSError as error:
        sys.exit(f"error: {error}")
