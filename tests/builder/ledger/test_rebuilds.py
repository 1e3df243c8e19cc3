import os
import subprocess

import pytest

from support.files import script
from support.sources import kernel

pytestmark = pytest.mark.compiles

FILES = {
    "csrc/a.cu": '#include "outer.h"\n' + kernel("a"),
    "csrc/b.cu": '#if __HIP_DEVICE_COMPILE__ || __CUDA_ARCH__\n#include "gpu.h"\n#endif\n'
    + kernel("b"),
    "csrc/host.cpp": '#include "inner.h"\n#if 0\n#include "gpu.h"\n#endif\n',
    "csrc/outer.h": '#include "inner.h"\n',
    "csrc/inner.h": "constexpr int inner = 1;\n",
    "csrc/gpu.h": "constexpr int gpu = 1;\n",
}


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(("backend", "toolchain"), [("rocm", "rocm"), ("cuda", "nvcc")])
def test_a_header_rebuilds_exactly_the_files_that_include_it(project, backend, toolchain, request):
    request.getfixturevalue(toolchain)

    def build(edits):
        return project.write(edits).run("build.full", "--backend", backend, "--no-verify").compiled

    assert build(FILES) == ["csrc/a.cu", "csrc/b.cu", "csrc/host.cpp"]
    assert build(FILES) == []
    assert build({"csrc/inner.h": "constexpr int inner = 2;\n"}) == ["csrc/a.cu", "csrc/host.cpp"]
    assert build({"csrc/gpu.h": "constexpr int gpu = 2;\n"}) == ["csrc/b.cu"]


def test_an_edit_counts_even_with_an_older_date(project):
    project.write({"csrc/a.cpp": "int one() { return 1; }"}).run("build.full", "--no-verify")
    project.write({"csrc/a.cpp": "int one() { return 2; }"})
    os.utime(project.root / "csrc/a.cpp", (1, 1))
    assert project.run("build.full", "--no-verify").compiled == ["csrc/a.cpp"]


def test_a_deleted_header_is_missed(project):
    project.write({"csrc/a.cpp": '#include "a.h"\n', "csrc/a.h": ""}).run(
        "build.full", "--no-verify"
    )
    (project.root / "csrc/a.h").unlink()
    assert project.run("build.full").places == [("missing-header", "csrc/a.cpp", 1)]


def test_another_flag_compiler_or_torch_reuses_nothing_but_another_limit_does(
    project, tmp_path, another_torch
):
    def compiled(*words, **env):
        return project.run("build.full", "--no-verify", *words, **env).compiled

    project.write({"csrc/a.cpp": "int one() { return 1; }"})
    assert compiled()
    assert not compiled("--timeout", "77", "--jobs", "1")
    project.configure('cxx-flags = ["-DNEW"]')
    assert compiled()
    compiler = script(tmp_path / "other++", 'exec c++ "$@"')
    assert compiled(CXX=compiler)
    script(compiler, 'exec c++ -O1 "$@"')
    assert compiled(CXX=compiler)
    assert compiled(**another_torch)


def test_another_target_or_hip_reuses_and_replaces_nothing(project, rocm, rocm64):
    project.write({"csrc/a.cu": kernel()})
    for words, archs in (
        (["--rocm", "7.2"], ["gfx942"]),
        (["--rocm", "6.4"], ["gfx942"]),
        (["--arch", "gfx90a;gfx1100"], ["gfx1100", "gfx90a"]),
    ):
        run = project.run("build.full", *words)
        assert run.compiled == ["csrc/a.cu"]
        assert run.report["artifacts"][0]["archs"] == archs
    assert project.run("build.full", "--rocm", "7.2").compiled == []


def test_two_sources_may_share_a_name_and_reach_outside_the_project(project):
    project.write(
        {
            "csrc/x/op.cpp": '#include "../../../shared/one.h"\nint x() { return ONE; }',
            "csrc/y/op.cpp": '#define WHICH "two.h"\n#include WHICH\nint x(); int y() { return x(); }',
            "csrc/two.h": "",
            "../shared/one.h": "#define ONE 1\n",
        }
    )
    assert project.run("build.full").compiled == ["csrc/x/op.cpp", "csrc/y/op.cpp"]


