"""HIP programs, linked with a toolchain's real libraries and run on the emulator's."""

import os
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from kernelwright.emulator.build import HostBuild
from kernelwright.emulator.records import Records
from kernelwright.emulator.run_folder import run_folder
from kernelwright.emulator.runtime import Runtime, prepare_runtime
from kernelwright.toolchain.host import find_host
from kernelwright.toolchain.rocm import fetched

SOURCES = Path(__file__).parents[1] / "emulator/hip_programs"


@cache
def runtime_for(root):
    toolchain = next(each for each in fetched() if each.root.resolve() == root.resolve())
    return prepare_runtime(toolchain, HostBuild(find_host(60), jobs=2, limit=900))


@dataclass(frozen=True)
class Ending:
    code: int
    stdout: bytes
    stderr: bytes
    records: Records

    @property
    def faults(self):
        return [(fault.code, fault.message) for fault in self.records.faults]


@dataclass(frozen=True)
class Program:
    path: Path
    runtime: Runtime

    @classmethod
    def build(cls, root, source, folder, *flags):
        runtime, path = runtime_for(root), folder / Path(source).stem
        toolchain = runtime.toolchain
        command = [toolchain.compiler, "-std=c++20", "-O1", "-w", "--offload-arch=gfx942"]
        # The real libraries need a newer C library than this machine may have.
        command += [SOURCES / source, "-o", path, "-Wl,--allow-shlib-undefined", *flags]
        subprocess.run(command, env={**os.environ, **toolchain.env}, check=True, timeout=600)
        return cls(path, runtime)

    def run(self, *words, arch="gfx942", given=b"", start=(), **settings):
        """`start` is a command that starts the program, and `settings` are for `run_folder`."""
        with run_folder(self.runtime, arch, **settings) as folder:
            env, command = folder.environment(os.environ), [*start, self.path, *words]
            done = subprocess.run(command, env=env, input=given, capture_output=True, timeout=120)
            return Ending(done.returncode, done.stdout, done.stderr, folder.records())
