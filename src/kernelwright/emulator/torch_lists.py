"""Gives the emulated device what the installed torch says of its GPU kernels."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.cache import cached
from kernelwright.base.progress import Update
from kernelwright.base.stamps import checksum, stamp
from kernelwright.emulator.build import HostBuild
from kernelwright.emulator.run_folder import run_folder
from kernelwright.emulator.runtime import Runtime
from kernelwright.emulator.torch_setup import EmulatedTorch
from kernelwright.knowledge.gpu_targets import DEFAULT

_PROGRAM = Path(__file__).with_name("child") / "kernelwright_device/lists.py"
# The lines from each of torch's files, or None for one that could not be read.
_Parts = list[list[str] | None]
_UNREAD = (
    "torch's ops may have run with arguments that a GPU refuses, "
    "since its lists of those could not all be read (they need NumPy)"
)


def with_lists(device: EmulatedTorch, runtime: Runtime, build: HostBuild) -> EmulatedTorch:
    """They take seconds to read, so that is done once for each torch."""

    def read() -> _Parts | None:
        build.progress(Update("reading torch's lists, for first use"))
        # On the device, since the lists ask what GPU there is.
        with run_folder(runtime, DEFAULT, device) as folder:
            env = folder.environment({"PYTORCH_TEST_WITH_ROCM": "1"})
            command = [device.torch.python, "-m", "kernelwright_device.lists"]
            result = process.run(command, limit=build.limit, cwd=folder.path, env=env)
        return process.answers(result) if result.ok else None

    def packages(parts: _Parts | None) -> str:
        """A part that could not be read is tried again once a package has been installed."""
        return stamp(device.torch.site) if parts and None in parts else ""

    key = (device.torch.identity, checksum(_PROGRAM))
    parts = cached("torch-lists", key, read, packages) or [None]
    lines = (line for part in parts for line in part or ())
    return replace(device, lists="\n".join(lines), notes=(_UNREAD,) if None in parts else ())
