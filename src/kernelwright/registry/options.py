"""The options of tasks, and the groups of them that stages share."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelwright.base.errors import UsageError
from kernelwright.base.user_paths import user_path

# For each kind of option: what a Python caller may pass, and how to name that in an error.
_ACCEPTED: dict[type, tuple[tuple[type, ...], str]] = {
    bool: ((bool,), "True or False"),
    str: ((str,), "a string"),
    int: ((int, str), "a whole number"),
    float: ((int, float, str), "a number"),
    Path: ((os.PathLike, str), "a path"),
    list: ((list, tuple, str), "a list"),
}


@dataclass(frozen=True)
class Option:
    name: str
    # One of the kinds above, or `object` for an option that takes any value as it is.
    kind: type
    help: str = ""
    default: Any = None

    @classmethod
    def with_default(cls, name: str, default: object, help: str) -> Option:
        """The option for a function's parameter. Its kind is that of the default value."""
        kinds = (kind for kind in _ACCEPTED if isinstance(default, kind))
        kind = list if isinstance(default, tuple) else next(kinds, object)
        return cls(name, kind, help, default)

    @property
    def flag(self) -> str:
        return ("--" if len(self.name) > 1 else "-") + self.name.replace("_", "-")

    @property
    def is_on(self) -> bool:
        """Whether it is a flag that is set unless `--no-NAME` is given."""
        return self.default is True

    def check_type(self, value: Any) -> Any:
        """Raise a TypeError unless the value suits this option. Paths come back as text."""
        if self.kind is object:
            return value
        types, description = _ACCEPTED[self.kind]
        # To Python, True is also a whole number.
        if not isinstance(value, types) or isinstance(value, bool) != (self.kind is bool):
            raise TypeError(f"{self.name} must be {description}, not {value!r}.")
        if isinstance(value, list | tuple):
            return list(value)
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    def convert(self, value: Any) -> Any:
        """The value as a stage's function receives it, whether it was typed or passed."""
        if self.kind is Path:
            return user_path(value)
        if self.kind is list and isinstance(value, str):
            return [item for item in value.split(",") if item]
        if self.kind not in (int, float):
            return value
        try:
            return self.kind(value)
        except ValueError:
            description = _ACCEPTED[self.kind][1]
            raise UsageError(f"{self.flag} must be {description}, not '{value}'.") from None


BACKEND = Option("backend", str, "auto, rocm, cuda or cpu. Default: auto.")
ROCM_VERSION = Option(
    "rocm", str, "The HIP version to use, such as 7.2. From 10 on, ROCm's version."
)
PYTHON = Option("python", Path, "The interpreter whose torch is used. Default: this one.")
ARCH = Option(
    "arch", list, 'GPU targets, such as "gfx942;gfx950". Default: the GPUs present, else gfx942.'
)
JOBS = Option("jobs", int, "Commands at a time. Default: what cores and memory allow, at most 16.")
NO_PCH = Option("no_pch", bool, "Use no precompiled headers.")
EMULATE = Option(
    "emulate", str, "auto, always or never. Default: auto, which emulates if no AMD GPU is usable."
)
RUN_WITH = Option("run_with", str, 'A prefix for whatever needs a GPU, such as "srun --gpus 1".')
SCRIPT = Option("script", Path, "A Python file that calls load or load_inline, as the project.")
ONLY = Option("only", list, "Some sources or extensions, such as 'csrc/*.cu'. Default: all.")
LOADER = Option("loader", str, "ninja, or torch for a bounded run of torch's load. Default: ninja.")

COMMON = (
    Option("project", Path, "The project's folder. Default: the one that you are in."),
    Option("timeout", float, "Seconds for each command. Default: 900 to compile, 60 for a probe."),
    Option("report", Path, "Write the checks to this file: .json, or .xml for JUnit."),
    Option("strict", bool, "Fail on warnings, and on skips other than for absent hardware."),
    Option("verbose", bool, "Show more."),
)
SELECTION = (
    Option("family", str, "Use only these GPUs: gfx942, gfx94X or gfx950-dcgpu."),
    Option("query", str, "The candidates: all GPUs, or unique for one of each kind. Default: all."),
    Option("policy", str, "Use a single candidate, or all. Default: single."),
    Option("offset", int, "Which candidate the single policy takes, from 0."),
    Option("require_gpu", bool, "Fail if no GPU is usable."),
)
SKEW = (
    Option("pytorch_dir", Path, "A PyTorch checkout, whose version.txt must match the wheel."),
    Option("allow_version_mismatch", bool, "Warn about version skew instead of failing."),
)
TOOLCHAIN = (*COMMON, BACKEND, ROCM_VERSION, PYTHON, RUN_WITH)
PORTING = (*COMMON, SCRIPT, ROCM_VERSION, PYTHON, ARCH)
PROBE = (*TOOLCHAIN, ARCH, JOBS, *SELECTION)
BUILD = (*PROBE, SCRIPT, *SKEW, NO_PCH, EMULATE)
# Every option that goes into the settings of a run.
PARTIAL_BUILD = (ONLY, *BUILD)
