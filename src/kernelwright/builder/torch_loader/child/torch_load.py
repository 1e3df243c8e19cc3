"""Builds with torch's own loader, or loads a cross build, and checks what a probe computes."""

from __future__ import annotations

import importlib.util
import json
import sys
from typing import Any


def check_sum(add: Any, device: str, extra: int) -> None:
    import torch

    for count in (0, 1, 1000):
        x, y = torch.randn(count), torch.randn(count)
        if not torch.allclose(add(x.to(device), y.to(device)).cpu(), x + y + extra, atol=1e-6):
            sys.exit(f"The sum of {count} elements is wrong on {device}.")


def load_built(library: str, name: str, is_python_module: bool) -> Any:
    import torch

    if not is_python_module:
        return torch.ops.load_library(library)
    spec = importlib.util.spec_from_file_location(name, library)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def main() -> None:
    request = json.loads(sys.argv[1])
    import torch

    arguments = request["arguments"]
    try:
        if "library" in request:
            module = load_built(request["library"], **arguments)
        else:
            from torch.utils import cpp_extension

            module = getattr(cpp_extension, request["function"])(**arguments, verbose=True)
    except OSError as error:
        # A subset of the sources links, but cannot load without the symbols of the others.
        if request.get("partial") and "undefined symbol" in f"{error} {error.__cause__}":
            return
        raise
    if device := request.get("device"):
        owner = module if arguments["is_python_module"] else getattr(torch.ops, arguments["name"])
        check_sum(owner.add, device, request["extra"])


if __name__ == "__main__":
    main()
