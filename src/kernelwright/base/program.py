"""The name of the program that the user typed, for messages that suggest a command."""

import os
import re
import sys

# Passes the name on to the process that runs a project's own stages.
VARIABLE = "_KERNELWRIGHT_PROGRAM"

_is_invoke = re.search(r"(^|/)(inv|invoke|invoke/__main__\.py)$", "".join(sys.argv[:1]))
# Under Nox, git or a script, suggest `kernelwright`: it works without a tasks.py.
PROGRAM = "invoke" if _is_invoke else os.environ.get(VARIABLE, "kernelwright")
