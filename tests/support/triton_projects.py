"""Projects that use Triton, and their runs on the emulator."""

import re
import shutil
from importlib.util import find_spec

from support.project import Project
from support.tools import unavailable


def triton_project(sources, folder):
    """A copy of the folder `sources`, whose tasks use the emulator. Ask for the fixture `rocm` too."""
    if not find_spec("triton"):
        unavailable("Triton is not installed")
    ignored = shutil.ignore_patterns("__pycache__")
    root = shutil.copytree(sources, folder / "project", ignore=ignored)
    return Project(root, {"KERNELWRIGHT_EMULATE": "always"})


def marked_lines(root):
    """The file and the number of each line of Python that ends with a comment `# @NAME`, by name."""
    return {
        mark[1]: (str(path.relative_to(root)), number)
        for path in root.rglob("*.py")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if (mark := re.search(r"# @(\w+)$", line))
    }
