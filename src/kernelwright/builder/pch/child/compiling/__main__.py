"""Compiles one file, with a PCH if the builder has asked for one, and lists every header it read."""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from . import parallel, policy
from .chain import PchChain
from .commands import read_depfile, read_lines, run, value_of, write_depfile
from .embedding import tracked
from .passes import split
from .protocol import PchRequest, StepFiles
from .store import StoreEntry


class CompileResult(NamedTuple):
    code: int
    output: bytes
    inputs: list[str]
    pchs: tuple[StoreEntry, ...] = ()


def compile_plainly(argv: list[str], files: StepFiles) -> CompileResult:
    # clang's -MD covers the host pass only, but it prints the headers of every pass on request.
    printed = Path(value_of("-o", argv) + ".headers")
    printed.unlink(missing_ok=True)
    with files.timed("plain compile"):
        code, output = run(argv, {"CC_PRINT_HEADERS": "1", "CC_PRINT_HEADERS_FILE": str(printed)})
    names = [line.replace('\\"', '"').replace("\\\\", "\\") for line in read_lines(printed)]
    printed.unlink(missing_ok=True)
    return CompileResult(code, output, [*read_depfile(Path(value_of("-MF", argv))), *names])


def obtain_all(chains: list[PchChain], jobs: int) -> list[list[StoreEntry]]:
    """The PCHs of each pass. Those that no other compile is making come first, to share the work."""

    def unless_locked(chain: PchChain) -> list[StoreEntry] | None:
        try:
            return chain.obtain(wait=False)
        except BlockingIOError:
            # A plain compile ends before GCC's PCH would be ready.
            return None if chain.each.is_clang else []

    found = parallel.on_idle_cores([partial(unless_locked, chain) for chain in chains], jobs)
    return [
        chain.obtain(wait=True) if pchs is None else pchs
        for chain, pchs in zip(chains, found, strict=True)
    ]


def compile_with_pch(argv: list[str], files: StepFiles) -> CompileResult | None:
    """None if this file cannot use one."""
    request, passes = PchRequest.read(files.request), split(argv)
    chosen = obtain_all([PchChain(p, request, files) for p in passes if p.parses], request.jobs)
    if not chosen or not all(chosen):
        return None
    depfiles = [Path(f"{files.stem}.{number}.d") for number in range(len(chosen))]
    remaining = zip(([pch.folder for pch in pchs] for pchs in chosen), depfiles, strict=True)
    ready = [each.using(*next(remaining)) if each.parses else each for each in passes]
    code, printed = parallel.run_passes(ready, files, request.jobs)
    used = tuple(pch for pchs in chosen for pch in pchs)
    read = (name for depfile in depfiles for name in read_depfile(depfile))
    inputs = [name for pch in used for name in pch.inputs]
    inputs += (name for name in read if not name.startswith(request.store))
    return CompileResult(code, printed, inputs, used)


def compile_file(argv: list[str], files: StepFiles) -> CompileResult:
    with_pch = None
    # There may be no request. And the store may be full, read-only or emptied meanwhile.
    with suppress(OSError):
        with_pch = compile_with_pch(argv, files)
    if with_pch and with_pch.code == 0:
        return with_pch
    # Only a plain compile may fail a file, so the verdict and messages are the compiler's own.
    plain = compile_plainly(argv, files)
    if with_pch and plain.code == 0:
        if not files.failures.exists():
            # A PCH may be damaged, so have them made again, once.
            for pch in with_pch.pchs:
                pch.forget()
        policy.record_failures(files, 1)
    return plain


def main(argv: list[str]) -> int:
    if "-MF" not in argv or "-o" not in argv:
        os.execvp(argv[0], argv)
    output, depfile = value_of("-o", argv), Path(value_of("-MF", argv))
    result = compile_file(argv, StepFiles(output))
    # After a failure too: the builder looks there for headers that it should have translated.
    write_depfile(depfile, output, result.inputs)
    embeds = list(tracked(read_depfile(depfile), argv))
    # A launcher that comes after this program would give an object with the old data.
    build = json.loads(os.environ["_KERNELWRIGHT_STEP"])
    launcher = build["launcher"][1:]
    if embeds and launcher and argv[: len(launcher)] == launcher:
        return main(argv[len(launcher) :])
    if not all(embeds):
        write_depfile(depfile, output, [*result.inputs, build["unknown_inputs"]])
    sys.stderr.buffer.write(result.output)
    return result.code


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except OSError as error:
        sys.exit(f"error: {error}")
