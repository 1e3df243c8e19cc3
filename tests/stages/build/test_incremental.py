import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelwright.stages.build.incremental import smallest_failing
from support.sources import kernel
from support.stand_ins import faulty_compiler


def functions(*names):
    return {
        f"csrc/{index}.cpp": f"int {name}() {{ return 0; }}\n" for index, name in enumerate(names)
    }


@given(st.sets(st.integers(0, 29), min_size=1, max_size=4))
def test_narrowing_finds_exactly_the_culprits(culprits):
    assert smallest_failing(range(30), culprits.issubset) == sorted(culprits)


@pytest.mark.compiles
def test_files_that_pass_alone_and_fail_together_are_narrowed(project):
    project.write(functions("a", "twice", "b", "c", "twice", "d"))
    assert project.run("build.each").code == 0
    run = project.run("build.incremental")
    assert (run.code, run.codes) == (1, ["duplicate-symbol"])
    assert run.check("build.incremental:all")["data"]["smallest_failing_set"] == [
        "csrc/1.cpp",
        "csrc/4.cpp",
    ]


@pytest.mark.compiles
def test_the_stages_compile_each_file_once(project, tmp_path):
    counting = faulty_compiler(tmp_path / "c++", f"echo >> {tmp_path}/count")
    project.write(functions("a", "b", "c")).configure('sets = [["csrc/2.cpp", "csrc/0.cpp"]]')
    run = project.run("build.each", "build.incremental", "build.full", "--no-verify", CXX=counting)
    assert run.code == 0
    assert "build.incremental:csrc/2.cpp+csrc/0.cpp" in run.output
    assert (tmp_path / "count").read_text() == "\n" * 3


@pytest.mark.compiles
def test_one_bad_file_stops_no_other(project):
    # Two are broken, so that one is left waiting in whichever order they are compiled.
    project.write({**functions("a", "b", "c"), "csrc/0.cpp": "broken", "csrc/2.cpp": "broken"})
    run = project.run("build.each", "--jobs=1")
    assert list(run.statuses.values())[:3] == ["fail", "pass", "fail"]
    assert run.places == [("build-error", f"csrc/{number}.cpp", 1) for number in (0, 2)]


@pytest.mark.compiles
def test_torchs_own_loader_builds_a_copy_and_its_errors_map_back(project):
    files = {
        "csrc/0.cpp": "int b(); int a() { return b() + sizeof TEXT; }",
        "csrc/1.cpp": "int b() { return 1; }",
    }
    project.write(files).configure("""cxx-flags = ['-DTEXT="$a b"']\nsets = [["csrc/0.cpp"]]""")
    run = project.run("build.incremental", "--loader", "torch")
    assert list(run.statuses.values()) == ["pass", "pass"], run
    run = project.write({"csrc/1.cpp": "\nbroken"}).run("build.full", "--loader", "torch")
    assert run.places == [("build-error", "csrc/1.cpp", 2)]


def test_torchs_own_loader_is_not_asked_to_cross_build(project, rocm):
    run = project.write({"csrc/a.cu": kernel()}).run(
        "build.full", "--backend=rocm", "--loader=torch"
    )
    assert run.statuses == {"build.full:rocm": "skip"}
