"""The emulated `cuda` device, in processes of the real torch."""

import os
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from kernelwright.binary.elf import read_library
from kernelwright.builder.hipify.translate import overlay_for
from kernelwright.emulator.build import HostBuild
from kernelwright.emulator.errors import NotEmulated
from kernelwright.emulator.run_folder import run_folder
from kernelwright.emulator.runtime import Runtime
from kernelwright.emulator.torch_lists import with_lists
from kernelwright.emulator.torch_setup import EmulatedTorch, prepare_torch, require_usable
from kernelwright.machine.torch import find_torch
from kernelwright.toolchain.host import find_host
from support.files import write_files
from support.hip_programs import Program, runtime_for
from support.project import Project

CASES = Path(__file__).parent / "on_torch_device"
# Name another environment's interpreter here to run these tests with its torch.
PYTHON = Path(os.environ.get("TORCH_DEVICE_PYTHON", sys.executable))
PYTEST = ("-m", "pytest", "-q", "-c", os.devnull, "-p", "no:cacheprovider", "--noconftest")


@dataclass(frozen=True)
class Device:
    torch: EmulatedTorch
    runtime: Runtime
    folder: Path
    arch: str = "gfx942"

    def run(self, *words, **variables):
        """Run Python, which must succeed. Returns what it printed, and the faults recorded."""
        options = {"capture_output": True, "text": True, "timeout": 600, "cwd": self.folder}
        with run_folder(self.runtime, self.arch, self.torch) as folder:
            env = folder.environment({**os.environ, **variables})
            done = subprocess.run([PYTHON, *words], env=env, **options)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout, [(fault.code, fault.message) for fault in folder.records().faults]

    def run_text(self, program, **variables):
        return self.run("-c", textwrap.dedent(program), **variables)


@pytest.fixture(scope="module")
def torch():
    return find_torch(PYTHON, 120)


@pytest.fixture(scope="module")
def device(rocm, torch, tmp_path_factory):
    runtime, build = runtime_for(rocm), HostBuild(find_host(60), jobs=2, limit=900)
    emulated = with_lists(prepare_torch(torch, runtime, build), runtime, build)
    return Device(emulated, runtime, tmp_path_factory.mktemp("device"))


def test_ordinary_test_code_passes_with_nothing_refused(device):
    output, faults = device.run(*PYTEST, CASES / "ordinary_use.py")
    assert " passed" in output and "skipped" not in output
    assert faults == []


def test_ops_take_and_give_what_they_do_on_a_gpu(device, rocm, tmp_path):
    torch = device.torch.torch
    flags = ("-O3", "-shared", "-fPIC", f"-I{overlay_for(torch, 900)}", f"-I{torch.include}")
    kernels = Program.build(rocm, CASES / "undefined_results.hip", tmp_path, *flags).path
    files = (CASES / name for name in ("gpu_rules.py", "fp8_products.py", "undefined_results.py"))
    output, faults = device.run(*PYTEST, *files, KERNELS=str(kernels))
    assert " passed" in output and "skipped" not in output
    assert (faults, device.torch.notes) == ([], ())


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["gfx90a", "gfx950"])
def test_fp8_products_depend_on_the_gpu(device, arch):
    output, faults = replace(device, arch=arch).run(*PYTEST, CASES / "fp8_products.py")
    assert " passed" in output and faults == []


