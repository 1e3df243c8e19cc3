"""The pre-push check refuses what a build would fail, and excuses only this machine's faults."""

import re
import shutil

import pytest

from support.files import script
from support.git import Clone
from support.sources import kernel
from support.stand_ins import faulty_compiler

pytestmark = pytest.mark.compiles

SETTINGS = "[tool.kernelwright]\n"
FILES = {"csrc/a.cpp": "int a() { return 1; }\n", "csrc/b.cpp": "int b() { return 2; }\n"}
SETUP = """\
from setuptools import setup
from torch.utils.cpp_extension import CppExtension
import helper
setup(ext_modules=[CppExtension("demo", ["csrc/a.cpp"], extra_compile_args=helper.flags)])
"""


@pytest.fixture
def create(project, tmp_path):
    return lambda files: Clone.create(project, tmp_path / "remote", {**FILES, **files})


def refusal(clone, **env):
    pushed = clone.push(check=False, **env)
    assert pushed.returncode, pushed.stdout
    return pushed.stdout


def test_it_links_and_checks_the_symbols(create):
    clone = create({})
    clone.commit({"csrc/a.cpp": "int b() { return 1; }"})
    assert "[duplicate-symbol]" in refusal(clone)
    clone.commit({"csrc/a.cpp": "int oom_kill(); int a() { return oom_kill(); }"})
    assert "[undefined-symbol]" in refusal(clone)
    clone.commit({**FILES, "pyproject.toml": SETTINGS + 'link-flags = ["-lcustom"]'})
    assert "The library custom was not found" in refusal(clone)


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("deleted", "setting", "source"),
    [
        ("csrc/forced.h", 'cxx-flags = ["-include", "csrc/forced.h"]', ""),
        ("csrc/named.h", """cxx-flags = ['-DOWN="named.h"']""", "#include OWN\n"),
        ("notes/target.md", "", '#include "alias.h"\n'),
        ("csrc/hip/util.h", "", '#include "hip/util.h"\n'),
        ("csrc/bits/mine.h", "", "#include <bits/mine.h>\n"),
    ],
)
def test_a_deleted_header_refuses_the_push(project, create, deleted, setting, source):
    project.write({deleted: "", "csrc/a.cpp": ""})
    (project.root / "csrc/alias.h").symlink_to("../notes/target.md")
    clone = create({"csrc/a.cpp": source, "pyproject.toml": SETTINGS + setting})
    (project.root / deleted).unlink()
    clone.commit({})
    assert "[missing-header]" in refusal(clone)


def test_sources_that_no_longer_make_an_extension_refuse_the_push(project, create):
    clone = create({})
    (project.root / "csrc").rename(project.root / "crsc")
    clone.commit({})
    assert "This commit holds no extension" in refusal(clone)
    shutil.rmtree(project.root / "crsc")
    clone.commit({})
    assert "not checked" in clone.push().stdout


def test_a_condition_that_the_user_put_before_the_check_stays(project, create):
    clone = create({})
    hook = project.root / ".git/hooks/pre-push"
    hook.write_text(hook.read_text().replace("\ncheck . ", '\n[ -n "$QUICK" ] || check . '))
    assert project.run("hooks.install", "--timeout=99").code == 0
    clone.commit({"csrc/a.cpp": "#error broken"})
    assert ("--timeout=99" in hook.read_text(), "[build-error]" in refusal(clone)) == (True, True)
    assert "build-error" not in clone.push(QUICK="1").stdout


@pytest.mark.slow
def test_a_file_that_a_script_reads_is_built_for(create):
    helper = "flags = open('flags.yaml').read().split()"
    clone = create({"setup.py": SETUP, "helper.py": helper, "flags.yaml": "-O2"})
    clone.commit({"flags.yaml": "-Dint=nothing"})
    assert "[build-error]" in refusal(clone)


def test_a_broken_commit_is_refused_though_the_remote_has_it(create):
    clone = create({"csrc/b.cpp": "#error broken"})
    assert "[build-error]" in clone.push("main:topic", check=False).stdout
    clone.commit({"README.md": "words"})
    assert "[build-error]" in refusal(clone)


