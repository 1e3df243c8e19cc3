"""Compiles one file, and lists every header that any of its passes read."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from .commands import read_depfile, read_lines, run, value_of, write_depfile


def compile_plainly(argv: list[str]) -> tuple[int, bytes, list[str]]:
    """Exit status, output, and the headers that the dependency file would miss."""
    # clang's -MD covers the host pass only, but it prints the headers of every pass on request.
    headers = Path(value_of("-o", argv) + ".headers")
    headers.unlink(missing_ok=True)
    code, output = run(argv, {"CC_PRINT_HEADERS": "1", "CC_PRINT_HEADERS_FILE": str(headers)})
    names = [line.replace('\\"', '"').replace("\\\\", "\\") for line in read_lines(headers)]
    headers.unlink(missing_ok=True)
    return code, output, names


def main(argv: list[str]) -> int:
    if "-MF" not in argv or "-o" not in argv:
        os.execvp(argv[0], argv)
    code, output, headers = compile_plainly(argv)
    sys.stderr.buffer.write(output)
    if code == 0:
        depfile = Path(value_of("-MF", argv))
        write_depfile(depfile, value_of("-o", argv), [*read_depfile(depfile), *headers])
    return code


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except OSError as error:
        sys.exit(f"error: {error}")
