"""Finds the `bdist_wheel` commands that fetch a wheel built for CUDA."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from kernelwright.port.scripts.model import Script
from kernelwright.port.scripts.syntax import last_name
from kernelwright.port.scripts.vendors import names_rocm


def cuda_downloads(script: Script) -> Iterator[cst.FunctionDef]:
    """The `run` methods of such commands."""
    tree = script.tree
    methods = dict.fromkeys(
        tree.enclosing(call, cst.FunctionDef)
        for call in tree.every(cst.Call)
        if last_name(call) in ("urlretrieve", "urlopen") and call in script.rocm.reached
    )
    for method in methods:
        command = tree.enclosing(method, cst.ClassDef) if method else None
        if not method or not command or method.name.value != "run":
            continue
        if any("bdist_wheel" in tree.text(base) for base in command.bases):
            text = _with_callees(script, method)
            if re.search(r"cuda|\+cu", text, re.I) and not names_rocm(text):
                yield method


def _with_callees(script: Script, method: cst.FunctionDef) -> str:
    text, functions = script.tree.text(method), script.outline.functions
    names = set(re.findall(r"\w+", text)) & functions.keys()
    return "\n".join([text, *(script.tree.text(functions[name]) for name in names - {"run"})])
