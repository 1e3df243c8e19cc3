"""Tells which calls of C functions could show a script more than its footprint holds.

Python code learns of the machine only through C. So the harmless functions are listed, and any
other, such as the clock's or one of an extension module, has the script run again next time.
"""

from __future__ import annotations

import re
import sys
import sysconfig
from functools import cache
from types import FrameType, ModuleType
from typing import Any

# These compute from their arguments, or open files, which Python reports.
_HARMLESS_MODULES = re.compile(
    r"_?(builtins|sys|io|imp|marshal|abc|ast|codecs|collections|contextvars|functools|itertools"
    r"|operator|math|json|s?re|stat|string|struct|thread|types|typing|warnings|weakref|bisect|heapq"
    r"|hashlib|binascii|zlib|unicodedata|locale)"
)
# The footprint follows these, or project/script/cache.py compares their results.
_FOLLOWED = re.compile(
    r"posix\.(l?stat|fstat|access|readlink|open|close|listdir|scandir|is_(dir|file|symlink)|__exit__"
    r"|fspath|_path_\w+|getcwdb?|chdir|(put|unset)env|uname|cpu_count|getuid)"
)
_INSTALLED = (name for name in sys.path if name.endswith(("/site-packages", "/dist-packages")))
_LIBRARIES = tuple(f"{folder}/" for folder in (sysconfig.get_path("stdlib"), *_INSTALLED))


def is_harmless(function: Any) -> bool:
    owner = function.__self__
    if owner is None or isinstance(owner, ModuleType):
        return _is_listed(function.__module__ or "builtins", function.__name__)
    kind = owner if isinstance(owner, type) else type(owner)
    return _is_harmless_method(kind, function.__name__)


def is_for_the_script(caller: FrameType | None) -> bool:
    """False for our own calls, and for those that a library makes as it is imported."""
    while caller:
        file = caller.f_code.co_filename
        if caller.f_globals.get("__package__") == __package__ or "<frozen importlib" in file:
            return False
        if caller.f_code.co_name == "<module>" and not file.startswith("<"):
            return not file.startswith(_LIBRARIES)
        caller = caller.f_back
    return True


@cache
def _is_harmless_method(kind: type, name: str) -> bool:
    # A class in Python may inherit the method from C, and may also override it.
    bases = (each for each in reversed(kind.__mro__) if name in vars(each))
    return _is_listed(next(bases, type).__module__, name)


@cache
def _is_listed(module: str, name: str) -> bool:
    return bool(_HARMLESS_MODULES.fullmatch(module) or _FOLLOWED.fullmatch(f"{module}.{name}"))
