"""Quicker ways into the library than the dispatcher. See binding/shortcuts.h."""

import ctypes
from collections.abc import Callable
from pathlib import Path

from torch import Tensor

from . import _ops


def _decline(*arguments: object) -> bool:
    return False


def shortcut(name: str) -> Callable[..., bool]:
    """Return a function that runs an op if it can, and says whether it did."""
    # A packaged `_ops` does not name its library, which lies beside it.
    path = getattr(_ops, "library", Path(__file__).with_name(f"{_ops.ops.name}.so"))
    try:
        find = ctypes.PyDLL(str(path.resolve())).megablocks_shortcut
    except (OSError, AttributeError):  # An older library has none.
        return _decline
    find.restype = ctypes.py_object
    return find(name.encode(), *map(ctypes.py_object, (Tensor, int, "_cdata"))) or _decline
