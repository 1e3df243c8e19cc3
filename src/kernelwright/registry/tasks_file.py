"""Tells whether a project's tasks.py declares stages, without running it."""

from __future__ import annotations

import ast
import re
from pathlib import Path

from kernelwright.base.text import read_text

# Invoke takes a module or a package.
NAMES = ("tasks.py", "tasks/__init__.py")
# For a file that does not parse. The error may be in the import, so the decorator counts too.
_STAGE_USE = re.compile(
    r"kernelwright\s+import\s+(\([^)]*|.*)(\bstage\b|\*)|(kernelwright\.|@(\w+\.)?)stage\b"
)


def file_with_stages(root: Path) -> str | None:
    """The name of the project's tasks.py, if that imports `stage` from kernelwright."""
    name = next((name for name in NAMES if (root / name).is_file()), None)
    return name if name and imports_stage(root / name) else None


def imports_stage(path: Path) -> bool:
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # A broken file must still be loaded if it has stages, so that its error fails a check.
        text = read_text(path)
        # With NULs it is UTF-16 that has no BOM, and cannot be searched.
        return "\0" in text or ("kernelwright" in text and bool(_STAGE_USE.search(text)))
    package_names: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module == "kernelwright":
            if any(alias.name in ("stage", "*") for alias in node.names):
                return True
        elif isinstance(node, ast.Import):
            own = (alias for alias in node.names if alias.name.split(".")[0] == "kernelwright")
            package_names.update(alias.asname or "kernelwright" for alias in own)
    return any(
        node.attr == "stage" and isinstance(node.value, ast.Name) and node.value.id in package_names
        for node in nodes
        if isinstance(node, ast.Attribute)
    )
