"""The Triton of a session's venv. Real pip, against local indexes of wheels with a line each."""

import os

import pytest

from kernelwright.context.model import Context
from kernelwright.context.settings import read_settings
from kernelwright.machine.triton import read_triton
from kernelwright.matrix import venvs
from kernelwright.matrix.entries import MatrixEntry
from support.stand_ins import publish

pytestmark = pytest.mark.slow


def offer_triton(index, name, version):
    publish(index, name, version, {"triton/__init__.py": f"__version__ = '{version}'"})


@pytest.fixture
def prepare(project, tmp_path, monkeypatch):
    """Prepares the venv of torch 2.9 for a project that requires a user of Triton. Gives its Triton."""
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "simple").as_uri())
    monkeypatch.setenv("KERNELWRIGHT_TORCH_INDEX", (tmp_path / "whl").as_uri() + "/{build}")
    publish(tmp_path / "simple", "setuptools", "999", {})
    publish(tmp_path / "simple", "user", "1", {}, "Requires-Dist: triton>=3\n")
    for version in ("3.5.0", "3.5.1", "3.9.0"):
        offer_triton(tmp_path / "simple", "triton", version)
    project.configure('requires = ["user"]')

    def run(*, native):
        entry, folder = MatrixEntry("mine", "rocm", "2.9", "6.4"), tmp_path / "venv"
        context = Context(read_settings({"project": str(project.root)}))
        venvs.prepare(entry, folder, context, (), native=native, needs_triton=True)
        return read_triton(*folder.glob("lib/*/site-packages/triton/__init__.py"))

    return run


def test_a_cpu_torch_gets_the_triton_that_it_pins(prepare, tmp_path):
    publish(tmp_path / "whl/cpu", "torch", "2.9.1+cpu", {})
    assert prepare(native=False).distributions == {"triton": "3.5.1"}


def test_the_triton_of_a_rocm_torch_stays(prepare, tmp_path):
    index, own = tmp_path / "whl/rocm6.4", "pytorch-triton-rocm"
    publish(index, "torch", "2.9.1+rocm6.4", {}, f"Requires-Dist: {own}\n")
    offer_triton(index, own, "3.5.1+gitabc")
    triton = prepare(native=True)
    assert (triton.version, list(triton.distributions)) == ("3.5.1+gitabc", [own])
