"""An entry's virtual environment: made once, and again only when what it should hold changes."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace
from pathlib import Path

from kernelwright import process
from kernelwright.checks import Code, Finding
from kernelwright.errors import Failure
from kernelwright.files import digest, read_record, read_text, remove, write_record
from kernelwright.machine.venv import create_venv
from kernelwright.matrix.entries import Entry
from kernelwright.matrix.wheels import Need, choose_wheel, pip_variables
from kernelwright.progress import Progress, Update
from kernelwright.settings import Settings
from kernelwright.toolchain import cuda

# For each major of nvcc: a torch whose ordinary wheel is of that major, and that wheel's build.
_TORCH_FOR_CUDA = {12: Need("2.10", "cu128"), 13: Need("2.11", "cu130")}
_RECORD = "kernelwright.json"


@dataclass(frozen=True)
class Venv:
    python: Path
    need: Need
    is_new: bool


def prepare(
    entry: Entry, folder: Path, settings: Settings, progress: Progress, *, native: bool
) -> Venv:
    python = folder / "bin/python"
    requires = settings.config.get("requires", [])
    need = _need(entry, native=native)
    # A venv that was prepared for a GPU node serves a cross check too, and must not be lost to one.
    for acceptable in (need, _need(entry, native=True)):
        key = digest(entry, acceptable, requires, sys.version, folder)
        if python.exists() and read_record(folder / _RECORD) == key:
            return Venv(python, acceptable, is_new=False)
    # Chosen from a scratch venv, so that an index that is down costs no working one.
    scratch = folder.with_name(f".{folder.name}-pip")
    try:
        wheel = choose_wheel(need, create_venv(scratch, settings.probe_limit), settings)
    finally:
        remove(scratch)
    create_venv(folder, settings.probe_limit)
    progress(
        Update(line=f"installing torch {wheel.version} from {wheel.index or 'the usual sources'}")
    )
    # `===`, since `==2.13.0` would also take 2.13.0+cpu.
    _install([f"torch==={wheel.version}"], wheel.index, folder, settings, progress)
    # torch's cpp_extension imports setuptools without always depending on it.
    _install(["setuptools", *requires], None, folder, settings, progress)
    write_record(folder / _RECORD, digest(entry, need, requires, sys.version, folder))
    return Venv(python, need, is_new=True)


def _need(entry: Entry, *, native: bool) -> Need:
    if entry.backend == "cuda":
        toolkit = cuda.choose(None, None)
        if usual := _TORCH_FOR_CUDA.get(toolkit.release[0]):
            return replace(usual, release=entry.torch or usual.release, index=entry.index)
        if not entry.torch:
            fix = f"Set `torch` in tool.kernelwright.matrix.{entry.name}."
            raise Failure(
                Finding(Code.TOOLKIT_SKEW, f"No torch is known for {toolkit.title}.", fix)
            )
        return Need(entry.torch, "cu{}{}".format(*toolkit.release), entry.index)
    if entry.backend == "rocm":
        return (
            Need(entry.torch, f"rocm{entry.rocm}", entry.index)
            if native
            else Need(entry.torch, "cpu")
        )
    return Need(entry.torch, "cpu", entry.index)


def _install(
    names: list[str], index: str | None, folder: Path, settings: Settings, progress: Progress
) -> None:
    log = folder / "install.log"

    def show() -> None:
        progress(Update(doing=read_text(log).strip().rpartition("\n")[2].strip()[:100]))

    result = process.run(
        [
            folder / "bin/python",
            "-m",
            "pip",
            "install",
            "--no-compile",
            "--progress-bar=off",
            *names,
        ],
        limit=settings.timeout or 3600.0,
        cwd=settings.root,
        env=pip_variables(index),
        log=log,
        tick=show,
    )
    if not result.ok:
        raise Failure.of(
            result, Code.FETCH_FAILED, f"pip could not install {names[0]}", "Read its log."
        )
