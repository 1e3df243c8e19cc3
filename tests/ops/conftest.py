import importlib
import os
from pathlib import Path

import pytest
import torch

NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch sees no GPU")
# What each mark says of a test, which is why it is skipped on the emulator.
NOT_EMULATED = {
    "large": "its tensors are too large to emulate in seconds",
    "graphs": "it captures a graph, which the emulator cannot",
}


def pytest_configure(config):
    for mark, reason in NOT_EMULATED.items():
        config.addinivalue_line("markers", f"{mark}: {reason}")


def pytest_runtest_setup(item):
    for mark, reason in NOT_EMULATED.items():
        if item.get_closest_marker(mark) and os.environ.get("KERNELWRIGHT_EMULATED") == "1":
            pytest.skip(reason)


@pytest.fixture(scope="session")
def megablocks_library(request):
    if named := os.environ.get("KERNELWRIGHT_LIBRARY"):
        return Path(named)
    backend = "auto" if torch.cuda.is_available() else "cpu"
    build = request.getfixturevalue("repository")
    return build("build.full", "--backend", backend, "--no-verify").library


@pytest.fixture(scope="session")
def ops(megablocks_library):
    """The package, loaded from the library under test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERNELWRIGHT_LIBRARY", str(megablocks_library))
        return importlib.import_module("megablocks_ops")


@pytest.fixture(params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def device(request):
    return request.param


@pytest.fixture(params=[pytest.param("cuda", marks=NEEDS_GPU)])
def gpu(request):
    return request.param


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)
