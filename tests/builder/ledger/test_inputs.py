"""Whatever a compiler or linker read, and whatever it would now find, decides what is built again."""

import glob
import os
import shutil
import subprocess

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from kernelwright.builder.commands.search_path import is_installed
from support.files import script, write_files
from support.libraries import value_in
from support.project import Project, without_root
from support.sources import kernel
from support.stand_ins import faulty_compiler

pytestmark = pytest.mark.compiles

VALUE = 'extern "C" int value() { return V; }\n'
OPTIONAL = "#if __has_include(<extra.h>)\n#include <extra.h>\n#else\n#define V 1\n#endif\n"
FAR = '#include "ROOT/../far.h"\n'
STRINGIFY = "#define TEXT(x) #x\n#define NAME(x) TEXT(x.h)\n"


def value(project, **env):
    return value_in(project.run("build.full", "--no-verify", **env).library)


def replace_keeping_times(path, content):
    before = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def with_ccache(project, tmp_path, monkeypatch):
    monkeypatch.delenv("CCACHE_DISABLE")
    project.env["CCACHE_DIR"] = str(tmp_path / "objects")


def archive(folder, number):
    write_files(folder, {"own.cpp": f"int own() {{ return {number}; }}"})
    command = "c++ -fPIC -c own.cpp && ar r libown.a own.o && touch -d 2001-01-01 libown.a"
    subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize(
    "flags", [["-Wl,--whole-archive,lib/libown.a,--no-whole-archive"], ["-lown"], ["@link.rsp"]]
)
def test_a_static_library_counts_whatever_its_date_and_however_it_is_found(project, flags):
    project.write(
        {"csrc/a.cpp": "int own();\n#define V own()\n" + VALUE, "link.rsp": "-L lib -lown"}
    )
    project.configure(f"link-flags = {flags}")
    project.env["LIBRARY_PATH"] = f"{project.root}/other/lib:{project.root}/lib"
    for number in (1, 2):
        archive(project.root / "lib", number)
        assert value(project) == number
    archive(project.root / "other/lib", 3)
    assert value(project) == (3 if flags == ["-lown"] else 2)


def test_the_members_of_a_thin_archive_count(project):
    project.write({"csrc/a.cpp": "int own();\n#define V own()\n" + VALUE})
    project.configure('link-flags = ["lib/libthin.a"]')
    archive(project.root / "lib", 1)
    subprocess.run(["ar", "rcT", "libthin.a", "own.o"], cwd=project.root / "lib", check=True)
    assert value(project) == 1
    archive(project.root / "lib", 2)
    run = project.run("build.full", "--no-verify")
    assert (value_in(run.library), "linked again" in run.output) == (2, True)


def test_a_linker_that_lists_no_inputs_links_every_time(project, tmp_path):
    old = 'case "$*" in *-Wl,--help*) exit;; *--dependency-file*) exit 1;; esac; exec c++ "$@"'
    project.env["CXX"] = str(script(tmp_path / "c++", old))
    project.write({"csrc/a.cpp": "int own();\n#define V own()\n" + VALUE})
    project.configure('link-flags = ["lib/libown.a"]')
    for number in (1, 2):
        archive(project.root / "lib", number)
        assert value(project) == number


@pytest.mark.parametrize(
    ("name", "text", "flags", "include"),
    [
        ("flags.rsp", "-DV=N", ["@flags.rsp"], ""),
        ("f.h", "#define V N", ["-imacros", "f.h"], ""),
        ("f.h", "#define V N", ["-includef.h"], ""),
        ("inc/f.h", "#define V N", ["-Wp,-Iinc"], "#include <f.h>\n"),
        ("../far.h", "#pragma GCC system_header\n#define V N", ["-MMD", "-MFown.d"], FAR),
        ("../far.h", "#define V N", ["-Wp,-MD,own.d", "-MT", "own"], FAR),
        ("../far.h", "#define V N", [], FAR),
        ("own.specs", "*cpp:\n+ -DV=N\n", ["-specs=ROOT/own.specs"], ""),
    ],
)
def test_an_edit_that_keeps_size_and_date_counts(project, with_ccache, name, text, flags, include):
    source = include.replace("ROOT", str(project.root)) + VALUE
    project.write({"csrc/a.cpp": source, name: text.replace("N", "1")})
    project.configure(f"cxx-flags = {flags}".replace("ROOT", str(project.root)))
    assert value(project) == 1
    replace_keeping_times(project.root / name, text.replace("N", "2").encode())
    assert value(project) == 2