def test_a_bom_crlf_and_latin_1_bytes_pass_through_hipify_unharmed(project, rocm):
    text = f'// café\n{kernel()}const char* word = "café au lait";\n'.replace("\n", "\r\n")
    project.write({"csrc/a.cu": b"\xef\xbb\xbf" + text.encode("latin-1")})
    assert b"caf\xe9 au lait" in project.run("build.full", "--backend=rocm").library.read_bytes()


def test_a_new_header_that_shadows_another_is_noticed(project):
    project.write({"csrc/a.cpp": '#include "config.h"', "inc/config.h": ""}).configure(
        'include = ["inc"]'
    )
    assert project.run("build.each").code == 0
    shadowed = project.write({"csrc/config.h": "#error shadows\n"}).run("build.each")
    assert shadowed.places == [("build-error", "csrc/config.h", 1)]


@pytest.mark.parametrize("flags", ["-Llib -lown", "-L lib -l own", "-Llib -Wl,-l:libown.a"])
def test_a_changed_static_library_is_linked_again(project, flags):
    project.write({"csrc/a.cpp": "extern char word[]; char* f() { return word; }"})
    project.configure(f"link-flags = {flags.split()}")
    for word in ("first-word", "second-word"):
        project.write({"lib/own.cpp": f'char word[] = "{word}";'})
        subprocess.run(
            "c++ -fPIC -c own.cpp && ar r libown.a own.o", shell=True, cwd=project.root / "lib"
        )
        assert word.encode() in project.run("build.full", "--no-verify").library.read_bytes()


def assert_each_edit_reaches_the_library(project, headers):
    """Every header defines a string. Each in turn gets a new one, which the next build must hold."""

    def define(number, word):
        project.write({headers[number]: f'char text{number}[] = "{word}-{number}";\n'})

    for number in range(len(headers)):
        define(number, "first")
    assert project.run("build.full", "--no-verify").compiled == ["csrc/a.cpp"]
    for number in range(len(headers)):
        define(number, "second")
        library = project.run("build.full", "--no-verify").library
        assert f"second-{number}".encode() in library.read_bytes()


def test_includes_are_followed_through_linked_folders_and_macros(project):
    source = '#include "common/a.h"\n#define BODY "body.txt"\n#include BODY\n'
    project.write({"csrc/a.cpp": source, "lib/common/a.h": '#include "../b.h"'})
    (project.root / "csrc/common").symlink_to("../lib/common")
    assert_each_edit_reaches_the_library(project, ["csrc/body.txt", "lib/b.h"])


def test_a_macro_may_name_the_include_of_another_file(project):
    source = '#define BODY "generic/op.txt"\n#include "each_type.h"\n'
    project.write({"csrc/a.cpp": source, "csrc/each_type.h": "#include BODY\n#include FLAGGED\n"})
    project.configure("""cxx-flags = ['-DFLAGGED="other.txt"']""")
    assert_each_edit_reaches_the_library(project, ["csrc/generic/op.txt", "csrc/other.txt"])


@pytest.mark.slow
def test_a_header_with_two_names_is_included_once(project, rocm):
    source = '#include "a.h"\n#include <mine/a.h>\nstatic_assert(n == N);\n'
    project.configure('sources = ["csrc/a.cu"]\ninclude = ["."]')
    (project.root / "mine").symlink_to("csrc")
    for n in "12":
        header = f"#pragma once\n#include <cuda_runtime.h>\nconstexpr int n = {n};\n"
        project.write({"csrc/a.cu": source.replace("N", n), "csrc/a.h": header})
        assert project.run("build.each", "--backend=rocm").code == 0


@pytest.mark.slow
def test_staging_that_is_cut_short_leaves_no_header_behind(project, rocm):
    project.write({"csrc/a.cu": kernel()}).run("build.each", "--backend=rocm")
    # Staging writes this file after it has filled the mirror, and before its own record.
    (obstacle,) = (folder / "unknown-inputs" for folder in project.root.glob("build/*/demo-*"))
    obstacle.unlink()
    obstacle.mkdir()
    project.write({"csrc/a.cu": '#include "new.h"\n', "csrc/new.h": ""})
    assert project.run("build.each", "--backend=rocm").codes == ["file-system"]
    obstacle.rmdir()
    (project.root / "csrc/new.h").unlink()
    assert project.run("build.each", "--backend=rocm").codes == ["missing-header"]
