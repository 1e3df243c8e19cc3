"""The calls of `native/checks/taint/trials.cpp`."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from . import run


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(run.SETTINGS["runtime"][0])
    library.emulator_begin_trial.restype = ctypes.c_void_p
    library.emulator_end_trial.restype = ctypes.c_uint64
    return library


def left_by(trial: Callable[[], object], arguments: Iterable[object]) -> int:
    """Run a trial, and count the unwritten bytes that the tensors among `arguments` then have.

    The bytes that were unwritten before it become so again. Otherwise what it wrote would stand in
    for what the next configuration fails to write.
    """
    addresses = list(_addresses(arguments))
    array = (ctypes.c_uint64 * len(addresses))(*addresses)
    saved = _library().emulator_begin_trial(array, ctypes.c_size_t(len(addresses)))
    try:
        trial()
    finally:
        count: int = _library().emulator_end_trial(ctypes.c_void_p(saved))
    return count


def _addresses(arguments: Iterable[Any]) -> Iterator[int]:
    for argument in arguments:
        if isinstance(argument, tuple):
            yield from _addresses(argument)
        elif hasattr(argument, "data_ptr"):
            yield argument.data_ptr()
        elif hasattr(argument, "block_shape"):
            # A tensor descriptor.
            yield argument.base.data_ptr()