def test_a_forked_child_cannot_use_the_device_after_its_parent(device):
    assert device.run(CASES / "forks.py") == ("", [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lacking", "facts"), [("numpy", {"checks-devices", "cpu-only"}), ("torch", set())]
)
def test_the_lists_that_can_be_read_are_used(device, tmp_path, monkeypatch, lacking, facts):
    write_files(tmp_path, {"sitecustomize.py": f"import sys; sys.modules[{lacking!r}] = None"})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr("kernelwright.base.cache.cache_of", lambda kind: tmp_path / kind)
    read = with_lists(device.torch, device.runtime, HostBuild(find_host(60), jobs=2, limit=900))
    assert {line.split()[0] for line in read.lists.splitlines()} == facts
    assert "could not all be read" in read.notes[0]


@pytest.mark.slow
def test_an_extension_finds_what_it_takes_from_a_rocm_torch(device, tmp_path):
    project = Project(shutil.copytree(CASES / "probe", tmp_path / "probe"))
    options = ("--backend", "rocm", "--rocm", "7.2", "--arch", "gfx942", "--python", PYTHON)
    library = project.run("build.full", *options).library
    assert device.torch.lacks(read_library(library).undefined) == []
    _, faults = device.run(*PYTEST, CASES / "extension_use.py", PROBE=str(library))
    assert faults == []

    # torch's own allocator would round these 24 bytes up to 512.
    _, faults = device.run_text(f"""
        import contextlib, torch
        torch.ops.load_library({str(library)!r})
        with contextlib.suppress(torch.AcceleratorError):
            torch.ops.probe.count_up(torch.empty(3, device="cuda"), 4)
    """)
    [(code, message)] = faults
    assert code == "out-of-bounds" and "24" in message


def test_only_the_gpu_names_of_torch_can_be_lacking(device):
    graph = "_ZN2at4cuda9CUDAGraph6replayEv"
    supplied, in_every_torch = "_ZN2at4cuda9warp_sizeEv", "_ZN5torch4cuda12is_availableEv"
    the_projects = "_Z7missingv"
    assert device.torch.lacks([graph, supplied, in_every_torch, the_projects]) == [graph]


def test_each_missing_feature_is_recorded_by_name(device):
    output, faults = device.run(CASES / "missing_features.py")
    names = output.splitlines()
    assert len(names) == len(faults) > 10
    for name, (code, message) in zip(names, faults, strict=True):
        assert code == "not-emulated" and name in message


def test_child_processes_get_the_device_and_a_users_sitecustomize_runs(device, tmp_path):
    write_files(tmp_path, {"sitecustomize.py": "greeting = 'hello'"})
    child = "import torch; print(torch.ones(1).cuda().device)"
    output, _ = device.run_text(
        f"""
        import sitecustomize, subprocess, sys
        loaded = [name for name in sys.modules if name.startswith(("torch", "ctypes"))]
        print(sitecustomize.greeting, loaded, flush=True)
        subprocess.run([sys.executable, "-c", {child!r}], check=True)
        """,
        PYTHONPATH=str(tmp_path),
    )
    assert output.splitlines() == ["hello []", "cuda:0"]


def test_a_fault_is_recorded_with_next_to_no_environment(device):
    child = """
import contextlib, ctypes, os
os.environ.clear()
import torch
start = ctypes.c_void_p((tensor := torch.empty(3, device="cuda")).data_ptr())
ctypes.CDLL(None).hipMemset(start, 0, ctypes.c_size_t(13))
with contextlib.suppress(NotImplementedError):
    torch.cuda.CUDAGraph()
os._exit(0)
"""
    _, faults = device.run_text(f"""
        import os, subprocess, sys
        env = {{"PYTHONPATH": os.environ["PYTHONPATH"]}}
        subprocess.run([sys.executable, "-c", {child!r}], env=env, check=True)
    """)
    assert [code for code, _ in faults] == ["out-of-bounds", "not-emulated"]


def test_another_torch_is_left_alone(device, tmp_path):
    write_files(tmp_path, {"torch/__init__.py": "from . import _C", "torch/_C.py": "mine = 1"})
    program = "import torch; print([name for name in dir(torch._C) if '__' not in name])"
    assert device.run_text(program, PYTHONPATH=str(tmp_path)) == ("['mine']\n", [])


def test_a_device_that_does_not_load_is_not_the_projects_fault(device, tmp_path):
    broken = replace(device, torch=replace(device.torch, library=tmp_path / "gone.so"))
    _, faults = broken.run_text("try: import torch\nexcept NotImplementedError: pass")
    [(code, message)] = faults
    assert code == "emulator-failed" and "gone.so" in message


@pytest.mark.parametrize(
    ("change", "cause", "release"),
    [
        ({"version": "2.10.0+rocm7.0", "hip": "7.0"}, "need an AMD GPU", "2.10"),
        ({"version": "2.8.0"}, "2.9 or later", "2.9"),
    ],
)
def test_a_torch_that_cannot_work_is_refused_with_one_that_can(torch, change, cause, release):
    with pytest.raises(NotEmulated) as refusal:
        require_usable(replace(torch, **change))
    assert cause in refusal.value.finding.cause
    assert f"'torch=={release}.*'" in refusal.value.finding.fix


def test_conda_forges_headers_are_found_in_its_environment(torch, tmp_path):
    write_files(tmp_path, {"include/ATen/ATen.h": "", "torch/include/dnnl.h": ""})
    headers = str(tmp_path / "include/python3.11")
    conda = replace(torch, folder=tmp_path / "torch", python_include=headers)
    assert conda.include == tmp_path / "include"
    write_files(tmp_path, {"torch/include/ATen/ATen.h": ""})
    assert conda.include == tmp_path / "torch/include"
