"""How often `gmm` asks hipBLASLt for a kernel, and which answer each product then uses."""

import pytest

from support.files import REPOSITORY
from support.hip_programs import Program

WRAPPED = ("Matmul", "MatmulAlgoGetHeuristic", "MatrixLayoutSetAttribute")


@pytest.fixture(scope="module")
def gmm(rocm, tmp_path_factory):
    flags = [f"-I{REPOSITORY}/csrc", *(f"-Wl,--wrap=hipblasLt{name}" for name in WRAPPED)]
    folder = tmp_path_factory.mktemp("searches")
    program = Program.build(rocm, "gmm_searches.hip", folder, *flags, "-lhipblaslt")

    def run(*calls, empty="none"):
        ending = program.run(empty, *calls)
        assert (ending.code, ending.faults) == (0, []), ending
        return ending.stdout.decode().splitlines()

    return run


def test_a_group_size_is_searched_once_whatever_the_other_groups_are(gmm):
    lines = gmm("half plain 8 8 5 7 5", "half plain 8 8 7 9 0 5")
    assert lines == ["2: 1 2 1", "1: 2 3 1"]


def test_no_product_gets_the_kernel_of_another_kind(gmm):
    calls = [
        *("half plain 8 8 8", "bfloat plain 8 8 8", "half trans_a 8 8 8", "half trans_b 8 8 8"),
        *("half plain 16 8 8", "half plain 8 16 8", "half plain 8 8 16", "half trans_a 8 8 16"),
        *("half plain 8 8 8 8 8 8", "half plain 8 8 8 8 8 8 8", "half plain 8 8 8 0 8 0 8 0 8"),
    ]
    numbers = range(1, len(calls) + 1)
    assert gmm(*calls, *calls) == [f"{searches}: {n}" for searches in (1, 0) for n in numbers]


def test_an_empty_search_is_an_error_each_time_but_is_not_repeated(gmm):
    error = "gmm: this hipBLASLt has no kernel for this GPU, dtype and shape"
    assert gmm(*["half plain 8 8 5"] * 2, empty="all") == [f"1: {error}", f"0: {error}"]


def test_a_batch_without_a_kernel_runs_group_by_group(gmm):
    assert gmm(*["half plain 8 8 5 5 5 5"] * 2, empty="batches") == ["2: 2 2 2 2", "0: 2 2 2 2"]


def test_only_sizes_that_were_long_unused_are_forgotten(gmm):
    often, once = "half plain 8 8 1", "half plain 8 8 2"
    sizes = " ".join(map(str, range(1, 10_001)))
    others = [call for k in range(16, 72, 8) for call in (f"half plain {k} 8 {sizes}", often)]
    lines = gmm(often, once, *others, once)
    assert set(lines[3:-1:2]) == {"0: 1"}
    assert lines[-1] == "1: 70003"
