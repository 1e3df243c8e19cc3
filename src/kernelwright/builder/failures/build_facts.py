"""The facts about a planned build that the log rules may ask for."""

from __future__ import annotations

import difflib
import os
import re
from functools import cache, partial
from pathlib import Path

from kernelwright.base.text import file_name, read_or_empty
from kernelwright.binary.linkage import demangle
from kernelwright.builder.plan import Plan, Step
from kernelwright.diagnose.logs.build_facts import BuildFacts
from kernelwright.diagnose.submodules import empty_submodules
from kernelwright.knowledge.backends import ROCM
from kernelwright.project.model import Extension
from kernelwright.project.sources import own_folders
from kernelwright.toolchain.hip_names import hip_declares


def facts_of_build(plan: Plan, step: Step) -> BuildFacts:
    """Nothing is read until it is asked for."""
    extension, target, scan = plan.extension, plan.target, plan.scan
    toolkit = target.toolchain.root
    sdk = (toolkit / "include", toolkit / "include/cccl") if target.backend.is_gpu else ()
    known = BuildFacts(
        is_ours=True,
        rocm=target.backend is ROCM,
        has_toolkit=target.backend.is_gpu,
        torch=target.torch.release if target.torch else None,
        is_written=lambda name: name in scan.headers,
        cross=target.cross,
        is_cmake=extension.is_built_by_cmake,
        lines_of=cache(lambda file: _text_of(extension.root / file, extension).split("\n")),
        device_definer=partial(_device_definer, plan=plan, user=step),
        empty_submodules=cache(
            lambda: list(map(extension.label, empty_submodules(extension.root)))
        ),
        hip_declares=partial(hip_declares, toolkit / "include"),
        sdk_has_folder=lambda name: any(os.path.isdir(top / name) for top in sdk),  # noqa: PTH112
        folder_of_header=cache(lambda name: _folder_of(name, extension)),
        torch_header_like=lambda name: _torch_header_like(name, plan),
        demangle=demangle,
    )
    return known.with_command(" ".join(step.argv))


def _text_of(path: Path, extension: Extension) -> str:
    """Empty for what is not a readable file: `#line` lets an error name anything."""
    return extension.generated.get(path) or read_or_empty(path)


def _device_definer(symbol: str, plan: Plan, user: Step) -> str | None:
    name = re.match(r"(?:[\w:]+ )?(?:\w+::)*(\w+)", symbol)
    if name is None:
        return None
    function = rf"__device__[^;{{}}]{{0,300}}\b{name[1]}\s*\([^;{{}}]{{0,999}}\{{"
    variable = rf"(?<!extern )__(?:device|constant)__[^;{{}}(]{{0,300}}\b{name[1]}\s*[\[=;]"
    for step in plan.compiles:
        is_other = step.source and step.source.on_device and step != user
        text = _text_of(step.source.path, plan.extension) if step.source and is_other else ""
        if re.search(f"{function}|{variable}", text):
            return step.label
    return None


def _folder_of(header: str, extension: Extension) -> str | None:
    paths = ((folder, folder / file_name(header)) for folder, *_ in own_folders(extension.root))
    return next((extension.label(top) for top, path in paths if os.path.isfile(path)), None)  # noqa: PTH113


def _torch_header_like(header: str, plan: Plan) -> str | None:
    """The header that a misspelt one was meant to be."""
    folder, _, name = header.rpartition("/")
    tops = ("sys/overlay", "sys/torch/include") if folder else ()
    names = [path.name for top in tops for path in (plan.folder / top / folder).glob("*")]
    close = difflib.get_close_matches(name, names, 1, 0.9)
    return f"{folder}/{close[0]}" if close and name not in names else None