def test_a_touch_a_move_and_unrelated_files_rebuild_nothing(project, tmp_path):
    project.write({"csrc/a.cpp": '#include "far.h"\n' + VALUE, "../far/far.h": "#define V 1"})
    project.env["CPATH"] = str(tmp_path / "far")
    assert project.run("build.full", "--no-verify").compiled == ["csrc/a.cpp"]
    (tmp_path / "far/far.h").touch()
    project.write({"csrc/new.h": "", "csrc/notes.txt": "", "../far/other.h": "", "csrc/b.cpp": ""})
    assert project.run("build.full", "--no-verify").compiled == ["csrc/b.cpp"]
    shutil.copytree(project.root, tmp_path / "copy/demo", symlinks=True)
    moved = Project(tmp_path / "copy/demo", project.env)
    assert moved.run("build.full", "--no-verify").compiled == []


@pytest.mark.parametrize("variable", ["CPATH", "CPLUS_INCLUDE_PATH"])
def test_a_searched_folder_is_watched_by_ccache_too(project, tmp_path, with_ccache, variable):
    first, second = tmp_path / "the first folder", tmp_path / "the second folder"
    write_files(tmp_path, {"2.h": "#define V 2", "3.h": "#define V 3"})
    first.mkdir()
    second.mkdir()
    project.write({"csrc/a.cpp": OPTIONAL + VALUE}).env[variable] = f"{first}:{second}"
    assert value(project) == 1
    for number in (2, 3):
        (second / "extra.h").unlink(missing_ok=True)
        (second / "extra.h").symlink_to(f"../{number}.h")
        assert value(project) == number
    (first / "extra.h").write_text("#define V 4")
    assert project.run("build.clean").code == 0
    assert value(project) == 4


def test_a_header_that_is_installed_later_is_noticed_in_spite_of_ccache(
    project, tmp_path, with_ccache
):
    compiler = script(tmp_path / "c++", f'exec c++ -idirafter {tmp_path}/system "$@"')
    assert value(project.write({"csrc/a.cpp": OPTIONAL + VALUE}), CXX=compiler) == 1
    write_files(tmp_path, {"system/extra.h": "#define V 2"})
    assert value(project, CXX=compiler) == 2
    assert project.run("build.clean").code == 0
    (tmp_path / "system/extra.h").unlink()
    assert value(project, CXX=compiler) == 1
    assert project.run("build.clean").code == 0
    write_files(tmp_path, {"system/extra.h": "#define V 3"})
    assert value(project, CXX=compiler) == 3


def test_a_header_that_is_edited_during_its_compile_is_compiled_again(
    project, tmp_path, with_ccache
):
    far = tmp_path / "far.h"
    far.write_text("#define V 1")
    compiler = faulty_compiler(tmp_path / "c++", f'c++ "$@"; echo "#define V 2" > {far}; exit')
    project.write({"csrc/a.cpp": f'#include "{far}"\n' + VALUE})
    assert [value(project, CXX=compiler) for _ in range(2)] == [1, 2]


def test_an_emptied_object_is_compiled_again(project):
    library = (
        project.write({"csrc/a.cpp": "#define V 1\n" + VALUE})
        .run("build.full", "--no-verify")
        .library
    )
    replace_keeping_times(next(library.parent.glob("obj/*.o")), b"")
    assert value(project) == 1


def test_sources_whose_short_digests_collide_have_objects_of_their_own(project):
    project.write({"csrc/op2244/kernel.cpp": "#error broken", "csrc/op5368/kernel.cpp": ""})
    assert list(project.run("build.each").statuses.values()) == ["fail", "pass"]


def test_a_folder_is_not_installed_for_its_name_alone(tmp_path):
    write_files(tmp_path, {"rocm/include/hip/hip_version.h": ""})
    root = tmp_path / "rocm-kernels"
    assert not is_installed(root / "csrc", root, [tmp_path / "rocm"])
    assert not is_installed(root / "csrc", root, [tmp_path])
    assert is_installed(tmp_path / "rocm/include/hipcub", root, [])


