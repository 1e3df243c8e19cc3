"""Compiling the emulator's libraries on first use, shown on libraries of a line or two."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from kernelwright.emulator import build
from kernelwright.emulator.build import HostBuild, Recipe, build_libraries
from kernelwright.emulator.errors import EmulatorFailed
from kernelwright.toolchain.host import find_host
from support.files import script

pytestmark = pytest.mark.compiles
FILES = {
    "parts/one.cpp": '#include "outer.h"\nint one() { return ONE; }',
    "parts/outer.h": '#include "parts/inner.h"',
    "parts/inner.h": "#define ONE 1",
    "two.cpp": 'int one(); extern "C" int answer() { return one() + 10; }',
}
WHOLE = Recipe("libwhole.so", ["parts/one.cpp", "two.cpp"], generated=FILES)


class Builder:
    """Builds with a compiler that lists what it compiles, in a cache with an awkward path."""

    def __init__(self, folder, monkeypatch):
        self.cache, self.calls = folder / "a $cache: here", folder / "calls"
        monkeypatch.setenv("KERNELWRIGHT_CACHE_DIR", str(self.cache))
        real = find_host(60)
        script(folder / "a $c++", f'echo "$@" >> "{self.calls}"\nexec "{real.compiler}" "$@"')
        self.host = replace(real, compiler=folder / "a $c++")

    def __call__(self, recipe, limit=60):
        return build_libraries([recipe], HostBuild(self.host, jobs=2, limit=limit))[0]

    def compiled(self):
        """The sources that were compiled since this was last asked."""
        words = self.calls.read_text().split()
        self.calls.write_text("")
        return sorted(word for word in words if word.endswith(".cpp"))


@pytest.fixture
def builder(tmp_path, monkeypatch):
    return Builder(tmp_path, monkeypatch)


def answer(library):
    return ctypes.CDLL(str(library)).answer()


def with_file(name, text):
    return replace(WHOLE, generated={**FILES, name: text})


def test_only_what_a_change_reaches_is_compiled_again(builder, monkeypatch):
    first = builder(WHOLE)
    assert (answer(first), builder.compiled()) == (11, ["parts/one.cpp", "two.cpp"])
    assert (builder(WHOLE), builder.compiled()) == (first, [])
    edited = builder(with_file("parts/inner.h", "#define ONE 2"))
    assert (answer(edited), builder.compiled()) == (12, ["parts/one.cpp"])
    assert builder(replace(WHOLE, outside="other headers")) != first
    monkeypatch.setattr(build, "_cpu_features", lambda: ["another processor"])
    assert builder(WHOLE) != first


def test_a_damaged_or_trimmed_library_is_built_again(builder):
    part = Recipe("libpart.so", ["parts/one.cpp"], generated=FILES)
    user = Recipe("libuser.so", ["two.cpp"], generated=FILES, needs=[part])
    builder(user).write_bytes(b"cut short")
    builder(part).unlink()
    builder.compiled()
    assert (answer(builder(user)), builder.compiled()) == (11, [])


def test_builds_that_race_compile_once(builder):
    with ThreadPoolExecutor() as pool:
        [library] = set(pool.map(builder, [WHOLE] * 3))
    assert (answer(library), builder.compiled()) == (11, ["parts/one.cpp", "two.cpp"])


def test_a_compile_error_is_a_failure_of_the_emulator_and_publishes_no_library(builder):
    with pytest.raises(EmulatorFailed, match=r"two\.cpp:1.*error.*undeclared_name") as raised:
        builder(with_file("two.cpp", "int answer() { return undeclared_name; }"))
    assert "undeclared_name" in raised.value.log.read_text()
    assert not [*builder.cache.rglob("*.so"), *builder.cache.rglob("draft-*")]


def test_a_cache_that_cannot_be_written_is_a_failure_of_the_emulator(builder):
    (builder.cache / "kernelwright-caches/emulator").write_text("a file is in the way")
    with pytest.raises(EmulatorFailed, match="KERNELWRIGHT_CACHE_DIR"):
        builder(WHOLE)


def test_a_compiler_that_hangs_is_a_failure_of_the_emulator(builder):
    script(builder.host.compiler, "exec sleep 600")
    with pytest.raises(EmulatorFailed, match=r"did not finish within 0\.5 s"):
        builder(WHOLE, limit=0.5)