@pytest.mark.slow
def test_a_list_that_cmake_reads_is_read_at_each_push(create):
    lists = "cmake_minimum_required(VERSION 3.19)\nproject(demo CXX)\n"
    lists += "file(STRINGS list sources)\nadd_library(demo SHARED ${sources})"
    clone = create({"CMakeLists.txt": lists, "list": "csrc/a.cpp\n", "csrc/b.cpp": "#error"})
    clone.push("main:topic")
    clone.commit({"list": "csrc/a.cpp\ncsrc/b.cpp\n"})
    assert "csrc/b.cpp:1: [build-error]" in refusal(clone)


@pytest.mark.slow
def test_a_file_of_this_machine_that_cmake_or_a_script_reads_is_refused(project, create):
    local = project.root.resolve() / "local"
    files = {f"local/{name}": "" for name in ("included", "configured", "opened")}
    clone = create({".gitignore": "local/", **files})
    lists = f"""
        cmake_minimum_required(VERSION 3.19)
        project(demo CXX)
        include({local}/included)
        configure_file({local}/configured made.h)
        add_library(demo SHARED csrc/a.cpp)
    """
    clone.commit({"CMakeLists.txt": lists})
    assert re.findall(r"reads \S*/(\w+), outside", refusal(clone)) == ["configured", "included"]
    (project.root / "CMakeLists.txt").unlink()
    clone.commit({"setup.py": SETUP, "helper.py": f"flags = open('{local}/opened').readlines()"})
    assert re.findall(r"reads \S*/(\w+), outside", refusal(clone)) == ["opened"]


@pytest.mark.slow
def test_a_dependency_that_cmake_puts_among_the_sources_is_fetched_for_each_push(project, create):
    lists = """
        cmake_minimum_required(VERSION 3.19)
        project(demo CXX)
        include(FetchContent)
        FetchContent_Declare(dep URL ${CMAKE_SOURCE_DIR}/csrc SOURCE_DIR ${CMAKE_SOURCE_DIR}/dep)
        FetchContent_MakeAvailable(dep)
        add_library(demo SHARED dep/a.cpp)
    """
    clone = create({"CMakeLists.txt": lists, "dep/.gitkeep": ""})
    assert "PASS " in clone.push("main:topic").stdout
    clone.commit({"csrc/a.cpp": "#error broken"})
    assert "dep/a.cpp:1: [build-error]" in refusal(clone)


def test_a_strict_hook_lets_notes_and_web_pages_through(project, create):
    clone = create({})
    assert project.run("hooks.install", "--strict", GIT_CONFIG_GLOBAL="/dev/null").code == 0
    clone.git("notes", "add", "-m", "a note")
    clone.git("switch", "--orphan", "gh-pages")
    clone.commit({"index.html": "", "downloads/1/example.cpp": ""})
    clone.git("switch", "main")
    said = clone.push("refs/notes/commits", "gh-pages").stdout
    assert said.count("not checked: this commit holds no extension") >= 2


def test_a_link_that_leaves_the_commit_is_broken_unless_it_leads_to_the_system(project, create):
    clone = create({".gitignore": "local/", "local/a.h": "", "../beside/a.h": "", "own/a.h": ""})
    links = {
        "absolute.h": project.root / "local/a.h",
        "relative.h": "../../../../../../local/a.h",
        "folder": project.root.parent / "beside",
        "chained.h": "folder/a.h",
        "system.h": "/usr/include/stdio.h",
        "inside.h": "../own/a.h",
    }
    for name, target in links.items():
        (project.root / "csrc" / name).symlink_to(target)
    headers = [name if name.endswith(".h") else f"{name}/a.h" for name in links]
    clone.commit({f"csrc/{n}.cpp": f'#include "{header}"\n' for n, header in enumerate(headers)})
    blamed = re.findall(r"\[missing-header\] csrc/(\S+) is a link", said := refusal(clone))
    assert sorted(blamed) == ["absolute.h", "chained.h", "folder", "relative.h"]
    assert re.findall(r"PASS +\S+csrc/(\d)", said) == ["4", "5"]


