"""A pytest plugin: which tier each test is in, and the check that it keeps to it."""

import os
import re
import sys
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

from kernelwright.machine.torch import find_torch

COMPILING_FIXTURES = {"rocm", "nvcc", "repository", "megablocks_library", "rocm_torch"}
SLOW_FIXTURES = {"rocm64", "slurm", "nox"}
# Signs of what needs each mark, in the log that the dynamic loader writes for a process.
SIGNS = {
    "compiles": re.compile(rb"transferring control: (.*/)?(cc1|clang|cicc|cudafe).*"),
    "heavy": re.compile(rb"calling init: .*/libtorch_python\.so"),
}
LOADER_LOGS = pytest.StashKey[Path]()


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_configure(config):
    folder = tempfile.TemporaryDirectory(prefix="loader-logs-")
    config.stash[LOADER_LOGS] = Path(folder.name)
    config.add_cleanup(folder.cleanup)
    # Each file goes to one worker, so that its fixtures are made once. This cannot be in
    # `addopts`, since tests/ops also runs without xdist.
    if config.getoption("dist", None) == "load":
        config.option.dist, config.option.loadscopereorder = "loadfile", False


def marks_of(item):
    return {mark.name for mark in item.iter_markers()}


def add_tier_marks(item, case_number):
    if (mark := item.get_closest_marker("slow_after")) and case_number > mark.args[0]:
        item.add_marker("slow")
    given = item.callspec.params.values() if hasattr(item, "callspec") else ()
    # A test that runs with each toolchain takes the name of its fixture as a parameter.
    if SLOW_FIXTURES.intersection(item.fixturenames) or "rocm64" in given:
        item.add_marker("slow")
    if COMPILING_FIXTURES.intersection(item.fixturenames) or "slow" in marks_of(item):
        item.add_marker("compiles")
    if not marks_of(item) & {"compiles", "heavy"}:
        item.add_marker("quick")


def leave_out_slow_tests(config, items):
    named = {(config.invocation_params.dir / arg.split("::")[0]).resolve() for arg in config.args}
    slow = {item for item in items if "slow" in marks_of(item) and item.path not in named}
    config.hook.pytest_deselected(items=list(slow))
    items[:] = [item for item in items if item not in slow]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    cases = Counter()
    for item in items:
        cases[item.function] += 1
        add_tier_marks(item, cases[item.function])
    if not config.getoption("slow") and "slow" not in config.getoption("markexpr"):
        leave_out_slow_tests(config, items)
    if hasattr(config, "workerinput"):
        # Files that compile go first, so that no worker starts a long one when the rest are done.
        long = {item.path for item in items if "compiles" in marks_of(item)}
        items.sort(key=lambda item: item.path not in long)


@cache
def cache_torchs_facts():
    """With an empty cache, whichever test came first would import torch for them."""
    find_torch(Path(sys.executable), 300)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    if "compiles" in marks_of(item):
        return (yield)
    cache_torchs_facts()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CXX", "this-test-needs-the-compiles-mark")
        # Every process below the test then says what it runs and loads, however it was started.
        patch.setenv("LD_DEBUG", "files")
        patch.setenv("LD_DEBUG_OUTPUT", os.fspath(item.config.stash[LOADER_LOGS] / "process"))
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item):
    try:
        return (yield)
    finally:
        logged = b""
        for log in item.config.stash[LOADER_LOGS].iterdir():
            logged += log.read_bytes()
            log.unlink()
        for mark, sign in SIGNS.items():
            if (found := sign.search(logged)) and not marks_of(item) & {mark, "compiles"}:
                line = os.fsdecode(found[0])
                pytest.fail(f"This test needs @pytest.mark.{mark}: {line}", pytrace=False)
