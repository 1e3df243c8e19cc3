"""One build reports every fault that its compilers meet, each at its line."""

import re
import shutil

import pytest

from support.files import REPOSITORY


def marked_faults(root):
    for path in root.rglob("*.*"):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if mark := re.search(r"  // ([\w-]+): (.*)", line):
                yield (mark[1], str(path.relative_to(root)), number), mark[2]


def test_every_kind_and_every_occurrence_is_reported(project, rocm):
    shutil.copytree(REPOSITORY / "tests/diagnose/faults/many", project.root, dirs_exist_ok=True)
    # More than the 20 errors at which clang would stop.
    repeated = "".join(
        f"__global__ void stop{n}() {{ __trap(); }}  // cuda-only: __trap\n" for n in range(40)
    )
    with (project.root / "csrc/device.cu").open("a") as source:
        source.write(repeated)
    expected = dict(marked_faults(project.root))
    run = project.run("build.each", "--backend=rocm", "--rocm=7.2", "--arch=gfx942")
    said = {(f["code"], f["file"], f["line"]): f"{f['cause']} {f['fix']}" for f in run.findings}
    assert said.keys() == expected.keys(), run
    assert {place: said[place] for place in said if expected[place] not in said[place]} == {}


@pytest.mark.compiles
@pytest.mark.parametrize(
    ("flags", "source", "code", "words"),
    [
        ('"-isystem", "/usr/include"', "#include <cstdlib>", "missing-header", "Remove `-isystem"),
        (
            '"-std=c++14"',
            "#include <optional>\nstd::optional<int> a;\nstd::optional<int> b;",
            "cxx-standard",
            "-std=c++17",
        ),
    ],
    ids=["isystem", "std"],
)
def test_a_flag_that_breaks_the_code_is_reported_once_where_it_is_set(
    project, flags, source, code, words
):
    project.write({"csrc/a.cpp": source}).configure(f"cxx-flags = [{flags}]")
    run = project.run("build.each", "--backend=cpu")
    assert run.places == [(code, "pyproject.toml", 2)], run
    assert words in run.findings[0]["fix"]


@pytest.mark.compiles
def test_an_empty_submodule_is_named(project):
    project.configure('include = ["extern/fmt/include"]').write(
        {
            ".gitmodules": '[submodule "fmt"]\n\tpath = extern/fmt\n\turl = ../fmt.git\n',
            "csrc/a.cpp": "#include <fmt/absent.h>\n",
        }
    )
    for task in ("build.sources", "build.each"):
        (finding,) = project.run(task, "--backend=cpu").findings
        assert "extern/fmt" in finding["cause"]
        assert "git submodule update --init" in finding["fix"]
    project.write({"extern/fmt/include/fmt/core.h": ""})
    assert "submodule" not in project.run("build.each", "--backend=cpu").output
