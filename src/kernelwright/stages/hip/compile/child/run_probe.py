"""Calls the torch-free probe library, and checks its sums."""

from __future__ import annotations

import ctypes
import json
import sys

COUNT = 1000


def main() -> None:
    probe = ctypes.CDLL(json.loads(sys.argv[1]))
    probe.probe_add.restype = ctypes.c_char_p
    floats = ctypes.c_float * COUNT
    x, y, sums = floats(*range(COUNT)), floats(*range(1, 2 * COUNT, 2)), floats()
    if error := probe.probe_add(x, y, sums, COUNT):
        sys.exit(f"error: {error.decode()}")
    if list(sums) != [3 * i + 1 for i in range(COUNT)]:
        sys.exit("The kernel ran, but its sums are wrong.")
    if hasattr(probe, "probe_blaslt") and (status := probe.probe_blaslt()):
        sys.exit(f"hipblasLtCreate failed with status {status}.")


if __name__ == "__main__":
    main()
