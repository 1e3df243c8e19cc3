"""The folder through which one run's processes reach the emulator, and it reaches the task.

It holds links to the libraries and to the Python that adds torch's device, each with its settings
beside it. So a process that loads the emulator at all finds them, whatever its environment holds.
"""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from kernelwright.base.cache import cache_of, without_shell_characters
from kernelwright.base.process import SITECUSTOMIZE, prepend
from kernelwright.emulator import decode
from kernelwright.emulator.hiprtc import compiling
from kernelwright.emulator.records import Records, read_records
from kernelwright.emulator.runtime import ENGINE, Runtime
from kernelwright.emulator.stand_ins import BLAS, BLAS_LT, HIP
from kernelwright.emulator.torch_setup import EmulatedTorch
from kernelwright.machine.system import memory_limits

_Value = TypeVar("_Value", bound=str | None)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def files(self) -> dict[str, Path]:
        """A process that cannot add to `records` removes `none_lost`."""
        return {"records": self.path / "records.jsonl", "none_lost": self.path / "none_lost"}

    @property
    def failures(self) -> Path:
        """What child/kernelwright_hunt/ has found out about tests that failed."""
        return self.path / "failures.jsonl"

    def environment(self, env: Mapping[str, _Value]) -> dict[str, _Value | str]:
        """`env`, with what makes a program use the emulator."""
        variables: dict[str, _Value | str] = {**env, "KERNELWRIGHT_EMULATED": "1"}
        searched = {"LD_LIBRARY_PATH": [self.path / "lib"]}
        if (self.path / "site").exists():
            searched["PYTHONPATH"] = [SITECUSTOMIZE, self.path / "site"]
            # Apart from the cache that a real GPU reads, and with the lines that findings need.
            variables.update(TRITON_CACHE_DIR=str(cache_of("triton")), TRITON_DISABLE_LINE_INFO="0")
            variables["TORCHINDUCTOR_CACHE_DIR"] = str(cache_of("inductor"))
        for name, folders in searched.items():
            variables[name] = prepend(env.get(name, os.environ.get(name)), *folders)
        return variables

    def records(self) -> Records:
        is_whole = all(path.exists() for path in self.files.values())
        return read_records(self.files["records"], is_whole=is_whole)


@contextmanager
def run_folder(
    runtime: Runtime,
    arch: str,
    torch: EmulatedTorch | None = None,
    *,
    deadline: float = 0,
    extra_time: Path | None = None,
    threads: int = 0,
    project: Path | None = None,
    waiver_reader: Sequence[str] = (),
) -> Iterator[RunFolder]:
    """A kernel that still runs at the Unix time `deadline` is stopped. For both, 0 is no limit.

    The seconds in the file `extra_time` are added to the deadline. `waiver_reader` is the command
    of `waivers`; without it nothing is waived.
    """
    cache = without_shell_characters(cache_of("emulator"))
    with tempfile.TemporaryDirectory(prefix="run-", dir=cache) as name:
        folder, libraries = RunFolder(Path(name)), Path(name, "lib")
        for path in folder.files.values():
            path.touch()
        libraries.mkdir()
        for library in runtime.folder.glob("lib*"):
            (libraries / library.name).symlink_to(library)
        asking = [*waiver_reader, folder.files["records"]] if waiver_reader else []
        hiprtc = compiling.command(runtime.toolchain, f"{arch}:{decode.FEATURES}")
        root = os.path.realpath(project) if project else ""
        # As engine/settings.cpp reads them.
        settings = [
            *{"arch": arch, "deadline_ms": round(deadline * 1000), "threads": threads}.items(),
            ("extra_time", extra_time or ""),
            ("project", root),
            *folder.files.items(),
            *(("decoder", word) for word in decode.command(runtime.toolchain, arch)),
            *(("hiprtc", word) for word in hiprtc),
            *(("waiver_reader", word) for word in asking),
            *(("memory_limit", f"{limit} {group}") for group, limit in memory_limits().items()),
        ]
        text = "".join(f"{key}\0{value}\0" for key, value in settings)
        (libraries / "settings").write_bytes(os.fsencode(text))
        if torch:
            _add_torch(folder, torch, runtime, arch, root)
        yield folder


def _add_torch(
    folder: RunFolder, torch: EmulatedTorch, runtime: Runtime, arch: str, project: str
) -> None:
    (folder.path / "site").symlink_to(Path(__file__).with_name("child"))
    names = (ENGINE, HIP.link_name, BLAS.link_name, BLAS_LT.link_name)
    libraries = (folder.path / "lib" / name for name in names)
    settings = {
        **folder.files,
        "failures": folder.failures,
        "torch": torch.torch.folder,
        "runtime": [path for path in libraries if path.exists()],
        "library": torch.library,
        "hip": torch.hip_version,
        "rocm": runtime.toolchain.root,
        "lists": torch.lists,
        "arch": arch,
        "project": project,
    }
    (folder.path / "torch.json").write_text(json.dumps(settings, default=str))
