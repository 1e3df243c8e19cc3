"""Quicker ways into the library than the dispatcher. See binding/shortcuts.h."""

import ctypes
from collections.abc import Callable
from pathlib import Path

import torch

from . import _ops


def _decline(*arguments: object) -> bool:
    return False


def _tensor_slot() -> int:
    """Which word of a tensor object points to its C++ side. That varies with torch and Python."""
    probe = torch.empty(0, device="meta")
    count = torch.Tensor.__basicsize__ // ctypes.sizeof(ctypes.c_void_p)
    return list((ctypes.c_void_p * count).from_address(id(probe))).index(probe._cdata)


def shortcut(name: str) -> Callable[..., bool]:
    """Return a function that runs an op if it can, and says whether it did."""
    # A packaged `_ops` does not name its library, which lies beside it.
    path = getattr(_ops, "library", Path(__file__).with_name(f"{_ops.ops.name}.so"))
    try:
        find = ctypes.PyDLL(str(path.resolve())).megablocks_shortcut
        slot = _tensor_slot()
    except (OSError, AttributeError, ValueError):  # An older library, or a torch of another make.
        return _decline
    find.restype = ctypes.py_object
    types = map(ctypes.py_object, (torch.Tensor, int))
    return find(name.encode(), *types, slot) or _decline
