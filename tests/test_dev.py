"""./dev, in a checkout whose dependencies are links to those of the tests, less torch."""

import os
import shutil
import sysconfig
from pathlib import Path

import pytest
import torch

from support.files import REPOSITORY
from support.stand_ins import amd_machine, publish

pytestmark = pytest.mark.compiles

PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """\
import glob, os, shutil

def build_editable(folder, *_, **__):
    return os.path.basename(shutil.copy(*glob.glob("kernelwright/*.whl"), folder))
"""
WHICH_TORCH = ("python", "-c", "import torch; print(torch.__file__, torch.__version__)")


@pytest.fixture
def checkout(project, tmp_path, monkeypatch):
    (tmp_path / "needs").mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not entry.name.startswith(("torch", "pip", "kernelwright")):
            (tmp_path / "needs" / entry.name).symlink_to(entry)
    links = {"needs.pth": f"{REPOSITORY / 'src'}\n{tmp_path / 'needs'}\n"}
    publish(project.root, "kernelwright", "0", links, "Provides-Extra: dev\n")
    shutil.copy(REPOSITORY / "dev", project.root)
    (tmp_path / "simple").mkdir()
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    project.env = amd_machine(tmp_path, [90402]) | {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": (tmp_path / "simple").as_uri(),
        "KERNELWRIGHT_TORCH_INDEX": (tmp_path / "whl").as_uri() + "/{build}",
    }
    return project.write({"pyproject.toml": PYPROJECT, "backend.py": BACKEND})


@pytest.mark.slow
def test_the_torch_of_the_active_environment_is_used_and_stays(checkout):
    # -S stands for a Python that has no torch.
    for options in ([], ["-S"]):
        run = checkout.python(*options, "dev", *WHICH_TORCH)
        assert run.stdout.split() == [torch.__file__, torch.__version__], run
    assert "Setting up" not in run.stderr


@pytest.mark.slow
def test_an_amd_gpu_gets_a_rocm_torch_and_never_another(checkout, tmp_path):
    def offer(index, version):
        publish(index, "torch", version, {"torch/__init__.py": f"__version__ = '{version}'"})

    offer(tmp_path / "whl/cpu", "2.13.0+cpu")
    offer(tmp_path / "simple", "2.13.0")
    refused = checkout.python("-S", "dev", *WHICH_TORCH)
    assert (refused.code, refused.stdout) == (1, "")
    offer(tmp_path / "whl/rocm7.2", "2.13.0+rocm7.2")
    assert checkout.python("-S", "dev", *WHICH_TORCH).stdout.endswith(" 2.13.0+rocm7.2\n")
