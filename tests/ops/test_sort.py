import pytest
import torch

import megablocks_reference as reference

INTEGERS = [torch.int16, torch.int32, torch.int64]


def assert_sorts(ops, x, end_bit):
    keys, positions = x.new_full(x.shape, -1), x.new_full(x.shape, -1)
    ops.sort(x, end_bit, keys, positions)
    expected_keys, expected_positions = reference.sort(x, end_bit)
    reference.assert_equal(keys, expected_keys)
    reference.assert_equal(positions, expected_positions)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
@pytest.mark.parametrize("size", [0, 1, 33, 2048, 2049, 32_768])
@pytest.mark.parametrize("end_bit", [0, 1, 8, 9, -1, None])
def test_sorts_stably_by_the_low_bits(ops, device, dtype, size, end_bit):
    limits = torch.iinfo(dtype)
    x = torch.randint(limits.min, limits.max, (size,), dtype=dtype, device=device)
    assert_sorts(ops, x, {None: limits.bits, -1: limits.bits - 1}.get(end_bit, end_bit))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
@pytest.mark.parametrize("size", [100, 5000])
def test_extreme_keys_with_many_ties(ops, device, dtype, size):
    limits = torch.iinfo(dtype)
    choices = torch.tensor([limits.min, -1, 0, limits.max], dtype=dtype, device=device)
    assert_sorts(ops, choices[torch.randint(4, (size,))], limits.bits)


@pytest.mark.parametrize("end_bit", [8, 20])
def test_a_million_skewed_keys(ops, device, end_bit):
    x = (torch.rand(1_000_003, device=device) ** 8 * 2**end_bit).int()
    assert_sorts(ops, x, end_bit)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
def test_many_signed_keys_at_full_width(ops, device, dtype):
    limits = torch.iinfo(dtype)
    x = torch.randint(limits.min, limits.max, (40_000,), dtype=dtype, device=device)
    assert_sorts(ops, x, limits.bits)


def test_millions_of_keys_in_two_passes(ops, gpu):
    assert_sorts(ops, torch.randint(2**20, (2_000_001,), dtype=torch.int32, device=gpu), 10)


def test_strided_views(ops, device):
    x = torch.randint(16, (300,), device=device)[::3]
    out = x.new_full((100, 2), -1)
    ops.sort(x, 4, out[:, 0], out[:, 1])
    reference.assert_equal(out, torch.stack(reference.sort(x, 4), dim=1))


def test_strided_outputs_may_interleave_but_not_meet(ops, device):
    x, memory = torch.tensor([3, 1, 2], device=device), torch.zeros(8, device=device).long()
    ops.sort(x, 8, memory[0:6:2], memory[1:6:2])
    assert memory[:6].tolist() == [1, 1, 2, 2, 3, 0]
    for positions in (memory[0:6:2], memory[2::2]):
        with pytest.raises(RuntimeError, match="must not share memory"):
            ops.sort(x, 8, memory[0:6:2], positions)
