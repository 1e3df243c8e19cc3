"""The table of GPU targets, and what follows from a name that has no row."""

import pytest

from kernelwright.knowledge import gpu_targets


@pytest.mark.parametrize(
    ("generic", "members", "others"),
    [
        ("gfx9-generic", "gfx900 gfx906 gfx90c", "gfx908 gfx90a gfx942 gfx1030"),
        ("gfx9-4-generic", "gfx942 gfx950", "gfx90a gfx906"),
        ("gfx10-3-generic", "gfx1030 gfx1036", "gfx1010 gfx1100"),
        ("gfx11-generic", "gfx1100 gfx1151 gfx1153", "gfx1030 gfx1201"),
    ],
)
def test_generic_code_runs_on_the_members_that_llvm_lists(generic, members, others):
    archs = f"{members} {others}".split()
    assert [arch for arch in archs if gpu_targets.runs_generic(arch, generic)] == members.split()


@pytest.mark.parametrize(
    ("arch", "lanes", "kilobytes"),
    [("gfx950:xnack-", 64, 160), ("gfx9-4-generic", 64, 64), ("gfx1399", 32, 64)],
)
def test_any_spelling_has_a_wave_size_and_shared_memory(arch, lanes, kilobytes):
    assert (gpu_targets.wave_size(arch), gpu_targets.lds_bytes(arch)) == (lanes, kilobytes << 10)
