"""Replaces torch's `load` and `load_inline`, and ours. test.run builds what the call describes.

The request and the reply are files, so this also works in a job on another machine.
"""

from __future__ import annotations

import importlib.util
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from .runner import TRACES

# The states in which this process has loaded each module. See `module_name` in the package.
_versions: dict[str, list[str]] = {}
_lock = threading.Lock()


def _renew_lock() -> None:
    """The thread that held it does not exist in a forked child."""
    global _lock
    _lock = threading.Lock()


os.register_at_fork(after_in_child=_renew_lock)


def load(
    original: Callable[..., Any],
    given: Sequence[Any],
    options: dict[str, Any],
    is_own: Callable[[str], bool],
    compiler_variables: Sequence[str],
) -> Any:
    import inspect

    bound = inspect.signature(original).bind(*given, **options)
    bound.apply_defaults()
    call = json.loads(json.dumps(bound.arguments, default=_plain))
    _check(call)
    if _is_for_torch(call):
        return original(*given, **options)
    call |= _context(is_own)
    call["is_ours"] = original.__module__.startswith("kernelwright")
    variables = {name: os.environ.get(name) for name in compiler_variables}
    with _lock:
        versions = _versions.get(call["name"], [])
        reply = _ask({"call": call, "versions": versions, "variables": variables})
        if "error" in reply:
            raise RuntimeError(reply["error"])
        _versions[call["name"]] = reply["versions"]
    return _import(reply["module"], reply["library"], call["is_python_module"])


def _plain(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else list(value)


def _check(call: dict[str, Any]) -> None:
    """Refuse here what torch would fail on, so that the test gets the error."""
    if isinstance(call.get("sources"), str):
        call["sources"] = [call["sources"]]
    lists = {key: call[key] or [] for key in call if key == "sources" or key.startswith("extra_")}
    lists |= {"name": [call["name"]], "build_directory": [call["build_directory"] or ""]}
    for key, items in lists.items():
        if not (isinstance(items, list) and all(isinstance(item, str) for item in items)):
            raise TypeError(f"`{key}` cannot be {call[key]!r}")


def _is_for_torch(call: dict[str, Any]) -> bool:
    """Programs and SYCL code are left to torch."""
    has_sycl = call.get("with_sycl") or call.get("sycl_sources")
    has_sycl_file = any(name.endswith(".sycl") for name in call.get("sources") or ())
    return bool(call.get("is_standalone") or has_sycl or has_sycl_file)


def _context(is_own: Callable[[str], bool]) -> dict[str, Any]:
    """What reading a script would also know of the call."""
    import traceback

    here = str(Path(__file__).parent)
    frames = [each for each in traceback.extract_stack() if not each.filename.startswith(here)]
    stack = [(str(Path(each.filename).absolute()), each.lineno) for each in reversed(frames)]
    plain = [each for each in list(sys.modules.values()) if type(each) is ModuleType]
    modules = filter(None, (vars(each).get("__file__") for each in plain))
    files = dict.fromkeys([*(file for file, _ in stack), *modules])
    own = [name for name in files if name.endswith(".py") and is_own(name)]
    declared_at = [(file, line) for file, line in stack if file in own]
    return {
        "kind": "load",
        "cwd": str(Path.cwd()),
        "declared_at": declared_at,
        "caller": (declared_at or stack)[0],
        "is_called_by_project": stack[0][0] in own,
        "files": own,
    }


def _ask(request: dict[str, Any]) -> Any:
    """test.run ends this process if it can no longer answer."""
    folder, name = TRACES / "loads", f"{time.time_ns()}-{os.urandom(4).hex()}"
    draft = folder / f"{name}.draft"
    draft.write_text(json.dumps(request), "ascii")
    draft.replace(folder / f"{name}.request")
    # NFS remembers that a name was missing, unless its folder is listed again.
    while (reply := folder / f"{name}.reply") not in folder.iterdir():
        time.sleep(0.02)
    answer = json.loads(reply.read_bytes())
    reply.unlink()
    return answer


def _import(name: str, library: str, is_python_module: bool) -> Any:
    import torch

    if not is_python_module:
        torch.ops.load_library(library)
        return library
    spec = importlib.util.spec_from_file_location(name, library)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
