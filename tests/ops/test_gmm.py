import pytest
import torch

import megablocks_reference as reference

MODES = {"plain": {}, "trans_a": {"trans_a": True}, "trans_b": {"trans_b": True}}
MANY_SIZES = [0, 0, 19, 1, 64, 0, 130, 7, 8, 33, 2, 256, 0]
PROBLEMS = {
    "one group": ([40], 32, 24),
    "few groups": ([0, 128, 0, 65], 64, 48),
    "many groups": (MANY_SIZES, 64, 40),
    "many unaligned groups": (MANY_SIZES, 33, 7),
    "equal groups": ([24] * 5, 64, 40),
    "equal groups with gaps": ([24, 0, 24, 24, 0, 24], 64, 40),
    "tall groups": ([700, 256, 3, 0, 513, 129, 1000, 255, 640], 64, 40),
    "dozens of groups": ([0, *range(1, 100, 4), 300, 0, 48, 49], 64, 40),
    "dozens of groups, wider results": ([49, 300, 0, *range(1, 100, 4)], 40, 64),
    "fewer tokens than a padded group": ([1, 2] * 8, 8, 16),
    "no tokens": ([0, 0], 8, 8),
    "no inner dimension": ([3, 2], 0, 8),
    "no columns": ([3, 2], 8, 0),
}


@pytest.fixture(params=MODES)
def mode(request):
    return MODES[request.param]


def operands(sizes, k, n, mode, **options):
    if "trans_a" in mode:
        b_shape = (sum(sizes), n)
    else:
        b_shape = (len(sizes), n, k) if "trans_b" in mode else (len(sizes), k, n)
    a = torch.randn(sum(sizes), k, **options)
    return a, torch.randn(b_shape, **options), torch.tensor(sizes)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)
def test_overwrites_all_of_c_with_the_products(ops, device, mode, dtype, problem):
    a, b, sizes = operands(*problem, mode, dtype=dtype, device=device)
    expected = reference.gmm(a, b, sizes, **mode)
    c = a.new_full(expected.shape, torch.nan)
    assert ops.gmm(a, b, sizes, c=c, **mode) is c
    reference.assert_rounded(c, expected)


@pytest.mark.large
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_groups_of_a_real_size(ops, gpu, mode, dtype):
    sizes = [8 * size for size in MANY_SIZES]
    a, b, sizes = operands(sizes, 1024, 2048, mode, dtype=dtype, device=gpu)
    reference.assert_rounded(ops.gmm(a, b, sizes, **mode), reference.gmm(a, b, sizes, **mode))


@pytest.mark.large
@pytest.mark.parametrize("widths", [(768, 3072), (3072, 768)], ids=str)
@pytest.mark.parametrize("longest", [[], [9000], [3000, 3040]], ids=str)
def test_groups_of_random_sizes(ops, gpu, mode, widths, longest):
    """The few longest run alone, or as a batch whose addresses fall."""
    for _ in range(10):
        counts = [*longest, *(torch.rand(40) ** 2 * 900).long().tolist()]
        a, b, sizes = operands(counts, *widths, mode, dtype=torch.bfloat16, device=gpu)
        c, rows = ops.gmm(a, b, sizes, **mode), a.double().split(counts)
        if "trans_a" in mode:
            expected = [x.T @ y for x, y in zip(rows, b.double().split(counts), strict=True)]
        else:
            matrices = (b.mT if mode else b).double()
            expected = [x @ y for x, y in zip(rows, matrices, strict=True)]
        torch.testing.assert_close(
            c.flatten(0, -2).double(), torch.cat(expected), rtol=2**-7, atol=0.01
        )


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize("widths", [(40, 328), (328, 40)], ids=str)
@pytest.mark.parametrize("bad", [torch.inf, torch.nan])
def test_a_value_that_is_not_finite_stays_in_its_group(ops, device, mode, dtype, widths, bad):
    a, b, sizes = operands([*range(1, 200, 9), 3], *widths, mode, dtype=dtype, device=device)
    for tensor in (a, b) if "trans_a" in mode else (a,):
        tensor[int(sizes[:5].sum()), 0] = tensor[-4, -1] = bad
    c, expected = ops.gmm(a, b, sizes, **mode), reference.gmm(a, b, sizes, **mode)
    assert torch.equal(c.isfinite().cpu(), expected.isfinite())
    assert torch.equal(c.isnan().cpu(), expected.isnan())
    reference.assert_rounded(c.nan_to_num(0, 0, 0), expected.nan_to_num(0, 0, 0))


def test_no_groups(ops, device, mode):
    a, b, sizes = operands([], 8, 4, mode, device=device)
    expected_shape = (0, 8, 4) if "trans_a" in mode else (0, 4)
    assert ops.gmm(a, b, sizes.long(), **mode).shape == expected_shape


def test_strided_views_and_sizes_on_the_device(ops, device, mode):
    a, b, sizes = operands(MANY_SIZES, 16, 24, mode, dtype=torch.bfloat16, device=device)
    expected = reference.gmm(a, b, sizes, **mode)
    c = a.new_full(expected.mT.shape, torch.nan).mT
    strided_sizes = sizes.to(device).repeat_interleave(2)[::2]
    ops.gmm(a.mT.contiguous().mT, b.mT.contiguous().mT, strided_sizes, c=c, **mode)
    reference.assert_rounded(c, expected)


def test_autocast_changes_nothing(ops, device):
    a, b, sizes = operands([5, 9], 16, 8, {}, device=device)
    with torch.autocast(device, torch.bfloat16):
        c = ops.gmm(a, b, sizes)
    reference.assert_rounded(c, reference.gmm(a, b, sizes))


@pytest.mark.parametrize("wanted", [(0,), (1,), (0, 1)], ids=["a", "b", "both"])
def test_gradients(ops, device, mode, wanted):
    *inputs, sizes = operands(MANY_SIZES, 32, 24, mode, dtype=torch.bfloat16, device=device)
    exact = [tensor.cpu().double().requires_grad_() for tensor in inputs]
    for index in wanted:
        inputs[index].requires_grad_()
    c = ops.gmm(*inputs, sizes, **mode)
    grad = torch.randn_like(c)
    c.backward(grad)
    reference.gmm(*exact, sizes, **mode).backward(grad.cpu().double())
    for index in wanted:
        reference.assert_rounded(inputs[index].grad, exact[index].grad)


def test_second_gradients(ops, device, mode):
    def gradient_of_penalty(gmm, a, b):
        loss = gmm(a, b, sizes, **mode).square().sum()
        (grad_a,) = torch.autograd.grad(loss, a, create_graph=True)
        return torch.autograd.grad(grad_a.sum(), b)[0]

    a, b, sizes = operands([3, 0, 5], 8, 4, mode, device=device, requires_grad=True)
    expected = gradient_of_penalty(reference.gmm, a.cpu().double(), b.cpu().double())
    reference.assert_rounded(gradient_of_penalty(ops.gmm, a, b), expected)


def test_c_is_refused_only_while_a_gradient_is_wanted(ops, device):
    a, b, sizes = operands([3, 5], 8, 4, {}, device=device, requires_grad=True)
    c = a.new_empty(8, 4)
    with pytest.raises(RuntimeError, match="has no gradient"):
        ops.gmm(a, b, sizes, c=c)
    with pytest.raises(RuntimeError, match="has no gradient"):
        ops.gmm(a.detach(), b.detach(), sizes, c=c.clone().requires_grad_())
    with torch.no_grad():
        reference.assert_rounded(ops.gmm(a, b, sizes, c=c), reference.gmm(a, b, sizes))
