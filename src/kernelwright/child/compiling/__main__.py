"""Compiles one file, with precompiled headers if they save time, and lists every header it read."""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import headers, overlap
from .commands import Timings, read_depfile, read_lines, run, value_of, write_depfile
from .passes import Pass, split

# After this many failures that a plain compile did not have, a file gets no precompiled headers.
MOST_STRIKES = 2


@dataclass(frozen=True)
class Attempt:
    code: int
    output: bytes
    inputs: list[str]
    precompiled: tuple[headers.Header, ...] = ()


def compile_plainly(argv: list[str], timings: Timings) -> Attempt:
    # clang's -MD covers the host pass only, but it prints the headers of every pass on request.
    printed = Path(value_of("-o", argv) + ".headers")
    printed.unlink(missing_ok=True)
    with timings.measure("plain compile"):
        code, output = run(argv, {"CC_PRINT_HEADERS": "1", "CC_PRINT_HEADERS_FILE": str(printed)})
    names = [line.replace('\\"', '"').replace("\\\\", "\\") for line in read_lines(printed)]
    printed.unlink(missing_ok=True)
    return Attempt(code, output, [*read_depfile(Path(value_of("-MF", argv))), *names])


def choose_headers(
    output: str,
    parsing: list[Pass],
    preamble: dict[str, Any],
    build: dict[str, Any],
    timings: Timings,
) -> list[headers.Header]:
    """One header per pass: the longest that is precompiled, or a new one if that saves time."""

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
    # clang precompiles its passes quickly and in parallel. GCC takes longer to precompile than to
    # compile, so it saves time only when there are more files than cores.
    enough = 2 if parsing[0].is_clang else build["jobs"] + 1
    if not headers.was_wanted_before(shared[0], build["id"]) and preamble["peers"] < enough:
        return []
    # If the time limit ends this step, the builder sees this file and retries with a plain compile.
    Path("tmp", f"{Path(output).name}.precompiling").touch()
    with timings.measure("precompiling headers"):
        headers.make_all(shared)
    return shared


def compile_with_headers(
    argv: list[str], preamble: dict[str, Any], build: dict[str, Any], timings: Timings
) -> Attempt | None:
    """Compile with precompiled headers. None if this file cannot use any."""
    output, passes = value_of("-o", argv), split(argv)
    parsing = [each for each in passes if each.parses]
    if not parsing:
        return None
    chosen = choose_headers(output, parsing, preamble, build, timings)
    found = [each for each in map(headers.contents, chosen) if each and each.usable]
    if not chosen or len(found) < len(chosen) or any(headers.is_shadowed(f, argv) for f in found):
        return None
    pairs = zip(chosen, found, strict=True)
    if any(headers.mentions(*pair, preamble["include_guards"]) for pair in pairs):
        return None
    stem = f"tmp/{Path(output).name}"
    depfiles = [Path(f"{stem}.{number}.d") for number in range(len(chosen))]
    remaining = zip((header.path for header in chosen), depfiles, strict=True)
    ready = [each.using(*next(remaining)) if each.parses else each for each in passes]
    code, printed = overlap.run_passes(ready, Path(f"{stem}.pipe"), build["jobs"], timings)
    store = str(chosen[0].folder.parent)
    read = [
        name for depfile in depfiles for name in read_depfile(depfile) if not name.startswith(store)
    ]
    inputs = [*(name for each in found for name in each.inputs), *read]
    return Attempt(code, printed, inputs, tuple(chosen))


def compile_file(argv: list[str], timings: Timings) -> Attempt:
    build = json.loads(os.environ["KERNELWRIGHT_STEP"])
    output = value_of("-o", argv)
    preamble, strikes = Path(f"{output}.preamble"), Path(f"{output}.strikes")
    attempt = None
    if build["headers"] and preamble.exists() and len(read_lines(strikes)) < MOST_STRIKES:
        # The shared store may be full, read-only or emptied meanwhile. A plain compile needs none.
        with suppress(OSError):
            attempt = compile_with_headers(argv, json.loads(preamble.read_bytes()), build, timings)
    if attempt and attempt.code == 0:
        return attempt
    # Only a plain compile may fail a file, so the verdict and messages are the compiler's own.
    plain = compile_plainly(argv, timings)
    if attempt and plain.code == 0:
        if not strikes.exists():
            # The precompiled headers may be damaged, so have them made again, once.
            for header in attempt.precompiled:
                header.record.unlink(missing_ok=True)
        strikes.write_text("strike\n" * (len(read_lines(strikes)) + 1))
    return plain


def main(argv: list[str]) -> int:
    if "-MF" not in argv or "-o" not in argv:
        os.execvp(argv[0], argv)
    output, timings = value_of("-o", argv), Timings()
    attempt = compile_file(argv, timings)
    sys.stderr.buffer.write(attempt.output)
    # After a failure too: the builder looks there for headers that it should have translated.
    write_depfile(Path(value_of("-MF", argv)), output, attempt.inputs)
    if attempt.code == 0:
        Path("tmp", f"{Path(output).name}.spent").write_text(json.dumps(timings.seconds))
    return attempt.code


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except OSError as error:
        sys.exit(f"error: {error}")
