"""port.scan and port.fix, as a user runs them."""

import codecs
import os
import re
import subprocess

import pytest

from support.git import Clone
from support.project import TOOL

TRAP = "__global__ void k() { __trap(); }\n"
LAUNCH = "void launch() { k << <1, 64 >> > (); }\n"
PTX = '__device__ void f() { asm("cp.async.wait_all;"); }\n'
WIDE = "void big() { k<<<1, 64, 98304>>>(); }\n"
SETUP = """\
from setuptools import setup
from torch.utils.cpp_extension import CUDAExtension

flags = {"nvcc": ["-O3", "--use_fast_math"]}
setup(name="demo", ext_modules=[CUDAExtension("demo", ["cuda/a.cu", "b.cu"], extra_compile_args=flags)])
"""


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def diff_of(project, **env):
    command = [*TOOL, "port.fix"]
    done = subprocess.run(command, cwd=project.root, capture_output=True, env={**os.environ, **env})
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.heavy
def test_a_scan_needs_no_toolchain_and_groups_the_places_by_cause(project, tmp_path):
    project.write({"csrc/a.cu": TRAP + LAUNCH + WIDE + LAUNCH, "csrc/b.cu": LAUNCH + PTX})
    before = contents(project.root)
    run = project.run("port.scan", KERNELWRIGHT_CACHE_DIR=tmp_path / "empty", PATH="")
    assert (run.code, contents(project.root)) == (1, before)
    assert [
        (check["status"], [(f["file"], f["line"]) for f in check["findings"]])
        for check in run.report["checks"]
    ] == [
        ("fail", [("csrc/a.cu", 1)]),
        ("fail", [("csrc/b.cu", 2)]),
        ("fail", [("csrc/a.cu", 2), ("csrc/a.cu", 4), ("csrc/b.cu", 1)]),
        ("warn", [("csrc/a.cu", 3)]),
        ("pass", []),
    ]
    assert "6 to change, 4 of them with" in run.stdout
    assert run.stdout.count("Write <<< and >>> without spaces.") == 1


def test_a_comment_silences_one_finding_and_its_fix(project):
    lines = [
        TRAP.replace("\n", "  // kernelwright: ignore[cuda-only]\n"),
        "/* Kernelwright: Ignore[ hipify-miss ] since we launch by hand */\n" + LAUNCH,
        WIDE.replace("\n", "  // kernelwright: ignore[wave-mask]\n"),
        WIDE.replace("\n", "  // kernelwright: ignore\n"),
        WIDE,
    ]
    run = project.write({"csrc/a.cu": "".join(lines)}).run("port.scan")
    assert (run.code, [line for *_, line in run.places]) == (0, [4, 6])
    assert diff_of(project) == b""


@pytest.mark.heavy
def test_a_comment_at_one_shuffle_keeps_all_of_the_extension_s_as_they_are(project):
    lines = [f"v += __shfl_down(v, {step});" for step in (16, 8, 4, 2, 1)]
    code = "__device__ void f(int& v) {\n" + "\n".join(lines) + "\n}\n"
    assert diff_of(project.write({"csrc/a.cu": code})).count(b"v += warp32_shfl_down(") == 5
    silenced = code.replace("8);", "8);  // kernelwright: ignore[wave-width]")
    assert diff_of(project.write({"csrc/a.cu": silenced})) == b""


def test_a_function_of_the_same_name_in_another_source_changes_no_edit(project):
    kernel = "static __global__ void k(int* x) {{ *x = {}; }}\nvoid {}() {{ k<<<1, 64>>>(0); }}\n"
    project.write({"csrc/a.cu": kernel.format("__shfl_sync(~0u, *x, 0)", "a")})
    project.write({"csrc/b.cu": kernel.format("warpSize", "b")})
    assert b"*x = warp32_shfl_sync(" in diff_of(project)