def test_a_file_of_this_machine_is_refused_however_the_build_comes_to_it(project, create):
    local = ["flag.h", "absolute.h", "climbed.h", "forced.h", "script.ld"]
    installed = {".venv/pyvenv.cfg": "", ".venv/include/env.h": "", "../library/library.h": ""}
    files = {".gitignore": "local/\n.venv/", "../beside.h": "", **installed}
    clone = create({**files, **{f"local/{name}": f"/* {name} */" for name in local}})
    top = project.root.resolve()
    headers = ("flag.h", f"{top}/local/absolute.h", "../../../../../../local/climbed.h")
    headers += (f"{top.parent}/beside.h", "env.h", "library.h", "/usr/include/stdio.h")
    settings = f"""
        include = ["{top}/local", "{top}/.venv/include", "{top.parent}/library"]
        cxx-flags = ["-include", "{top}/local/forced.h"]
        link-flags = ["{top}/local/script.ld"]
    """
    source = "".join(f'#include "{header}"\n' for header in headers)
    clone.commit({"csrc/a.cpp": source, "pyproject.toml": SETTINGS + settings})
    read = re.findall(r"The build reads \S*/(\S+), outside the commit", refusal(clone))
    assert set(read) == {*local, "beside.h"}


def test_the_commits_own_words_and_flags_are_not_blamed_on_the_machine(create):
    clone = create({})
    clone.commit({"csrc/a.cpp": 'static_assert(false, "oom_kill event: No space left on device");'})
    assert "[build-error]" in refusal(clone)
    clone.commit(
        {
            "csrc/a.cpp": "#include <vector>",
            "pyproject.toml": SETTINGS + 'cxx-flags = ["-nostdinc++"]',
        }
    )
    assert "compiles on its own" in refusal(clone)


@pytest.mark.slow
def test_for_rocm_too_only_a_part_that_the_machine_lacks_is_excused(create, rocm):
    headers = (
        "cuda_fp166.h",
        "ATen/cuda/NoSuchThing.h",
        "ATen/hip/NoSuchThing.h",
        "miopen/own.h",
        "rocwmma/rocwmma.hpp",
    )
    clone = create({"csrc/miopen/own.h": ""})
    (clone.project.root / "csrc/miopen/own.h").unlink()
    files = {f"csrc/{n}.cpp": f"#include <{header}>\n" for n, header in enumerate(headers)}
    clone.commit(
        {
            **files,
            "csrc/k.cu": kernel(),
            "csrc/5.cpp": "#define device_count 5\n#include <c10/cuda/CUDAFunctions.h>\n",
        }
    )
    lines = [line.split() for line in refusal(clone).splitlines()]
    statuses = {words[1].rpartition("/")[2]: words[0] for words in lines if words[0].isupper()}
    assert [statuses[f"{n}.cpp"] for n in range(6)] == [*["FAIL"] * 4, "SKIP", "FAIL"]


def test_a_compile_that_takes_too_long_refuses_the_push_and_the_next_goes_on_from_there(
    project, create, tmp_path
):
    hang = tmp_path / "hang"
    slow = faulty_compiler(
        tmp_path / "c++", f'case "$*" in *b.cpp*) [ -e {hang} ] && sleep 999;; esac'
    )
    clone = create({})
    assert project.run("hooks.install", "--timeout=5").code == 0
    clone.commit({"csrc/a.cpp": "int edited;"})
    hang.touch()
    assert re.search(r"TIMEOUT +\S+csrc/b.cpp", refusal(clone, CXX=str(slow)))
    hang.unlink()
    assert re.findall(r"PASS +\S+csrc/(\S+)", clone.push(CXX=str(slow)).stdout) == ["b.cpp"]


def test_verify_runs_on_request_and_on_the_emulator(create, rocm):
    settings = SETTINGS + 'verify = "check.py"\n'
    clone = create({"csrc/k.cu": kernel(), "check.py": "", "pyproject.toml": settings})
    clone.commit({"check.py": "import os; exit('on ' + os.environ['KERNELWRIGHT_DEVICE'])"})
    clone.push(KERNELWRIGHT_EMULATE="auto")
    clone.commit({"pyproject.toml": settings + "prepush-verify = true"})
    assert "fails on an emulated gfx942: on cuda" in refusal(clone, KERNELWRIGHT_EMULATE="auto")


def test_lines_that_the_user_added_to_the_hook_still_run_and_get_the_refs(project, create):
    clone = create({})
    hook = project.root / ".git/hooks/pre-push"
    rest = hook.read_text().partition("\n")[2]
    script(hook, f'echo added above\n{rest}echo "added below: $(cut -d" " -f1)"')
    for option in ("--strict", "--timeout=99"):
        assert project.run("hooks.install", option).code == 0
    said = clone.push("main:topic").stdout
    assert [
        said.count(text)
        for text in ("added above", "check.prepush: pass", "added below: refs/heads/main")
    ] == [1] * 3
    assert "--strict" not in hook.read_text()
