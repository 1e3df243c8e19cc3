"""A run's settings: each is the option, else its variable, else `[tool.kernelwright]`."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernelwright.base.choices import one_of
from kernelwright.base.errors import UsageError
from kernelwright.base.process import Limits
from kernelwright.base.user_paths import current_folder, existing_file, user_path
from kernelwright.base.versions import ANY_MINOR, Release, release
from kernelwright.knowledge.backends import BACKENDS, Backend
from kernelwright.machine.gpus import Selection
from kernelwright.project.config import Config, read_config
from kernelwright.project.model import absolute
from kernelwright.project.read import DESCRIPTIONS

# Every sub-folder of a CMake project may have a CMakeLists.txt, so that is no mark.
_CMAKE = "CMakeLists.txt"
_PROJECT_MARKS = (*(name for name in DESCRIPTIONS if name != _CMAKE), "csrc")
# The value that applies, and the option, variable or key that it came from.
_Setting = tuple[Any, str]


@dataclass(frozen=True)
class Settings:
    root: Path
    config: Config = field(default_factory=Config)
    # The options as they were typed, so that they can be applied to another tree's settings.
    options: Mapping[str, Any] = field(default_factory=dict)
    # The Python file that describes the project, instead of the usual ones.
    script: Path | None = None
    # Patterns for the sources and extensions to build. Empty for all.
    only: tuple[str, ...] = ()
    # None for `auto`.
    backend: Backend | None = None
    rocm: Release | None = None
    archs: tuple[str, ...] | None = None
    python: Path = Path(sys.executable)
    jobs: int | None = None
    limits: Limits = field(default_factory=Limits)
    strict: bool = False
    require_gpu: bool = False
    emulate: str = "auto"
    verbose: bool = False
    selection: Selection = field(default_factory=Selection)
    run_with: tuple[str, ...] = ()
    pytorch_dir: Path | None = None
    allow_version_mismatch: bool = False
    pch: bool = True
    # Whether the ROCm toolchain's clang compiles host files, instead of $CXX.
    host_clang: bool = False
    cache_gigabytes: float = 5.0

    @property
    def rocm_was_typed(self) -> bool:
        """Whether --rocm was given. Unlike the setting, the option implies the ROCm backend."""
        return self.options.get("rocm") is not None

    def text(self, key: str) -> str | None:
        """A setting that a variable can override: `debian-mirror`, KERNELWRIGHT_DEBIAN_MIRROR."""
        name = key.replace("-", "_")
        return os.environ.get(f"KERNELWRIGHT_{name.upper()}") or getattr(self.config, name)


def read_settings(options: Mapping[str, Any], *, with_table: bool = True) -> Settings:
    """Validate the options, and fill in the rest from variables, the table and the defaults."""
    root = _project_root(options.get("project"))
    config = read_config(root) if with_table else Config()

    def first_set(option: str, configured: Any, variable: str = "", key: str = "") -> _Setting:
        if options.get(option) is not None:
            return options[option], f"--{option}"
        if os.environ.get(variable):
            return os.environ[variable], variable
        return configured, f"tool.kernelwright.{key or option}"

    def choice(setting: _Setting, *choices: str) -> str:
        return one_of(setting[0], choices, setting[1])

    jobs, jobs_origin = first_set("jobs", config.jobs, "MAX_JOBS")
    size = first_set("cache-size", config.cache_size, "KERNELWRIGHT_CACHE_SIZE")
    emulate = first_set("emulate", config.emulate, "KERNELWRIGHT_EMULATE")
    host = first_set("host-compiler", config.host_compiler, "KERNELWRIGHT_HOST_COMPILER")
    arch, python, pytorch_dir = map(options.get, ("arch", "python", "pytorch_dir"))
    return Settings(
        root=root,
        config=config,
        options=options,
        script=_script(options.get("script"), config.script, root),
        only=_patterns(options.get("only")),
        backend=BACKENDS.get(choice(first_set("backend", config.backend), "auto", *BACKENDS)),
        rocm=_release(*first_set("rocm", config.rocm.version, key="rocm.version")),
        archs=None if arch is None else split_list(arch),
        python=Settings.python if python is None else _program(python, "--python"),
        jobs=None if jobs is None else _whole_number(jobs, jobs_origin, least=1),
        limits=Limits(_positive(*first_set("timeout", config.timeout), "seconds")),
        strict=bool(options.get("strict")),
        require_gpu=bool(options.get("require_gpu")),
        emulate=choice(emulate, "auto", "always", "never"),
        verbose=bool(options.get("verbose")),
        pch=not options.get("no_pch"),
        host_clang=choice(host, "cxx", "clang") == "clang",
        cache_gigabytes=_positive(*size, "gigabytes") or Settings.cache_gigabytes,
        selection=_selection(options),
        run_with=_prefix(options.get("run_with")),
        pytorch_dir=user_path(pytorch_dir).absolute() if pytorch_dir else None,
        allow_version_mismatch=bool(options.get("allow_version_mismatch")),
    )


def split_list(value: str | list[str]) -> tuple[str, ...]:
    """The names in a list, or in text that separates them with commas, semicolons or spaces."""
    text = value if isinstance(value, str) else " ".join(map(str, value))
    return tuple(dict.fromkeys(re.findall(r"[^;,\s]+", text)))


def _selection(options: Mapping[str, Any]) -> Selection:
    family = options.get("family") or ""
    if family and not re.fullmatch(r"(gfx[0-9a-f]{1,4}x?|sm_[0-9]{1,3}x?)(-\w+)*", family, re.I):
        raise UsageError(f"--family must look like gfx942, gfx94X or gfx950-dcgpu, not '{family}'.")
    return Selection(
        family=family,
        query=one_of(options.get("query") or "all", ("unique", "all"), "--query"),
        policy=one_of(options.get("policy") or "single", ("single", "all"), "--policy"),
        offset=_whole_number(options.get("offset") or 0, "--offset", least=0),
    )


def _prefix(text: str | None) -> tuple[str, ...]:
    if text is None:
        return ()
    try:
        program, *rest = shlex.split(text)
    except ValueError:
        raise UsageError(
            f"--run-with needs a command, such as `srun --gpus 1`, not '{text}'."
        ) from None
    found = _program(program, "--run-with")
    return (str(found) if "/" in program else program, *rest)


def _whole_number(value: object, origin: str, least: int) -> int:
    text = str(value).strip()
    if not re.fullmatch(r"[0-9]{1,6}", text) or int(text) < least:
        raise UsageError(f"{origin} must be a whole number, {least} or more, not '{value}'.")
    return int(text)


def _positive(value: Any, origin: str, unit: str) -> float | None:
    if value is None:
        return None
    try:
        if 0 < float(value) < float("inf"):
            # Larger numbers mean the same, and overflow timers and byte counts.
            return min(float(value), 1e9)
    except (ValueError, OverflowError):
        pass
    raise UsageError(f"{origin} must be a number of {unit} above 0, not '{value}'.")


def _release(value: str | None, origin: str) -> Release | None:
    if value is not None and not re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,6}){0,2}", value):
        raise UsageError(f"{origin} must be a version such as 7.2, not '{value}'.")
    return release(value) or (None if value is None else (int(value), ANY_MINOR))


def _project_root(value: str | None) -> Path:
    here = current_folder()
    if value is not None:
        try:
            root = here / user_path(value)
            os.stat(f"{root}/.")  # noqa: PTH116 (only a folder that may be entered has this)
        except OSError as error:
            raise UsageError(f"--project: '{value}' is not a folder: {error.strerror}.") from None
        if not value:
            raise UsageError("--project: '' is not a folder.")
        return root.resolve()
    # Like Invoke and git, work from anywhere inside the project.
    with_cmake = None
    for folder in (here, *here.parents):
        if any(os.path.lexists(folder / mark) for mark in _PROJECT_MARKS):
            return folder
        with_cmake = folder if os.path.lexists(folder / _CMAKE) else with_cmake
        if os.path.lexists(folder / ".git"):
            return with_cmake or folder
    return with_cmake or here


def _script(option: str | None, configured: str | None, root: Path) -> Path | None:
    """The option's file is looked for in the current folder, then in the project's."""
    if option is None:
        setting = "tool.kernelwright.script"
        return None if configured is None else existing_file(absolute(root, configured), setting)
    path = absolute(current_folder(), user_path(option))
    if not os.path.lexists(path) and os.path.lexists(root / option):
        path = absolute(root, option)
    return existing_file(path, "--script").parent.resolve() / path.name


def _patterns(value: str | list[str] | None) -> tuple[str, ...]:
    """Only a comma separates them, since a file's name may have a space."""
    patterns = tuple(filter(None, value.split(",") if isinstance(value, str) else value or ()))
    if value is not None and not patterns:
        raise UsageError("--only needs a pattern, such as 'csrc/*.cu'.")
    return tuple(map(str, patterns))


def _program(name: str, option: str) -> Path:
    found = shutil.which(user_path(name))
    if found is None:
        raise UsageError(f"{option}: '{name}' is not a program that can be run.")
    # Not resolved: a virtual environment's python is a link, and following it leaves the venv.
    return Path(found).absolute()