def test_the_header_is_first_included_outside_any_braces(project):
    files = {"csrc/a.cu": '__global__ void k() {\n#include "body.h"\n}\n'}
    project.write({**files, "csrc/body.h": '#include "end.h"\n', "csrc/end.h": "__trap();\n"})
    project.run("port.fix", "--apply")
    assert (project.root / "csrc/a.cu").read_text().startswith('#include "rocm_compat.h"\n')


def test_a_source_that_is_a_link_gets_no_include_that_would_not_be_found(project):
    project.write({"real/a.txt": TRAP + LAUNCH, "csrc/b.cu": ""})
    (project.root / "csrc/a.cu").symlink_to("../real/a.txt")
    run = project.run("port.fix", "--apply")
    assert ["through a link" in finding["fix"] for finding in run.findings] == [True]
    assert (project.root / "csrc/a.cu").read_text().startswith(TRAP + "void launch() { k <<<")


@pytest.mark.heavy
def test_the_diff_applies_and_is_what_apply_writes(project, tmp_path):
    files = {
        "csrc/windows.cu": codecs.BOM_UTF8 + (TRAP + LAUNCH).replace("\n", "\r\n").encode(),
        'csrc/a "b" é/latin.cu': b"// caf\xe9\n" + (TRAP + LAUNCH).rstrip().encode(),
        "csrc/person.cu": PTX.encode(),
    }
    project.write(files)
    (project.root / "csrc/windows.cu").chmod(0o755)
    Clone(project).git("init", "-q", cwd=tmp_path)
    diff = diff_of(project, LC_ALL="C", PYTHONIOENCODING="ascii")
    assert contents(project.root) == files
    subprocess.run(["git", "apply"], input=diff, cwd=project.root, check=True)
    patched = contents(project.root)
    assert patched["csrc/windows.cu"] == (
        codecs.BOM_UTF8 + b'#include "rocm_compat.h"\r\n__global__ void k() { __trap(); }\r\n'
        b"void launch() { k <<<1, 64 >>> (); }\r\n"
    )
    assert patched['csrc/a "b" é/latin.cu'].startswith(b'// caf\xe9\n#include "../rocm_compat.h"\n')
    assert b"kernelwright" not in b"".join(patched.values())

    (project.root / "csrc/rocm_compat.h").unlink()
    run = project.write(files).run("port.fix", "--apply")
    assert (run.code, run.stdout, run.places) == (0, "", [("cuda-only", "csrc/person.cu", 1)])
    assert contents(project.root) == patched
    assert os.access(project.root / "csrc/windows.cu", os.X_OK)
    assert diff_of(project) == b""


def test_the_header_grows_and_never_replaces_one_of_the_projects(project):
    project.write({"csrc/a.cu": TRAP, "csrc/rocm_compat.h": "// mine\n"}).run("port.fix", "--apply")
    project.write({"csrc/b.cu": TRAP + "float f() { return rsqrtf(2); }\n"})
    project.run("port.fix", "--apply")
    files = contents(project.root / "csrc")
    assert (sorted(files), files["rocm_compat.h"]) == (
        ["a.cu", "b.cu", "rocm_compat.h", "rocm_compat2.h"],
        b"// mine\n",
    )
    assert files["rocm_compat2.h"].count(b"void __trap()") == 1
    assert b"rsqrtf" in files["rocm_compat2.h"]


@pytest.mark.heavy
def test_a_setup_py_is_ported_and_git_then_ignores_what_hipify_writes(project):
    project.write({"setup.py": SETUP, "cuda/a.cu": TRAP, "b.cu": "", "own.hip": ""})
    git = Clone(project).git
    git("init", "-q")
    git("add", "-A")
    run = project.run("port.fix", "--apply")
    assert (run.code, run.findings) == (0, []), run
    assert "torch.version.hip" in (project.root / "setup.py").read_text()
    written = ["b.hip", "hip/a.hip", "hip/rocm_compat.h"]
    assert git("check-ignore", "--no-index", "own.hip", *written).stdout.split() == written