@pytest.mark.parametrize(
    "opening",
    [
        '/* two\nlines */ #include "v.h"',
        '# /* c */ include "v.h"',
        '#import "v.h"',
        '#inc\\\nlude "v.h"',
        "#include <next.h>",
        STRINGIFY + "#include NAME(v)",
        STRINGIFY + "#include NAME(../../beside/v)",
        STRINGIFY + "#if __has_include(NAME(v))\n#define V 7\n#endif",
        "#include <ends_with_own.h>",
    ],
    ids=range(9),
)
def test_any_valid_way_to_a_header_works(project, tmp_path, opening):
    files = {
        "csrc/a.cpp": f"{opening}\n{VALUE}",
        "csrc/v.h": "#define V 7\n".encode("utf-16"),
        "csrc/next.h": "#if __has_include_next(<only_later.h>)\n#define V 7\n#endif\n",
        "later/only_later.h": "",
        "../beside/v.h": "#define V 7\n",
        "../far/ends_with_own.h": "#include <v.h>\n",
    }
    assert value(project.write(files).configure('include = ["later"]'), CPATH=tmp_path / "far") == 7


def test_a_header_that_the_scan_misses_is_still_translated(project, rocm):
    source = f"{STRINGIFY}#include NAME(parts/own)\n{kernel()}"
    header = '#include "../more.h"\n#include <cuda_runtime.h>\n'
    project.write(
        {"csrc/a.cu": source, "csrc/parts/own.h": header, "csrc/more.h": "#include <cuda_fp16.h>\n"}
    )
    assert project.run("build.each", "--backend=rocm").code == 0
    assert (project.root / "csrc/parts/own.h").read_text() == header


def test_deleting_all_below_the_build_folder_spares_the_originals(project):
    files = {"csrc/a.cpp": "#define V 1\n" + VALUE, "data/kept.txt": "", "csrc/more/kept.txt": ""}
    assert value(project.write(files)) == 1
    for path in glob.glob(f"{project.root}/build/**/*.txt", recursive=True):  # noqa: PTH207
        os.unlink(path)  # noqa: PTH108
    assert all((project.root / name).exists() for name in files)


def test_no_other_program_can_follow_a_link_to_a_folder_during_a_build(project, tmp_path):
    look = (
        f"(cd {project.root} && find -L build/kernelwright/*/tree -name '*.txt') > {tmp_path}/seen"
    )
    compiler = faulty_compiler(tmp_path / "c++", f"{look}; cp src/data/kept.txt {tmp_path}")
    project.write({"csrc/a.cpp": "#define V 1\n" + VALUE, "data/kept.txt": "kept"})
    assert value(project, CXX=compiler) == 1
    assert [(tmp_path / name).read_text() for name in ("seen", "kept.txt")] == ["", "kept"]


def test_a_script_that_globs_the_whole_project_gets_no_copies(project):
    setup = (
        "import glob, setuptools\nfrom torch.utils.cpp_extension import CppExtension\n"
        "setuptools.setup(ext_modules=[CppExtension('d', glob.glob('**/a.cpp', recursive=True))])"
    )
    project.write({"setup.py": setup, "csrc/a.cpp": "int a;"})
    assert [project.run("build.full", "--no-verify").compiled for _ in "12"] == [["csrc/a.cpp"], []]


def test_dot_dot_leads_out_of_the_linked_folder(project):
    files = {
        "lib/common/a.h": '#include "../v.h"',
        "lib/v.h": "#define V 1",
        "csrc/v.h": "#define V 2",
    }
    project.write({"csrc/a.cpp": '#include "common/a.h"\n' + VALUE, **files})
    (project.root / "csrc/common").symlink_to("../lib/common")
    assert value(project) == 1


def test_loops_of_links_end(project):
    header = '#pragma once\n#include "self/v.h"\n#include "up/csrc/v.h"\nconstexpr int V = 1;\n'
    project.write({"csrc/a.cpp": '#include "v.h"\n' + VALUE, "csrc/v.h": header})
    (project.root / "csrc/self").symlink_to(".")
    (project.root / "csrc/up").symlink_to("..")
    assert value(project) == 1


def test_a_chain_of_2000_includes_gets_the_compilers_answer(project):
    chain = {f"csrc/h{n}.h": f'#include "h{n + 1}.h"\n' for n in range(2000)}
    project.write(
        {**chain, "csrc/h2000.h": "#include <torch/extension.h>\n", "csrc/a.cpp": '#include "h0.h"'}
    )
    assert "nested" in project.run("build.each").findings[0]["cause"]


