import pytest
import torch

import megablocks_reference as reference


@pytest.mark.parametrize("dtype", [torch.int16, torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("shape", [(0,), (0, 4), (3, 0), (33,), (5, 16_384), (2, 70_001)], ids=str)
@pytest.mark.parametrize("num_bins", [0, 1, 128, 8192, 8193])
def test_counts_values_in_range_and_ignores_the_rest(ops, device, dtype, shape, num_bins):
    x = torch.randint(-2, num_bins + 2, shape, dtype=dtype, device=device)
    reference.assert_equal(ops.histogram(x, num_bins), reference.histogram(x, num_bins))


def test_all_tokens_in_one_bin(ops, device):
    x = torch.full((3_000_000,), 2, dtype=torch.int32, device=device)
    assert ops.histogram(x, 4).tolist() == [0, 0, 3_000_000, 0]


def test_wide_values_are_not_truncated_into_range(ops, device):
    x = torch.tensor([1, 2**32 + 1, -(2**32) + 1], device=device)
    assert ops.histogram(x, 2).tolist() == [0, 1]


def test_more_bins_than_the_dtype_has_values(ops, device):
    x = torch.tensor([-1, 0, 32_767], dtype=torch.int16, device=device)
    reference.assert_equal(ops.histogram(x, 70_000), reference.histogram(x, 70_000))


def test_strided_view(ops, device):
    x = torch.randint(8, (100, 6), device=device).T[::2]
    reference.assert_equal(ops.histogram(x, 8), reference.histogram(x, 8))
