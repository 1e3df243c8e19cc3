"""torch.compile on the emulator, with the functions of `compiled/`."""

from pathlib import Path

import pytest

from support.triton_projects import marked_lines, triton_project

SOURCES = Path(__file__).with_name("compiled")
LINES = marked_lines(SOURCES)
CHECK = "test.run:rocm:tests"


@pytest.fixture(scope="module")
def cases(tmp_path_factory, rocm):
    return triton_project(SOURCES, tmp_path_factory.mktemp("compiled"))


def run_tests(project, files):
    # A cache folder inside the project, whose files are not its source.
    command = f"env TORCHINDUCTOR_CACHE_DIR={project.root / 'own'} pytest {files}"
    return project.run("test.run", "--backend=rocm", "--command", command)


@pytest.fixture(scope="module")
def first(cases):
    return run_tests(cases, "functions.py")


def text_at(run, name):
    [found] = [each for each in run.findings if (each["file"], each["line"]) == LINES[name]]
    return f"{found['cause']} {found['fix']}"


def test_compiled_functions_give_the_results_of_eager_ones(first):
    counts = first.check(CHECK)["data"]
    assert (counts["passed"], counts["failed"], len(first.findings)) == (4, 0, len(LINES)), first
    assert "torch.compile ran without HIP graphs" in first.check(CHECK)["summary"]


def test_a_fault_in_a_generated_kernel_is_at_the_users_line(first):
    assert "torch.compile wrote this kernel" in text_at(first, "bad_index")


def test_a_users_kernel_keeps_its_lines_and_has_each_configuration_checked(first):
    assert "Its configuration was BLOCK=128" in text_at(first, "configuration")


def test_no_choice_is_kept(cases, first):
    assert list(cases.root.glob("own/fxgraph/*"))
    assert not [*cases.root.glob("own/*/*.best_config"), *cases.root.glob("own/cache/*")]


@pytest.mark.slow
def test_a_run_from_the_cache_says_the_same(cases, first):
    second = run_tests(cases, "functions.py rarer.py")
    assert second.check(CHECK)["data"]["passed"] == 7, second
    [refusal] = [each for each in second.findings if each not in first.findings]
    assert "cpp_wrapper" in refusal["cause"] and len(second.findings) == len(LINES) + 1
    assert "ran without HIP graphs" in second.check(CHECK)["summary"]
