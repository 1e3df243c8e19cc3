"""./dev, in a checkout whose dependencies are links to those of the tests, less torch."""

import os
import shutil
import sysconfig
from pathlib import Path

import pytest
import torch

from support.files import REPOSITORY, write_files
from support.stand_ins import amd_machine, publish

pytestmark = pytest.mark.compiles

PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """\
import glob, os, shutil

def build_editable(folder, *_, **__):
    return os.path.basename(shutil.copy(*glob.glob("kernelwright/*.whl"), folder))
"""
WHICH_TORCH = ("python", "-c", "import torch; print(torch.__file__, torch.__version__)")
WHICH_TRITON = ("python", "-c", "import triton; print(triton.__version__)")


def offer(index, name, version, metadata="", module=None):
    files = {f"{module or name}/__init__.py": f"__version__ = '{version}'"}
    publish(index, name, version, files, metadata)


@pytest.fixture
def checkout(project, tmp_path, monkeypatch):
    (tmp_path / "needs").mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not entry.name.startswith(("torch", "triton", "pip", "kernelwright")):
            (tmp_path / "needs" / entry.name).symlink_to(entry)
    links = {"needs.pth": f"{REPOSITORY / 'src'}\n{tmp_path / 'needs'}\n"}
    publish(project.root, "kernelwright", "0", links, "Provides-Extra: dev\n")
    shutil.copy(REPOSITORY / "dev", project.root)
    for version in ("3.5.1", "3.7.1", "99"):
        offer(tmp_path / "simple", "triton", version)
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    project.env = amd_machine(tmp_path, [90402]) | {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": (tmp_path / "simple").as_uri(),
        "KERNELWRIGHT_TORCH_INDEX": (tmp_path / "whl").as_uri() + "/{build}",
    }
    return project.write({"pyproject.toml": PYPROJECT, "backend.py": BACKEND})


@pytest.mark.slow
def test_the_torch_of_the_active_environment_is_used_and_stays(checkout, tmp_path):
    cpu_only = {"torch-2.9.1.dist-info/METADATA": "Name: torch\nVersion: 2.9.1", "torch.py": ""}
    write_files(tmp_path / "bare", cpu_only)
    first = checkout.python("-S", "dev", *WHICH_TRITON, PYTHONPATH=tmp_path / "bare")
    assert first.stdout == "3.5.1\n", first
    # -S stands for a Python that has no torch.
    for options in ([], ["-S"]):
        run = checkout.python(*options, "dev", *WHICH_TORCH)
        assert run.stdout.split() == [torch.__file__, torch.__version__], run
    assert "Setting up" not in run.stderr
    # The Triton for the first environment would hide that of the second.
    assert not list(checkout.root.glob(".venv/lib/*/site-packages/triton-3.5.1*"))


@pytest.mark.slow
def test_an_amd_gpu_gets_a_rocm_torch_and_never_another(checkout, tmp_path):
    offer(tmp_path / "whl/cpu", "torch", "2.13.0+cpu")
    offer(tmp_path / "simple", "torch", "2.13.0")
    refused = checkout.python("-S", "dev", *WHICH_TORCH)
    assert (refused.code, refused.stdout) == (1, "")
    offer(tmp_path / "whl/rocm7.2", "torch", "2.13.0+rocm7.2", "Requires-Dist: triton-rocm\n")
    offer(tmp_path / "whl/rocm7.2", "triton-rocm", "3.7.1+rocm", module="triton")
    assert checkout.python("-S", "dev", *WHICH_TORCH).stdout.endswith(" 2.13.0+rocm7.2\n")
    assert checkout.python("-S", "dev", *WHICH_TRITON).stdout == "3.7.1+rocm\n"
