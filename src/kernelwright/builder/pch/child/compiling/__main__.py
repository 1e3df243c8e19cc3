"""Compiles one file, with precompiled headers if they save time, and lists every header it read."""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from . import overlap
from .commands import Timings, read_depfile, read_lines, run, value_of, write_depfile
from .embedding import tracked
from .layers import Request, layers_for
from .passes import Pass, split
from .store import Entry

# After this many failures that a plain compile did not have, a file gets no precompiled headers.
MOST_STRIKES = 2


@dataclass(frozen=True)
class Attempt:
    code: int
    output: bytes
    inputs: list[str]
    precompiled: tuple[Entry, ...] = ()


def compile_plainly(argv: list[str], timings: Timings) -> Attempt:
    # clang's -MD covers the host pass only, but it prints the headers of every pass on request.
    printed = Path(value_of("-o", argv) + ".headers")
    printed.unlink(missing_ok=True)
    with timings.measure("plain compile"):
        code, output = run(argv, {"CC_PRINT_HEADERS": "1", "CC_PRINT_HEADERS_FILE": str(printed)})
    names = [line.replace('\\"', '"').replace("\\\\", "\\") for line in read_lines(printed)]
    printed.unlink(missing_ok=True)
    return Attempt(code, output, [*read_depfile(Path(value_of("-MF", argv))), *names])


def choose_layers(parsing: list[Pass], request: Request) -> list[list[Entry]]:
    """The layers of each pass. Those that no other compile is making come first, to share the work."""

    def unless_taken(each: Pass) -> list[Entry] | None:
        try:
            return layers_for(each, request, wait=False)
        except BlockingIOError:
            # A plain compile ends before GCC's header would be ready.
            return None if each.is_clang else []

    tasks = [partial(unless_taken, each) for each in parsing]
    found = overlap.share_out(tasks, request.build["jobs"])
    return [
        layers_for(each, request, wait=True) if layers is None else layers
        for each, layers in zip(parsing, found, strict=True)
    ]


def compile_with_headers(
    argv: list[str], preamble: dict[str, Any], build: dict[str, Any], timings: Timings
) -> Attempt | None:
    """Compile with precompiled headers. None if this file cannot use any."""
    passes, stem = split(argv), f"tmp/{Path(value_of('-o', argv)).name}"
    parsing = [each for each in passes if each.parses]
    chosen = choose_layers(parsing, Request(preamble, build, Path(f"{stem}.precompiling"), timings))
    if not chosen or not all(chosen):
        return None
    depfiles = [Path(f"{stem}.{number}.d") for number in range(len(chosen))]
    folders = ([layer.folder for layer in layers] for layers in chosen)
    remaining = zip(folders, depfiles, strict=True)
    ready = [each.using(*next(remaining)) if each.parses else each for each in passes]
    code, printed = overlap.run_passes(ready, Path(f"{stem}.pipe"), build["jobs"], timings)
    used = tuple(layer for layers in chosen for layer in layers)
    read = (name for depfile in depfiles for name in read_depfile(depfile))
    inputs = [name for layer in used for name in layer.inputs]
    inputs += (name for name in read if not name.startswith(build["headers"]))
    return Attempt(code, printed, inputs, used)


def compile_file(argv: list[str], timings: Timings) -> Attempt:
    build = json.loads(os.environ["_KERNELWRIGHT_STEP"])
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
            for layer in attempt.precompiled:
                layer.forget()
        strikes.write_text("strike\n" * (len(read_lines(strikes)) + 1))
    return plain


def main(argv: list[str]) -> int:
    if "-MF" not in argv or "-o" not in argv:
        os.execvp(argv[0], argv)
    output, depfile, timings = value_of("-o", argv), Path(value_of("-MF", argv)), Timings()
    attempt = compile_file(argv, timings)
    # After a failure too: the builder looks there for headers that it should have translated.
    write_depfile(depfile, output, attempt.inputs)
    embeds = list(tracked(read_depfile(depfile), argv))
    # A launcher that comes after this program would give an object with the old data.
    build = json.loads(os.environ["_KERNELWRIGHT_STEP"])
    launcher = build["launcher"][1:]
    if embeds and launcher and argv[: len(launcher)] == launcher:
        return main(argv[len(launcher) :])
    if not all(embeds):
        write_depfile(depfile, output, [*attempt.inputs, build["unknown_inputs"]])
    sys.stderr.buffer.write(attempt.output)
    if attempt.code == 0:
        Path("tmp", f"{Path(output).name}.spent").write_text(json.dumps(timings.seconds))
    return attempt.code


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except OSError as error:
        sys.exit(f"error: {error}")
