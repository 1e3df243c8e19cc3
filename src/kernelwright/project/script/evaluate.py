"""Runs a setup.py or build.py in a child process, to learn what it would build."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any

from kernelwright.base import process
from kernelwright.base.cache import private_temporary_dir
from kernelwright.base.checks import Code
from kernelwright.base.errors import Failure
from kernelwright.base.files import write_if_changed
from kernelwright.base.results import Result
from kernelwright.base.stamps import stamp
from kernelwright.base.text import read_text
from kernelwright.base.typed_json import convert
from kernelwright.knowledge.backends import CPU, CUDA, ROCM, Backend
from kernelwright.project.model import NAME_THE_SOURCES
from kernelwright.project.script.cache import Answers, cached_or_run
from kernelwright.project.script_run import ScriptRun, Trial
from kernelwright.toolchain.model import Toolchain

# The version that a script is given if the backend's toolkit is not installed.
_ABSENT = {ROCM: "7.2.0", CUDA: "12.8", CPU: "0.0"}
# PYTHONPATH would do too, but the script could then import our other programs by mistake.
_CHILD = Path(__file__).with_name("child")
_START = "import sys; sys.path.insert(0, sys.argv.pop()); from describing.run import main; main()"


def evaluate_script(
    script: Path,
    backend: Backend,
    toolkit: Toolchain | None,
    archs: Sequence[str],
    python: Path,
    limit: float,
    *,
    has_gpu: bool,
    root: Path | None = None,
    trial: Trial | None = None,
) -> ScriptRun:
    """Run the script as if torch were a build for `backend`, and for its targets `archs`.

    It runs in its own folder. If it does not find its files there, it runs in `root`, the project's.
    """
    root = root or script.parent
    env: dict[str, str | None] = {
        "PYTHONDONTWRITEBYTECODE": "1",
        # Flags that come from a set then have the same order in every run.
        "PYTHONHASHSEED": "0",
        **(toolkit.env if toolkit else {}),
    }
    home = Path(toolkit.env[backend.root_variables[0]]) if toolkit else _absent_toolkit(backend)
    request = {
        "script": script,
        "root": root,
        "backend": backend.name,
        "home": home,
        "version": toolkit.version if toolkit else _ABSENT[backend],
        "rocm": toolkit.rocm_versions.rocm if toolkit and backend is ROCM else None,
        "archs": archs or backend.default_archs or [backend.name],
        "last_line": trial and trial.last_line,
        "capability": trial and trial.capability,
        "is_confined": trial and trial.is_confined,
        "has_gpu": has_gpu and backend.is_gpu,
    }
    command = [python, "-c", _START, json.dumps(request, default=str), _CHILD]
    text = trial.text(script) if trial else read_text(script)
    with _search_path(backend, home) as folders, _overlay(trial) as overlay:
        env |= {"PATH": os.pathsep.join(folders), "_KERNELWRIGHT_OVERLAY": overlay}
        if backend is ROCM:
            env |= dict.fromkeys(CUDA.root_variables)

        def run_in(folder: Path) -> ScriptRun:
            def run() -> Answers:
                return _answers(process.run(command, limit=limit, cwd=folder, env=env), script)

            key = [
                command,
                folder,
                stamp(python),
                toolkit and dict(toolkit.env),
                trial and trial.key,
            ]
            return replace(_read(cached_or_run(key, run)), path=script, text=text)

        own = run_in(script.parent)
        if root == script.parent or _finds_its_files(own):
            return own
        from_root = run_in(root)
        return from_root if _finds_its_files(from_root) else own


def source_names(declared: Mapping[str, Any]) -> list[str]:
    given = declared.get("sources") or []
    return [given] if isinstance(given, str) else list(given)


def _finds_its_files(run: ScriptRun) -> bool:
    paths = (Path(each["cwd"], name) for each in run.declared for name in source_names(each))
    return not run.errors and all(map(os.path.exists, paths))


def _answers(result: Result, script: Path) -> Answers:
    answers = process.answers(result)
    if result.timed_out or not (result.ok or answers):
        what = f"{script.name} could not be run"
        raise Failure.of(result, Code.SCRIPT_FAILED, what, NAME_THE_SOURCES)
    return answers


def _read(answers: Answers) -> ScriptRun:
    seen: dict[str, Any] = next((each for each in answers if each["kind"] == "seen"), {})
    return replace(
        convert(seen, ScriptRun),
        declared=tuple(each for each in answers if each["kind"] not in ("error", "seen")),
        errors=tuple(each for each in answers if each["kind"] == "error"),
    )


def _absent_toolkit(backend: Backend) -> Path | None:
    """Many scripts ask nvcc for its version, so CUDA's folder has one that can say only that."""
    if backend is not CUDA:
        return Path("/opt/rocm") if backend is ROCM else None
    nvcc, version = private_temporary_dir() / "no-cuda/bin/nvcc", _ABSENT[CUDA]
    banner = shlex.quote(f"Cuda compilation tools, release {version}, V{version}.0")
    write_if_changed(
        nvcc, f'#!/bin/sh\ncase "$*" in -V | --version) echo {banner};; *) exit 1;; esac\n'
    )
    nvcc.chmod(0o755)
    return nvcc.parent.parent


@contextmanager
def _overlay(trial: Trial | None) -> Iterator[str | None]:
    """A file that holds the edited files, which may be too long for a command line."""
    if trial is None:
        yield None
        return
    with NamedTemporaryFile("w") as file:
        json.dump({str(path): data.decode("latin-1") for path, data in trial.edited.items()}, file)
        file.flush()
        yield file.name


@contextmanager
def _search_path(backend: Backend, home: Path | None) -> Iterator[list[str]]:
    """PATH as on a machine of that backend: CUDA's has an nvcc, and ROCm's has none."""
    folders = os.get_exec_path()
    if backend is not ROCM:
        yield [*folders, f"{home}/bin"] if home else folders
        return
    with TemporaryDirectory() as scratch:
        for number, folder in enumerate(folders):
            if os.access(Path(folder, "nvcc"), os.X_OK):
                twin = Path(scratch, str(number))
                twin.mkdir()
                for program in Path(folder).absolute().iterdir():
                    if program.name != "nvcc":
                        (twin / program.name).symlink_to(program)
                folders[number] = str(twin)
        yield folders