def test_files_that_are_not_ours_to_edit_are_left_for_a_manual_fix(project):
    files = {"a.cu": LAUNCH.encode("utf-16"), "third_party/b.cu": LAUNCH, "../c.cu": LAUNCH}
    project.write(files).configure(f"sources = {list(files)}")
    run = project.run("port.fix", "--apply")
    reasons = [finding["fix"].rpartition("this file is ")[2][:7] for finding in run.findings]
    assert sorted(reasons) == ["UTF-16,", "another", "outside"]
    assert run.check("port.fix")["data"]["files"] == []


def test_a_folder_that_no_file_describes_is_scanned_whole(project):
    project.write({"src/a.cu": "#include <lib/b.h>\n", "include/lib/b.h": TRAP, "build/c.cu": TRAP})
    run = project.run("port.scan")
    assert run.places == [("passed-over", None, None), ("cuda-only", "include/lib/b.h", 1)]


@pytest.mark.parametrize(
    "code",
    ["int x = 0" + " + warpSize" * 6000 + ";", "__shfl(1, ( { x " * 3000],
    ids=["deep", "broken"],
)
def test_code_that_would_take_too_long_is_refused_by_name(project, code):
    run = project.write({"csrc/a.cu": TRAP + code}).run("port.scan")
    (finding,) = (finding for check in run.report["checks"] for finding in check["findings"])
    assert (run.code, finding["code"], finding["file"]) == (1, "unsupported", "csrc/a.cu")


def test_a_finding_names_its_rule_which_can_be_looked_up_and_silenced(project):
    launch = "__global__ void k() {}\nvoid f() { k << <1, 64>>>(); }"
    run = project.write({"csrc/a.cu": launch}).run("port.scan")
    assert [finding["rule"] for finding in run.findings] == ["spaced-launch"]
    assert "(rule spaced-launch)" in run.stdout
    page = project.run("port.rules", "--name", "spaced-launch").stdout
    assert ("## Why is this bad?" in page, "k<1> << <1, 64 >> > ()" in page) == (True, True)
    assert re.search(r"^spaced-launch +A kernel launch", project.run("port.rules").stdout, re.M)
    misspelt = project.run("port.rules", "--name", "spaced-lunch")
    assert (misspelt.code, "Did you mean 'spaced-launch'?" in misspelt.stderr) == (2, True)

    # Both rules have the code `hipify-miss`.
    for name, codes in (("unspaced-launch", ["hipify-miss"]), ("spaced-launch", [])):
        project.write({"csrc/a.cu": f"{launch}  // kernelwright: ignore[{name}]"})
        assert project.run("port.scan").codes == codes


@pytest.mark.heavy
def test_the_ignore_setting_silences_rules_and_codes_and_refuses_other_names(project):
    source = "__global__ void k() { __trap(); }\nvoid f() { k << <1, 64>>>(); }"
    project.write({"csrc/a.cu": source}).configure('ignore = ["Spaced-Launch"]')
    assert project.run("port.scan").codes == ["cuda-only"]
    project.configure('ignore = ["spaced-launch", "cuda-only"]').run("port.fix", "--apply")
    assert (project.root / "csrc/a.cu").read_text() == source
    run = project.configure('ignore = ["spaced-lunch"]').run("port.scan")
    assert (run.code, "Did you mean 'spaced-launch'?" in run.stderr) == (2, True)


@pytest.mark.heavy
def test_a_silenced_flag_is_not_reported_again_from_the_scripts_run(project):
    script = (
        "from setuptools import setup\nfrom torch.utils.cpp_extension import CUDAExtension\n"
        "from shared import more\n"
        "flags = ['--use_fast_math', *more]  # kernelwright: ignore[nvcc-flags]\n"
        "setup(ext_modules=[CUDAExtension('a', ['a.cu'], extra_compile_args={'nvcc': flags})])\n"
    )
    shared = "more = ['-maxrregcount=64']  # kernelwright: ignore[nvcc-flags]\n"
    run = project.write({"setup.py": script, "shared.py": shared, "a.cu": ""}).run("port.scan")
    assert (run.code, run.codes) == (0, [])
