"""Our stages, one to a module. The path is the task's name: build/each.py is `build.each`.

A stage takes a Run and yields checks. It prints nothing and never exits.
"""

import pkgutil
from importlib import import_module

# Importing a module declares its stage, so a new stage needs no entry anywhere else.
for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    import_module(_module.name)
