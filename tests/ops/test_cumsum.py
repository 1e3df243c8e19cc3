import pytest
import torch

import megablocks_reference as reference

# Around a warp, and each dtype's tile and longest unshared row. Odd lengths misalign later rows.
SHAPES = [(0, 5), (3, 0), (1, 1), (2, 33), (3, 4096), (3, 4097), (9, 16_384), (2, 16_385)]
SHAPES += [(130, 40_001), (2, 32_768), (9, 32_769), (512, 16_400)]
SHAPES += [pytest.param((70_000, 3), marks=pytest.mark.large)]


@pytest.fixture(params=[True, False], ids=["inclusive", "exclusive"])
def inclusive(request):
    return request.param


@pytest.fixture
def cumsum(ops, inclusive):
    return ops.inclusive_cumsum if inclusive else ops.exclusive_cumsum


@pytest.mark.parametrize("dtype", [torch.int16, torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_sums_match_and_wrap(cumsum, inclusive, device, dtype, shape):
    limits = torch.iinfo(dtype)
    x = torch.randint(limits.min, limits.max, shape, dtype=dtype, device=device)
    out = torch.full_like(x, -1)
    cumsum(x, 1, out)
    reference.assert_equal(out, reference.cumsum(x, inclusive=inclusive))


def test_one_very_long_row(cumsum, inclusive, device):
    x = torch.randint(-9, 10, (1, 5_000_001), dtype=torch.int32, device=device)
    out = torch.full_like(x, -1)
    cumsum(x, -1, out)
    reference.assert_equal(out, reference.cumsum(x, inclusive=inclusive))


@pytest.mark.parametrize("dtype", [torch.int16, torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("columns", [2_200_000, 4_400_001])
def test_rows_of_more_tiles_than_a_block_looks_back_on(cumsum, inclusive, device, dtype, columns):
    limits = torch.iinfo(dtype)
    x = torch.randint(limits.min, limits.max, (2, columns), dtype=dtype, device=device)
    out = torch.full_like(x, -1)
    cumsum(x, -1, out)
    reference.assert_equal(out, reference.cumsum(x, inclusive=inclusive))


@pytest.mark.parametrize("starts", [(1, 0), (0, 1)], ids=["x", "out"])
def test_unaligned_views(cumsum, inclusive, device, starts):
    x, out = (torch.randint(9, (1, 65), device=device)[:, first : first + 64] for first in starts)
    cumsum(x, 1, out)
    reference.assert_equal(out, reference.cumsum(x, inclusive=inclusive))


def test_strided_views(cumsum, inclusive, device):
    x = torch.randint(9, (50, 4), device=device).T
    wide = torch.full((4, 100), -1, device=device)
    cumsum(x, 1, wide[:, ::2])
    reference.assert_equal(wide[:, ::2], reference.cumsum(x, inclusive=inclusive))
    assert (wide[:, 1::2] == -1).all()
