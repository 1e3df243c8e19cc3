"""Tests that fail. `test_wrong_numbers.py` has what is to be said of each."""

import numpy as np
import pytest
import torch
from kernels import doubled, launch
from torch.testing import assert_close

COUNTS = torch.tensor([3] * 63 + [40], dtype=torch.int32)
ONES = torch.ones(64, dtype=torch.int32)
RAMP = torch.arange(1.0, 65)


def zeros(*shape):
    return torch.zeros(shape, device="cuda")


def test_shape():
    """Nothing has waited for the kernel, and the look at its result must not count as a race."""
    assert_close(doubled()[0], zeros(64))


def test_on_the_device():
    y, expected = doubled()
    assert_close(y, expected.cuda())


def test_converted_and_sliced():
    y, expected = doubled(torch.float16)
    assert_close(
        y.view(8, 16).t().cpu().float()[2:].contiguous(), expected.view(8, 16).t()[2:].float()
    )


def test_second_operand():
    y, expected = doubled()
    assert_close({"y": expected}, {"y": y.clone().cpu()})


def test_allclose():
    assert torch.allclose(doubled()[0].cpu(), doubled()[1], atol=1)


def test_equal():
    y, expected = doubled()
    is_right = y.equal(expected.cuda())
    assert is_right


def test_all():
    y, expected = doubled()
    assert (y.cpu() == expected).all()


def test_numpy():
    y, expected = doubled()
    np.testing.assert_allclose(y.cpu().numpy()[64:], expected.numpy()[64:])


def test_an_earlier_comparison():
    y, expected = doubled()
    assert not torch.equal(y.cpu(), expected)
    assert y.dim() == 2


def test_unseeded_input():
    x = torch.rand(128)
    assert_close(launch("reverse", x).cpu(), x)


def test_overwritten():
    y, expected = doubled()
    launch("reverse", y.flip(0), y)
    launch("twice", RAMP, y)
    assert_close(y.cpu(), torch.cat([2 * RAMP, expected[64:]]))


def test_torchs_op():
    y, expected = doubled()
    assert_close((y + 0).cpu(), expected)


def test_left_out():
    assert_close(launch("twice", RAMP, zeros(65)).cpu(), 2 * torch.arange(1.0, 66))


def test_changed_on_the_host():
    y = launch("twice", RAMP).cpu()
    y.numpy()[5] = 0
    assert_close(y, 2 * RAMP)


def test_atomics():
    assert_close(launch("add_up", RAMP, zeros(1)).cpu(), torch.zeros(1))


def test_too_large():
    x = torch.ones(9 << 20)
    assert_close(launch("twice", x, threads=1024)[:4].cpu(), x[:4])


def test_many_launches():
    for size in range(1, 13):
        launch("cube", torch.ones(64 * size))
    for _ in range(50):
        launch("twice", launch("reverse", RAMP))
    for _ in range(3):
        launch("cube", RAMP)
    raise KeyError("no comparison")


def test_nan_made():
    x = torch.zeros(128)
    x[100:102] = torch.inf
    assert_close(launch("twice", launch("two_nans", x, threads=128)).cpu(), torch.full((128,), 4.0))


def test_nan_made_by_a_product():
    x = torch.ones(64)
    x[1], x[6] = torch.inf, 0
    assert not launch("outer_product", x).isnan().any()


def test_nan_through_a_product():
    x = torch.ones(64)
    x[6] = -1
    assert_close(launch("outer_product", x).cpu(), torch.full((64,), 2.0))


def test_nan_of_a_function():
    assert not launch("root", RAMP - 2).isnan().any()


def test_nan_in_a_later_element():
    assert_close(launch("root", 9 - RAMP), zeros(64))


def test_nan_in_an_input():
    assert_close(launch("twice", RAMP.where(RAMP != 9, torch.nan)).cpu(), 2 * RAMP)


def test_shift():
    y = launch("twice", launch("ones_below", COUNTS).float())
    assert_close(y.cpu(), torch.tensor([14.0] * 63 + [-2]))


def test_shift_of_another_element():
    assert_close(launch("ones_below", COUNTS).cpu(), -ONES)


def test_scalar_shift():
    assert_close(launch("scalar_shift", 33 * ONES).cpu(), -ONES)


def test_wide_shift():
    assert_close(launch("wide_shift", 65 * ONES).cpu(), -ONES)


def test_masked_shift():
    assert_close(launch("masked_shift", 40 * ONES).cpu(), -ONES)


def test_shift_masked_by_caller():
    assert_close(launch("shift_masked_by_caller", 40 * ONES).cpu(), -ONES)


def test_guarded_shift():
    assert_close(launch("guarded_shift", 40 * ONES).cpu(), -ONES)


def test_rotate():
    assert_close(launch("rotate", 0 * ONES).cpu(), -ONES)


def test_narrow_sum():
    assert launch("narrow_sum", RAMP, zeros(1)).item() == RAMP.sum()


def test_narrow_sum_of_32_threads():
    assert_close(launch("narrow_sum", RAMP[:32], zeros(1), threads=32), zeros(1))


def test_wide_sum():
    assert_close(launch("wide_sum", RAMP, zeros(2)).cpu(), RAMP.view(2, 32).sum(1))


def test_sum_of_each_half():
    assert_close(launch("sum_of_each_half", RAMP, zeros(2)), zeros(2))


def test_sum_of_wave():
    assert_close(launch("sum_of_wave", RAMP, zeros(1)), zeros(1))


def test_cut_ballot():
    assert_close(launch("cut_ballot", ONES).cpu(), 64 * ONES)


def test_whole_ballot():
    assert_close(launch("whole_ballot", ONES).cpu(), ONES)


def test_ballot_of_each_half():
    assert_close(launch("ballot_of_each_half", ONES).cpu(), ONES)


def test_fp8():
    x = RAMP.to(torch.float8_e4m3fn)
    assert_close(launch("widen_fp8", x, zeros(64)).cpu(), x.float())


def test_fp8_product():
    x = torch.ones(512).to(torch.float8_e4m3fn).view(torch.int64)
    assert_close(launch("fp8_product", x, zeros(64)).cpu(), torch.full((64,), 32.0))


def test_fp8_of_the_right_kind():
    x = RAMP.to(torch.float8_e4m3fnuz)
    assert_close(launch("widen_fp8", x, zeros(64)).cpu(), -x.float())


def test_recorded_random_numbers():
    torch.manual_seed(0)
    assert_close(
        launch("twice", torch.rand(64, device="cuda"))[:2].cpu(), torch.tensor([0.8, 1.03])
    )


def test_random_numbers_on_both_sides():
    torch.manual_seed(0)
    x = torch.rand(64, device="cuda")
    assert_close(launch("twice", x).cpu(), 3 * x.cpu())


def test_no_tolerance():
    x = RAMP / 7
    assert torch.equal(launch("cube", x).cpu(), x.double().pow(3).float())


@pytest.mark.parametrize("size", [64, 128, 192])
def test_cases(size):
    assert torch.equal(launch("cube", torch.full((size,), 1.5)).cpu(), torch.ones(size))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_that_torchs_functions_are_still_its_own():
    def same(a, b):
        return torch.allclose(a, b) and torch.equal(a, b.clone())

    assert torch.jit.script(same)(RAMP, RAMP)
    assert type(torch.allclose) is type(len)
    used = torch.cuda.memory_allocated()
    assert not torch.equal(zeros(4), zeros(4) + 1)
    assert torch.cuda.memory_allocated() == used
