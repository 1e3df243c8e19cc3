"""Says which of the given C symbols this interpreter lacks."""

from __future__ import annotations

import ctypes
import json
import sys


def is_defined(name: str) -> bool:
    try:
        ctypes.c_char.in_dll(ctypes.pythonapi, name)
    except ValueError:
        return False
    return True


if __name__ == "__main__":
    lacking = [name for name in json.loads(sys.argv[1]) if not is_defined(name)]
    print("\nkernelwright-answer", json.dumps(lacking))
