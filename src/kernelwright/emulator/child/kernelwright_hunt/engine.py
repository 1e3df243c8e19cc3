"""The calls of `native/hunt/answers.cpp`."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

# This package is imported through a link in the folder that emulator/run_folder.py makes.
SETTINGS = json.loads((Path(__file__).parents[2] / "torch.json").read_bytes())
NOW = 2**64 - 1


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(SETTINGS["runtime"][0])
    library.emulator_list_launches.restype = ctypes.c_char_p
    library.emulator_investigate.restype = ctypes.c_char_p
    return library


@cache
def device() -> ctypes.CDLL:
    """The library of torch's device. Only a process that has imported torch may ask for it."""
    library = ctypes.CDLL(SETTINGS["library"])
    library.emulated_device_is_followed.restype = ctypes.c_bool
    library.emulated_device_last_comparison.restype = ctypes.c_char_p
    return library


def begin_test() -> None:
    _library().emulator_begin_test()


def read(address: int, size: int) -> bytes:
    """Unseen by the checks, which would take it for the test's own access."""
    _library().emulator_stop_watching(ctypes.c_uint64(address))
    return ctypes.string_at(address, size)


def list_launches() -> dict[str, Any]:
    return _merged(_library().emulator_list_launches())


def investigate(elements: Sequence[tuple[int, int]], position: int = NOW) -> dict[str, Any]:
    """Each element is an address and a size. Fields are missing where the work was too long."""
    words = [word for element in elements for word in element]
    array = (ctypes.c_uint64 * len(words))(*words)
    count = ctypes.c_size_t(len(elements))
    return _merged(_library().emulator_investigate(array, count, ctypes.c_uint64(position)))


def _merged(answer: bytes) -> dict[str, Any]:
    # What follows the last newline was cut short.
    lines = answer.decode(errors="surrogateescape").split("\n")[:-1]
    return {name: value for line in lines for name, value in json.loads(line).items()}
