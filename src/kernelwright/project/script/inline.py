"""The files that `load_inline` makes of its strings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure

_HOST_HEADERS = ("torch/extension.h",)
_DEVICE_HEADERS = ("torch/types.h", "cuda.h", "cuda_runtime.h")


def inline_files(call: Mapping[str, Any]) -> dict[str, list[str]]:
    """The pieces of each file, under torch's name for it. A newline goes between two pieces."""

    def includes(headers: tuple[str, ...]) -> list[str]:
        return [] if call.get("no_implicit_headers") else [f"#include <{h}>" for h in headers]

    host = [*includes(_HOST_HEADERS), *_strings(call, "cpp_sources"), *_bindings(call)]
    if call.get("cuda_sources"):
        device = _strings(call, "cuda_sources")
        return {"main.cpp": host, "cuda.cu": [*includes(_DEVICE_HEADERS), *device]}
    return {"main.cpp": host}


def _strings(call: Mapping[str, Any], key: str) -> list[str]:
    given = call.get(key)
    items = [given] if isinstance(given, str) else given or []
    if not (isinstance(items, list | tuple | dict) and all(isinstance(i, str) for i in items)):
        cause = f"load_inline's {key} is neither a string nor a list of strings."
        raise Failure(Finding(Code.SCRIPT_FAILED, cause, "Correct it."))
    return list(items)


def _bindings(call: Mapping[str, Any]) -> list[str]:
    functions = call.get("functions")
    if functions is None:
        return []
    is_wrapped = call.get("with_pytorch_error_handling", True)

    def binding(name: str) -> str:
        function = f"torch::wrap_pybind_function({name})" if is_wrapped else name
        docstring = functions[name] if isinstance(functions, dict) else name
        return f'm.def("{name}", {function}, "{docstring}");'

    names = dict.fromkeys(_strings(call, "functions"))
    return ["PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {", *map(binding, names), "}"]
