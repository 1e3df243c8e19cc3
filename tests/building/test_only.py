"""--only: some sources or extensions, and never a library of some sources."""

from pathlib import Path

import pytest

from kernelwright.project.model import Extension, Source
from kernelwright.project.only import chosen_sources
from support.sources import MODULE

NAMES = ["csrc/a.cu", "csrc/sub/b[1].cu", "csrc/sub/ops_cuda.cpp", "c.cpp"]
FILES = {
    "csrc/a.cpp": "static_assert(FLAG == 2);\nint b();\nint a() { return b(); }\n",
    "csrc/b.cpp": "int b() { return 1; }\n",
}


@pytest.mark.parametrize(
    ("patterns", "chosen"),
    [
        (["a.cu"], [0]),
        (["./csrc/a.cu", "/demo/c.cpp"], [0, 3]),
        (["*.cu"], [0, 1]),
        (["csrc/sub/"], [1, 2]),
        (["sub"], [1, 2]),
        (["sub/b[1].cu"], [1]),
        (["*_cuda*"], [2]),
        (["ops_cuda"], [0, 1, 2, 3]),
        (["ops_c???"], [0, 1, 2, 3]),
        (["a"], []),
    ],
)
def test_what_a_pattern_chooses(patterns, chosen):
    sources = tuple(Source(Path("/demo", name)) for name in NAMES)
    extension = Extension("ops_cuda", Path("/demo"), sources)
    assert chosen_sources(extension, patterns) == tuple(sources[index] for index in chosen)


def test_a_dot_is_the_folder_that_you_are_in(tmp_path, monkeypatch):
    sources = tuple(Source(tmp_path / name) for name in NAMES)
    (tmp_path / "csrc/sub").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "csrc/sub")
    extension = Extension("ops", tmp_path, sources)
    assert chosen_sources(extension, ["."]) == sources[1:3]
    assert chosen_sources(extension, ["../a.cu"]) == sources[:1]


def test_a_pattern_that_matches_nothing_is_refused(project):
    run = project.write(FILES).run("build.each", "--only", "a.cpp,csrc/bb.cpp")
    assert run.code == 2
    assert "'csrc/bb.cpp' matches nothing. The project has csrc/b.cpp" in run.output


@pytest.mark.compiles
def test_some_sources_build_with_the_projects_flags_and_are_never_importable(project):
    def importable():
        return list(project.root.glob("build/kernelwright/*/demo.json"))

    project.write({**FILES, "csrc/c.cpp": "#error"}).configure('cxx-flags = ["-DFLAG=2"]')
    assert list(project.run("build.each", "--only=a.cpp").statuses) == ["build.each:csrc/a.cpp"]
    for task in ("build.incremental", "build.full"):
        run = project.run(task, "--only=a.cpp", "--strict")
        assert (run.code, run.report["artifacts"], importable()) == (0, [], []), run
    assert project.run("build.full", "--only=c.cpp").code == 1

    assert project.write({"csrc/c.cpp": ""}).run("build.full").compiled == [
        "csrc/b.cpp",
        "csrc/c.cpp",
    ]
    assert importable()
    project.write({"csrc/b.cpp": "int b() { return 2; }\n"})
    assert project.run("build.full", "--only=b.cpp").compiled == ["csrc/b.cpp"]
    assert not importable()


@pytest.mark.slow
def test_tests_get_the_whole_of_the_chosen_extension_and_no_other(project):
    setup = (
        "from setuptools import setup\nfrom torch.utils.cpp_extension import CppExtension as E\n"
        "setup(ext_modules=[E('good', ['a.cpp', 'b.cpp']), E('bad', ['c.cpp'])])\n"
    )
    project.write({"setup.py": setup, "a.cpp": MODULE, "b.cpp": "", "c.cpp": "#error"})
    run = project.run("test.run", "--only=b.cpp", "--command", "python -c 'import good'")
    assert run.compiled == ["a.cpp", "b.cpp"]
