"""Reads from the installed torch how its GPU kernels differ from its CPU ones.

A program, which runs once for each torch, on the emulated device. It answers with lines for
gpu_rules/lists.cpp. Where it is in doubt it lists nothing, since to refuse what a GPU would run
is worse than to run what a GPU would refuse.
"""

from __future__ import annotations

import importlib
import json
import re
import sys
import unittest
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import torch
from torch.utils._python_dispatch import TorchDispatchMode

# torch's tests try these on every function. Others, such as complex32, may work though unlisted.
TESTED_DTYPES = {
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
    *(torch.complex64, torch.complex128),
}


def declarations() -> dict[str, str]:
    """The text of each op's entry in native_functions.yaml. Users may have no parser of YAML."""
    torchgen = Path(torch.__file__).parents[1] / "torchgen"
    text = (torchgen / "packaged/ATen/native/native_functions.yaml").read_text(encoding="utf-8")
    entries = re.split(r"^- func: ", re.sub(r"#.*", "", text), flags=re.MULTILINE)[1:]
    return {entry.partition("(")[0]: entry for entry in entries}


def backends(name: str, entries: dict[str, str]) -> set[str]:
    """The dispatch keys for which an op has kernels."""
    entry = entries[name]
    found = set(re.findall(r"\w+", " ".join(re.findall(r"^    ([\w, ]+):", entry, re.MULTILINE))))
    if "ufunc_inner_loop:" in entry:
        found |= {"CPU", "CUDA"}
    if delegate := re.search(r"structured_delegate: *(\S+)", entry):
        found |= backends(delegate[1], entries)
    return found


def declared_lines() -> Iterator[str]:
    entries = declarations()
    for name, entry in entries.items():
        keys = backends(name, entries)
        if "CUDA" in keys and not re.search(r"device_check: *NoCheck", entry):
            yield f"checks-devices aten::{name}"
        if "CPU" in keys and not any(key.startswith(("CUDA", "Composite")) for key in keys):
            yield f"cpu-only aten::{name}"


def op_infos() -> list[Any]:
    """torch's descriptions of its Python functions, from which its own tests are made."""
    # Only the running of those tests needs it, and torch does not install it.
    sys.modules["expecttest"] = MagicMock(TestCase=unittest.TestCase)
    return list(importlib.import_module("torch.testing._internal.common_methods_invocations").op_db)


class OpsCalled(TorchDispatchMode):
    """Collects the names of the ops that compute, as opposed to making a view."""

    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not op.is_view:
            self.names.add(op._schema.name)
        return op(*args, **kwargs or {})


def only_op(info: Any, dtype: torch.dtype) -> str | None:
    """The op that does all the work in every sample of a function, if there is one."""
    called = OpsCalled()
    # The pooling functions have thousands, which differ only in their numbers.
    for sample in islice(info.sample_inputs("cpu", dtype), 100):
        with called:
            info(sample.input, *sample.args, **sample.kwargs)
    return called.names.pop() if len(called.names) == 1 else None


def is_tested(info: Any) -> bool:
    """Whether torch's tests hold the function's list of dtypes to be exact on a GPU."""
    return not any(
        getattr(each, "test_name", None) == "test_dtypes"
        and each.active_if
        and each.device_type in (None, "cuda")
        for each in info.decorators
    )


def dtype_lines() -> Iterator[str]:
    """A list leaves out a dtype if any sample fails, so the failing op must be beyond doubt."""
    infos = op_infos()
    for info in filter(is_tested, infos):
        lacking = (TESTED_DTYPES & info.supported_dtypes("cpu")) - info.supported_dtypes("cuda")
        if lacking and (op := only_op(info, min(lacking, key=str))):
            # The op may have the dtype with other arguments, as `scatter_reduce` has for sums.
            for other in infos:
                if f"aten::{other.aten_name}" == op:
                    lacking -= other.supported_dtypes("cuda")
            yield from (f"lacks-dtype {op} {str(each).removeprefix('torch.')}" for each in lacking)


if __name__ == "__main__":
    for lines in (declared_lines, dtype_lines):
        answer = None
        # They are torch's private files, which any release may change or leave out.
        with suppress(Exception):
            answer = sorted(set(lines()))
        print("\nkernelwright-answer", json.dumps(answer), flush=True)
