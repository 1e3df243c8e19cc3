import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from kernelwright.base.versions import release
from kernelwright.toolchain import cuda
from support.files import REPOSITORY
from support.project import Project
from support.tools import unavailable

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


NEED_A_COMPILER = {"rocm", "rocm64", "nvcc", "repository", "megablocks_library"}


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if NEED_A_COMPILER.intersection(item.fixturenames) or item.get_closest_marker("slow"):
            item.add_marker("compiles")
    if config.getoption("slow") or "slow" in config.getoption("markexpr"):
        return
    named = {(config.invocation_params.dir / arg.split("::")[0]).resolve() for arg in config.args}
    left_out = {i for i in items if i.get_closest_marker("slow") and i.path not in named}
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(autouse=True)
def no_compiler_unless_marked(request, monkeypatch):
    """A test that builds without the `compiles` mark fails, so the quick tier stays quick."""
    if not request.node.get_closest_marker("compiles"):
        monkeypatch.setenv("CXX", "this-test-needs-the-compiles-mark")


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
        unavailable(f"HIP {version} cannot be had: {run.output}")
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
