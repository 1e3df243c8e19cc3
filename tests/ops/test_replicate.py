import pytest
import torch

import megablocks_reference as reference

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
LENGTHS = {
    "no segments": [],
    "all empty": [0, 0],
    "one": [1],
    "shorter than a store": [1, 0, 2, 1, 0, 0, 3, 1, 5],
    "even": [128] * 128,
    "skewed": [0, 3, 70_000, 0, 10],
}


def ends_of(lengths, device):
    return torch.tensor(lengths, device=device).cumsum(0).int()


@pytest.mark.parametrize("dtype", [*FLOATS, torch.int16, torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("lengths", LENGTHS.values(), ids=LENGTHS)
@pytest.mark.parametrize("spare", [0, 3])
def test_forward_fills_segments_and_nothing_else(ops, device, dtype, lengths, spare):
    x = (100 * torch.randn(3, len(lengths), device=device)).to(dtype)
    ends, used = ends_of(lengths, device), sum(lengths)
    out = torch.full((3, used + spare), -1024, dtype=dtype, device=device)
    ops.replicate_forward(x, ends, out)
    reference.assert_equal(out[:, :used], reference.replicate(x, ends))
    assert (out[:, used:] == -1024).all()


@pytest.mark.parametrize("dtype", [torch.int16, torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("longest", [2, 12, pytest.param(300, marks=pytest.mark.large)])
def test_forward_on_outputs_large_enough_for_wide_stores(ops, device, dtype, longest):
    ends = ends_of([*torch.randint(longest, (500,)).tolist(), 1], device)
    used = int(ends[-1])
    x = torch.randint(1000, (700, len(ends)), dtype=dtype, device=device)
    out = x.new_full((len(x), used // 8 * 8 + 16), -1)
    ops.replicate_forward(x, ends, out)
    reference.assert_equal(out[:, :used], reference.replicate(x, ends))
    assert (out[:, used:] == -1).all()


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("lengths", LENGTHS.values(), ids=LENGTHS)
def test_backward_sums_segments(ops, device, dtype, lengths):
    grad = torch.randn(3, sum(lengths) + 3, dtype=dtype, device=device)
    ends = ends_of(lengths, device)
    out = grad.new_full((3, len(lengths)), torch.nan)
    ops.replicate_backward(grad, ends, out)
    reference.assert_rounded(out, reference.segment_sums(grad, ends))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_backward_keeps_what_a_half_precision_sum_would_lose(ops, device, dtype):
    grad = torch.ones(1, 2**20, dtype=dtype, device=device) / 64
    out = grad.new_empty(1, 1)
    ops.replicate_backward(grad, ends_of([2**20], device), out)
    assert out.item() == 2**14


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_backward_passes_on_infinity_and_nan(ops, device, dtype):
    grad = torch.tensor([[1, torch.inf, 1, torch.nan, 2]], dtype=dtype, device=device)
    out = grad.new_zeros(1, 3)
    ops.replicate_backward(grad, ends_of([2, 2, 1], device), out)
    torch.testing.assert_close(out, grad.new_tensor([[torch.inf, torch.nan, 2]]), equal_nan=True)


def test_backward_gives_equal_rows_equal_sums_wherever_they_start(ops, device):
    grad = torch.randn(20_004, device=device)
    ends, aligned, unaligned = (
        ends_of([7, 19_994], device),
        grad.new_empty(1, 2),
        grad.new_empty(4, 2),
    )
    ops.replicate_backward(grad[None], ends, aligned)
    ops.replicate_backward(grad[:20_001].repeat(4, 1), ends, unaligned)
    assert (unaligned == aligned).all()


@pytest.mark.parametrize("rows", [0, pytest.param(70_000, marks=pytest.mark.large)])
def test_no_rows_and_more_rows_than_a_grid_has(ops, device, rows):
    x = torch.randn(rows, 2, device=device, requires_grad=True)
    ends = ends_of([3, 1], device)
    grad = torch.randn(rows, 4, device=device)
    out = ops.replicate(x, ends, 4)
    out.backward(grad)
    reference.assert_equal(out, reference.replicate(x, ends))
    reference.assert_rounded(x.grad, reference.segment_sums(grad, ends))


def test_strided_input_and_unaligned_output(ops, device):
    x = torch.randn(2, 3, device=device).T
    ends = ends_of([5, 3], device)
    out = torch.zeros(25, device=device)[1:].view(3, 8)
    ops.replicate_forward(x, ends, out)
    reference.assert_equal(out, reference.replicate(x, ends))


def test_replicate_zeroes_columns_past_the_last_segment(ops, device):
    x = torch.tensor([[7, 8]], dtype=torch.int32, device=device)
    assert ops.replicate(x, ends_of([1, 2], device), 5).tolist() == [[7, 8, 8, 0, 0]]


def test_broadcast_gradient(ops, device):
    x = torch.randn(2, 3, dtype=torch.float16, device=device, requires_grad=True)
    ops.replicate(x, ends_of([400, 0, 9], device), 409).sum().backward()
    assert x.grad.tolist() == [[400, 0, 9]] * 2


def test_first_and_second_gradients_match_finite_differences(ops, device):
    x = torch.randn(2, 3, dtype=torch.float64, device=device, requires_grad=True)
    ends = ends_of([4, 0, 2], device)
    assert torch.autograd.gradcheck(lambda x: ops.replicate(x, ends, 7), x)
    assert torch.autograd.gradgradcheck(lambda x: ops.replicate(x, ends, 7), x)
