from hypothesis import given
from hypothesis import strategies as st

from kernelwright.binary.kernel_names import matches, short_names

ARGUMENTS = st.lists(st.sampled_from(["1", "true", "Tile<2, 3>", "long::" * 12 + "T"]), min_size=1)
NAMES = st.builds(
    "void {}<{}>({})".format,
    st.sampled_from(["f", "g", "(anonymous namespace)::f"]),
    ARGUMENTS.map(", ".join),
    st.sampled_from(["", "int [4]", "float*, void (*)(int)"]),
)


@given(st.sets(NAMES, max_size=6))
def test_short_names_differ_and_each_finds_its_kernel(names):
    short = short_names(names)
    assert len(set(short.values())) == len(names)
    assert all(len(each) <= 68 for each in short.values())
    assert all(matches(name, short[name]) for name in names)


def test_a_long_name_keeps_the_arguments_that_differ():
    names = [f"void gemm<{'Layout, ' * 12}{n}, float, double>(float*)" for n in (64, 128)]
    assert list(short_names([*names, "f(int)", "f(long)", "g(int)"]).values()) == [
        *("gemm...64...", "gemm...128..."),
        *("f(int)", "f(long)", "g"),
    ]


def test_names_that_differ_only_far_in_get_a_tag_that_finds_one():
    first, second = (f"_Z{'long' * 30}{n}" for n in (1, 2))
    tag = "#" + short_names([first, second])[first].partition("#")[2]
    assert (matches(first, tag), matches(second, tag)) == (True, False)