def test_a_name_that_is_not_ascii_works_in_the_c_locale(project):
    project.write({"csrc/a.cpp": '#include "é.h"\n' + VALUE, "csrc/é.h": "#define V 1"})
    project.env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert value(project) == 1
    assert project.write({"csrc/é.h": "#error broken"}).run("build.full").codes == ["build-error"]


def test_an_unreadable_header_fails_only_if_it_is_needed(project):
    project.write({"csrc/a.cpp": '#ifdef USE\n#include "shut.h"\n#endif\n', "csrc/shut.h": ""})
    (project.root / "csrc/shut.h").chmod(0)
    assert project.run("build.each", program=without_root()).code == 0
    run = project.configure('cxx-flags = ["-DUSE"]').run("build.each", program=without_root())
    assert (run.code, "Permission denied" in run.output) == (1, True)


def test_a_response_file_that_names_itself_is_refused(project):
    project.write({"csrc/a.cpp": "", "a.rsp": "@a.rsp @a.rsp"}).configure('cxx-flags = ["@a.rsp"]')
    assert project.run("build.sources").places == [("bad-settings", "a.rsp", None)]


# Each header sets one digit of the value. Several folders may have it, and the first one counts.
DIGITS = """\
#define TEXT(x) #x
#define NAME(x) TEXT(x.h)
#include "a.h"
#include NAME(b)
#include <asks.h>
int own();
extern "C" int value() { return a + 10 * b + 100 * c + 1000 * own() + 10000 * FLAG; }
"""
ASKS = "#if __has_include(<c.h>)\n#include <c.h>\n#else\nconstexpr int c = 0;\n#endif\n"
NUMBERS = st.integers(1, 9)
EDITS = st.one_of(
    st.tuples(
        st.sampled_from(["write", "write", "link", "delete"]),
        st.sampled_from(["demo/csrc", "demo/inc", "far"]),
        st.sampled_from("abc"),
        NUMBERS,
    ),
    st.tuples(st.sampled_from(["flag", "archive", "damage"]), st.just(""), st.just(""), NUMBERS),
)


def apply(top, kind, folder, name, number):
    path, text = top / folder / f"{name}.h", f"constexpr int {name} = {number};\n"
    if kind == "write" and path.is_file() and not path.is_symlink():
        replace_keeping_times(path, text.encode())
    elif kind in ("write", "link", "delete"):
        path.unlink(missing_ok=True)
        write_files(top, {f"targets/{name}{number}": text})
        if kind != "delete":
            (os.symlink if kind == "link" else shutil.copy)(top / f"targets/{name}{number}", path)
    elif kind == "flag":
        (top / "demo/flags.rsp").write_text(f"-DFLAG={number}")
    elif kind == "archive":
        archive(top / "demo/lib", number)
    else:
        for made in top.glob("demo/build/*/*/obj/*.o"):
            replace_keeping_times(made, b"")


@settings(max_examples=3, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(st.lists(st.lists(EDITS, min_size=1, max_size=3), min_size=5, max_size=5))
def test_after_any_edits_the_library_behaves_as_a_clean_build(
    tmp_path_factory, with_ccache, rounds
):
    top = tmp_path_factory.mktemp("edits")
    last = {f"last/{name}.h": f"constexpr int {name} = 0;" for name in "ab"}
    write_files(top, {**last, "far/asks.h": ASKS, "demo/inc/keep": "", "demo/csrc/a.cpp": DIGITS})
    env = {"CPATH": f"{top}/far:{top}/last", "CCACHE_DIR": str(top / "objects")}
    project = Project(top / "demo", env).configure(
        'include = ["inc"]\ncxx-flags = ["@flags.rsp"]\nlink-flags = ["-Llib", "-lown"]'
    )
    clean = "c++ -shared -fPIC -Icsrc -Iinc @flags.rsp csrc/a.cpp -Llib -lown -o ../clean.so"
    for edits in [[("flag", "", "", 1), ("archive", "", "", 1)], *rounds]:
        for edit in edits:
            apply(top, *edit)
        subprocess.run(clean, shell=True, cwd=project.root, env=os.environ | env, check=True)
        assert value(project) == value_in(top / "clean.so")
