"""Our stages. The path is the task's name: build/full.py is `build.full`.

A stage is a module, or a package with its private helpers. It takes a Context and yields checks.
It never exits, and prints only if it is declared with `owns_stdout`.
"""

import pkgutil
from importlib import import_module

from kernelwright.registry.declare import BUILT_IN

# Importing a module declares its stage, so a new stage needs no entry anywhere else.
for _top in pkgutil.iter_modules(__path__):
    _module = import_module(f"{__name__}.{_top.name}")
    if _top.name not in BUILT_IN:
        for _member in pkgutil.iter_modules(_module.__path__):
            import_module(f"{_module.__name__}.{_member.name}")
