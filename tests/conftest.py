import gc
import os
import shutil
from pathlib import Path
from types import MappingProxyType

import pytest
from hypothesis import settings

from kernelwright.base.versions import release
from kernelwright.toolchain import cuda
from support.files import REPOSITORY
from support.project import Project
from support.stand_ins import stand_in_torch
from support.tools import unavailable

pytest_plugins = ["support.tiers"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# What the developer's shell has set must not decide a test.
for name in (
    "ROCM_HOME",
    "PYTORCH_ROCM_ARCH",
    "TORCH_CUDA_ARCH_LIST",
    "GITHUB_ACTIONS",
    "MAX_JOBS",
    *("CXXFLAGS", "CFLAGS", "CPPFLAGS", "LDFLAGS"),
    "PYTHONDONTWRITEBYTECODE",
):
    os.environ.pop(name, None)
os.environ["CCACHE_DISABLE"] = "1"
# Emulating takes seconds, so only the tests that are about it ask for it, with --emulate.
os.environ["KERNELWRIGHT_EMULATE"] = "never"


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported lives to the end. Searching it for garbage again and again takes seconds."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(autouse=True)
def ccache_for_hip(request, monkeypatch):
    """Many tests compile the same kernel, for seconds each. ccache spares all but the first."""
    uses_hip = {"rocm", "rocm64"}.intersection(request.fixturenames)
    if uses_hip and not request.node.get_closest_marker("no_ccache"):
        monkeypatch.delenv("CCACHE_DISABLE")


@pytest.fixture
def ccache(monkeypatch):
    if not shutil.which("ccache"):
        unavailable("ccache is not installed")
    monkeypatch.delenv("CCACHE_DISABLE", raising=False)


def fetched(version, folder):
    run = Project(folder).run("toolchain.fetch", "--rocm", version, "--strict")
    if run.code:
        unavailable(f"HIP {version} is not available: {run.output}")
    return Path(run.check("toolchain.fetch")["data"]["root"])


@pytest.fixture(scope="session")
def rocm(tmp_path_factory):
    return fetched("7.2", tmp_path_factory.mktemp("fetch"))


@pytest.fixture(scope="session")
def rocm64(tmp_path_factory):
    return fetched("6.4", tmp_path_factory.mktemp("fetch"))


@pytest.fixture(scope="session")
def nvcc():
    import torch

    toolkits = cuda.find_all(Path(torch.__file__).parent.parent)
    if own := release(torch.version.cuda):
        toolkits = [toolkit for toolkit in toolkits if toolkit.release[0] == own[0]]
    if not toolkits:
        unavailable("no CUDA toolkit that suits this torch")
    return toolkits[0]


@pytest.fixture(scope="session")
def rocm_torch(tmp_path_factory):
    """The variables of a stand-in for a ROCm torch. Shared, so that it is probed only once."""
    site = tmp_path_factory.mktemp("rocm-torch")
    return MappingProxyType(stand_in_torch(site, hip="7.2.1", cuda=None))


@pytest.fixture(scope="session")
def another_torch(tmp_path_factory):
    """The variables of a stand-in for another build of this torch."""
    site = tmp_path_factory.mktemp("another-torch")
    return MappingProxyType(stand_in_torch(site, git_version="another"))


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.delenv("KERNELWRIGHT_BUILD_DIR", raising=False)
    (tmp_path / "demo").mkdir()
    return Project(tmp_path / "demo")


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """Runs a task on this repository's own extension."""
    runner = Project(tmp_path_factory.mktemp("repository"))
    return lambda task, *words: runner.run(task, "--project", REPOSITORY, *words)
