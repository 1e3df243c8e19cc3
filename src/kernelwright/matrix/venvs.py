"""An entry's virtual environment: made once, and again only when what it should hold changes."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.cache import read_record, write_record
from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure, require_ok
from kernelwright.base.files import remove
from kernelwright.base.progress import Update
from kernelwright.base.stamps import digest
from kernelwright.base.text import read_if_present
from kernelwright.context.model import Context
from kernelwright.knowledge.backends import CPU, CUDA, ROCM, backend_of_wheel
from kernelwright.knowledge.triton_releases import triton_requirement
from kernelwright.machine.venv import create_venv, has_module, pip_variables
from kernelwright.matrix.entries import MatrixEntry
from kernelwright.matrix.triton import protect_triton
from kernelwright.matrix.wheels import Need, choose_wheel
from kernelwright.toolchain import cuda

# For each major version of nvcc, a torch whose default wheel is built with that version.
_TORCH_FOR_CUDA = {12: Need("2.10", "cu128"), 13: Need("2.11", "cu130")}
_RECORD = "kernelwright.json"


@dataclass(frozen=True)
class Venv:
    python: Path
    need: Need
    is_new: bool


def prepare(
    entry: MatrixEntry,
    folder: Path,
    context: Context,
    archs: Sequence[str],
    *,
    native: bool | None,
    needs_triton: bool,
) -> Venv:
    """Reuse or create the entry's venv.

    With `native` a ROCm entry gets a ROCm build of torch, for `archs` or else for any GPU.
    With None it keeps whichever build it has.
    """
    python = folder / "bin/python"
    requires = list(context.settings.config.requires)
    need = _need(entry, native=bool(native))
    # A venv with a ROCm torch also works without a GPU, so such a run must not replace it.
    for acceptable in (need, _need(entry, native=native is not False)):
        key = digest(entry, acceptable, requires, sys.version, folder)
        if python.exists() and read_record(folder / _RECORD) == key:
            if needs_triton:
                _add_triton(folder, context)
            return Venv(python, acceptable, is_new=False)
    # Ask the index from a scratch venv, so that the old venv survives if the index is down.
    scratch = folder.with_name(f".{folder.name}-pip")
    limit, index = context.limits.probe, context.settings.text("torch-index")
    try:
        wheel = choose_wheel(need, create_venv(scratch, limit), index, limit)
    finally:
        remove(scratch)
    create_venv(folder, limit)
    source = wheel.index or "pip's own sources"
    context.progress(Update(line=f"installing torch {wheel.version} from {source}"))
    # `===`, since `==2.13.0` would also take 2.13.0+cpu.
    torch = f"torch{_device_extras(need, archs)}==={wheel.version}"
    _install([torch], wheel.index, folder, context)
    brought = protect_triton(folder)
    if needs_triton:
        # Before `requires`, whose packages would bring the newest.
        _add_triton(folder, context)
    # torch's cpp_extension imports setuptools without always depending on it.
    _install(["setuptools", *requires, *brought], None, folder, context)
    write_record(folder / _RECORD, digest(entry, need, requires, sys.version, folder))
    return Venv(python, need, is_new=True)


def add_pytest(venv: Venv, context: Context) -> None:
    """For a project with no extension, whose tests are all that compiles its kernels."""
    if not has_module(venv.python, "pytest", context.limits.probe):
        # Without NumPy the emulator cannot read which arguments torch refuses on a GPU.
        _install(["pytest", "numpy"], None, venv.python.parents[1], context)


def _add_triton(folder: Path, context: Context) -> None:
    """A CPU build of torch brings none."""
    if not has_module(folder / "bin/python", "triton", context.limits.probe):
        records = folder.glob("lib/*/site-packages/torch-*.dist-info")
        requirement = triton_requirement(next((r.stem.removeprefix("torch-") for r in records), ""))
        context.progress(Update(line=f"installing {requirement}"))
        _install([requirement], None, folder, context)


def _need(entry: MatrixEntry, *, native: bool) -> Need:
    if entry.chosen is CUDA:
        toolkit = cuda.choose(None, None)
        if usual := _TORCH_FOR_CUDA.get(toolkit.release[0]):
            return replace(usual, release=entry.torch or usual.release, index=entry.index)
        if not entry.torch:
            fix = f"Set `torch` in tool.kernelwright.matrix.{entry.name}."
            raise Failure(
                Finding(Code.TOOLKIT_SKEW, f"No torch is known for {toolkit.title}.", fix)
            )
        return Need(entry.torch, "cu{}{}".format(*toolkit.release), entry.index)
    if entry.chosen is not ROCM:
        return Need(entry.torch, CPU.wheel_prefix, entry.index)
    if native:
        return Need(entry.torch, f"{ROCM.wheel_prefix}{entry.rocm}", entry.index)
    return Need(entry.torch, CPU.wheel_prefix)


def _device_extras(need: Need, archs: Sequence[str]) -> str:
    """AMD's wheels have no kernels without these. To a wheel that has none, pip ignores them."""
    if backend_of_wheel(need.build) is not ROCM:
        return ""
    return f"[{','.join(f'device-{arch}' for arch in archs or ['all'])}]"


def _install(names: list[str], index: str | None, folder: Path, context: Context) -> None:
    log = folder / "install.log"

    def show() -> None:
        last_line = read_if_present(log).strip().rpartition("\n")[2].strip()
        context.progress(Update(doing=last_line[:100]))

    command = [folder / "bin/python", "-m", "pip", "install", "--no-compile", "--progress-bar=off"]
    limit, env = context.limits.download, pip_variables(index)
    result = process.run(
        [*command, *names], limit=limit, cwd=context.root, env=env, log=log, tick=show
    )
    require_ok(result, Code.FETCH_FAILED, f"pip could not install {names[0]}", "Read its log.")
