"""What build.package writes, as the `kernels` package reads it."""

import json
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from kernels._internals.variants import parse_variant, resolve_variant
from kernels._rust import KernelDependency, KernelVersion, Metadata

from kernelwright.knowledge.backends import ROCM
from kernelwright.machine.torch import find_torch
from kernelwright.project.model import Package
from kernelwright.stages.build.package import _variant
from support.sources import kernel
from support.stand_ins import stand_in_torch

BUILD_TOML = """\
[general]
name = "my-op"
version = 1
edition = 6
license = "MIT"
backends = ["cpu", "rocm"]
{more}
[torch]
src = ["torch-ext/binding.cpp"]
pyext = ["txt"]
[kernel.host]
language = "cpp-cpu"
depends = ["torch"]
src = ["op.cpp"]
"""
BINDING = """\
#include <torch/library.h>
#include "registration.h"
int64_t twice(int64_t x);
TORCH_LIBRARY_EXPAND(TORCH_EXTENSION_NAME, ops) { ops.def("twice", twice); }
"""
FILES = {
    "torch-ext/binding.cpp": "",
    "torch-ext/my_op/__init__.py": "from ._ops import ops\nfrom .layers import FACTOR\n",
    "torch-ext/my_op/layers/__init__.py": "FACTOR = 21\n",
    "torch-ext/my_op/notes.txt": "",
    "op.cpp": "#include <cstdint>\nint64_t twice(int64_t x) { return 2 * x; }\n",
}
LOAD = "import kernels, pathlib; k = kernels.get_local_kernel(pathlib.Path(), backend='{}')"


def packaged(project, backend="cpu", **env):
    run = project.run("build.package", "--backend", backend, **env)
    assert run.code == 0, run
    return Path(run.check(f"build.package:{backend}:layout")["artifacts"][0]["path"]).parent


@pytest.mark.parametrize("stable_abi", [None, (2, 10)])
@pytest.mark.parametrize(
    ("hip", "rocm", "part"),
    [
        ("6.4.43484", None, "-rocm64-"),
        ("7.2.53211", "7.2.1", "-rocm72-"),
        ("7.10.0", "7.10.0", "-rocm-7.10-"),
        ("7.13.26176", "7.13.0", "-rocm-7.13-"),
        ("7.14.60850", "7.14.0", "-rocm714-"),
        ("7.15.0", "10.0.0", "-rocm100-"),
        ("7.16.0", "10.1.0", "-rocm101-"),
    ],
)
def test_kernels_picks_the_variant_for_its_torch(monkeypatch, stable_abi, hip, rocm, part):
    facts = replace(find_torch(Path(sys.executable), 120), hip=hip, rocm=rocm, cuda=None)
    name = _variant(Package("my-op", Path(), stable_abi=stable_abi), ROCM, facts)
    for key, value in {"hip": hip, "rocm": rocm, "cuda": None}.items():
        monkeypatch.setattr(torch.version, key, value, raising=False)
    chosen, reasons = resolve_variant([parse_variant(name)])
    assert chosen, reasons
    assert chosen.variant_str == name
    assert (rocm or hip).startswith(f"{chosen.backend.version}.")
    assert part in name


def test_a_rocm_package_with_a_long_name_is_loaded_and_cleaned(project, tmp_path, rocm):
    env = stand_in_torch(tmp_path / "site", hip="7.13.1", rocm="7.13.0", cuda=None)
    project.write({"csrc/a.cu": kernel(), "torch-ext/demo/__init__.py": "NAME = 'mine'\n"})
    folder = packaged(project, "rocm", **env)
    assert "-rocm-7.13-" in folder.name
    assert project.python("-c", f"{LOAD.format('rocm')}; print(k.NAME)", **env).stdout == "mine\n"
    project.run("build.clean")
    assert not folder.exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "beside"), [("REGISTER_EXTENSION(TORCH_EXTENSION_NAME)", []), ("", ["_ops.py"])]
)
def test_the_zip_layout_is_loaded_from_its_archive(project, ending, beside):
    toml = BUILD_TOML.format(more='build-layout = "zip"')
    project.write({**FILES, "build.toml": toml, "torch-ext/binding.cpp": BINDING + ending})
    folder = packaged(project)
    metadata = json.loads((folder / "metadata.json").read_text())
    archive = folder / f"{metadata['id']}.zip"
    outside = {archive.name, f"{metadata['id']}.abi3.so", "metadata.json", *beside}
    assert {path.name for path in folder.glob("[!.]*")} == outside
    inside = {"__init__.py", "_ops.py", "layers/__init__.py", "notes.txt"} - outside
    with zipfile.ZipFile(archive) as opened:
        assert set(opened.namelist()) == inside
    assert metadata["kernels-minver"] == "0.19.0"
    use = f"{LOAD.format('cpu')}; print(k.ops.twice(k.FACTOR))"
    assert project.python("-c", use).stdout == "42\n"

    before = archive.read_bytes()
    assert packaged(project) == folder
    assert archive.read_bytes() == before


@pytest.mark.compiles
def test_the_metadata_names_the_kernels_that_the_package_loads(project):
    more = 'kernel-depends = [{repo-id = "a/b", version = 2}]\n[general.cuda]\n'
    more += 'kernel-depends = [{repo-id = "a/c", revision = "main"}]'
    folder = packaged(project.write({**FILES, "build.toml": BUILD_TOML.format(more=more)}))
    metadata = Metadata.read_from_file(folder / "metadata.json")
    assert metadata.kernel_depends == [KernelDependency("a/b", KernelVersion.Version(2))]


@pytest.mark.compiles
def test_a_subpackage_that_is_a_link_is_packaged(project):
    project.write({"csrc/a.cpp": "", "torch-ext/demo/__init__.py": "", "common/layers.py": ""})
    (project.root / "torch-ext/demo/common").symlink_to("../../common")
    (project.root / "common/loop").symlink_to(".")
    assert [path.name for path in (packaged(project) / "common").iterdir()] == ["layers.py"]


@pytest.mark.compiles
@pytest.mark.parametrize(("name", "written"), [("_C", "kernel-c"), ("_3d", "kernel-3d")])
def test_a_name_that_kernels_would_refuse_is_made_valid(project, name, written):
    project.write({"csrc/a.cpp": "", f"torch-ext/{name}/__init__.py": ""})
    folder = packaged(project.configure(f'name = "{name}"'))
    assert str(Metadata.read_from_file(folder / "metadata.json").name) == written
