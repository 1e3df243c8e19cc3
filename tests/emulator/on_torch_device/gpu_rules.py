"""Where torch on a GPU differs from torch on the CPU. test_torch_device.py runs this with pytest.

It passes on an NVIDIA GPU too, where the cases for ROCm alone are skipped.
"""

import warnings
from contextlib import contextmanager

import pytest
import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close

aten = torch.ops.aten
on_rocm = pytest.mark.skipif(not torch.version.hip, reason="NVIDIA's GPUs differ")
NAN, INFINITY = float("nan"), float("inf")


def cases(table):
    return pytest.mark.parametrize("case", table.values(), ids=table)


def ones(*shape, dtype=torch.float):
    return torch.ones(shape, dtype=dtype, device="cuda")


def indices(*shape):
    return torch.zeros(shape, dtype=torch.long, device="cuda")


@cases(
    {
        "mm": (torch.int32, lambda x: x @ x),
        "mv": (torch.int64, lambda x: x @ x[0]),
        "dot": (torch.uint8, lambda x: x[0] @ x[0]),
        "bmm": (torch.int8, lambda x: torch.einsum("bij,bjk", x[None], x[None])),
        "in place": (torch.int16, lambda x: x.clone().addmm_(x, x)),
        "out": (torch.int64, lambda x: torch.mm(x, x, out=x.clone())),
        "linear": (torch.int64, lambda x: functional.linear(x, x, x[0])),
        "conv": (torch.int64, lambda x: functional.conv1d(x, x[:, None, :1], groups=4)),
        "pool": (torch.int32, lambda x: functional.max_pool2d(x[None], 2)),
        "resize": (torch.uint8, lambda x: aten.upsample_bilinear2d(x[None, None], [8, 8], False)),
        "igamma": (torch.half, lambda x: torch.igamma(x, x)),
    }
)
def test_a_dtype_that_only_the_cpus_kernel_has_is_refused(case):
    dtype, call = case
    call(ones(4, 4, dtype=dtype).cpu())
    with pytest.raises(NotImplementedError, match=r"not implemented for '\w+'"):
        call(ones(4, 4, dtype=dtype))


@cases(
    {
        "bfloat16": (torch.bfloat16, lambda x: x @ x),
        "no sum": (torch.int64, lambda x: torch.einsum("ij,ij->ij", x, x)),
        "empty": (torch.int64, lambda x: x[:0] @ x),
        "promoted": (torch.half, lambda x: torch.igamma(x, x.float())),
        "same size": (torch.uint8, lambda x: aten.upsample_bilinear2d(x[None, None], [4, 4], True)),
        "sum": (torch.bool, lambda x: x.scatter_reduce(0, x.long(), x, "sum")),
    }
)
def test_a_call_that_a_gpu_runs_is_not_refused_for_its_dtype(case):
    dtype, call = case
    x = ones(4, 4, dtype=dtype)
    assert_close(call(x).cpu(), call(x.cpu()))


def test_an_op_of_the_cpu_alone_has_no_kernel():
    with pytest.raises(NotImplementedError, match=r"aten::histogram.*'CUDA' backend"):
        torch.histogram(ones(3))


@cases(
    {
        "index_select": lambda on: ones(3).index_select(0, indices().to(on)),
        "gather": lambda on: ones(3).gather(0, indices().to(on)),
        "addmm": lambda on: torch.addmm(ones().to(on), ones(2, 2), ones(2, 2)),
        "index_add_": lambda on: ones(3).index_add_(0, indices().to(on), ones(1)),
        "searchsorted": lambda on: torch.searchsorted(ones(3), ones().to(on)),
    }
)
def test_an_op_that_checks_devices_takes_no_cpu_scalar(case):
    case("cuda")
    with pytest.raises(RuntimeError, match="same device"):
        case("cpu")


def test_other_ops_take_a_cpu_scalar():
    x, two = ones(2), torch.tensor(2.0)
    results = [two * x, torch.where(x < 0, x, two), x.masked_fill(x > 0, two), x.maximum(two)]
    assert [each.tolist() for each in results] == [[2, 2]] * 4


@cases(
    {
        "weight": lambda x, parameter: functional.layer_norm(x, [4], parameter),
        "bias": lambda x, parameter: functional.layer_norm(x, [4], None, parameter),
        "group": lambda x, parameter: functional.group_norm(x, 2, parameter),
    }
)
def test_norms_take_one_dtype(case):
    x = ones(2, 4, dtype=torch.half)
    assert case(x, ones(4).half()).dtype == torch.half
    with pytest.raises(RuntimeError, match="expected scalar type Half but found Float"):
        case(x, ones(4))
    with torch.autocast("cuda"):
        assert case(x, ones(4)).dtype == torch.float


@cases(
    {
        "layer_norm": lambda x, w: functional.layer_norm(x, [4], w[0], w[1]),
        "embedding": lambda x, w: functional.embedding(x[:, 0].long(), w),
    }
)
def test_gradients_of_16_bits_are_summed_in_float32(case):
    # In bfloat16, 256 + 1 is 256.
    x, weight = ones(1024, 4).bfloat16(), ones(2, 4).bfloat16().requires_grad_()
    case(x, weight).sum().backward()
    assert weight.grad[1].tolist() == [1024] * 4


def test_a_layer_norm_keeps_its_statistics_in_float32():
    results = torch.native_layer_norm(ones(2, 4).half(), [4], None, None, 1e-5)
    assert [each.dtype for each in results] == [torch.half, torch.float, torch.float]


BY_HEAD, BY_POSITION = (768, 256, 32, 1), (768, 32, 96, 1)


@pytest.mark.parametrize(
    ("dtype", "given", "options", "expected"),
    [
        (torch.half, BY_HEAD, {}, BY_HEAD),
        (torch.half, BY_POSITION, {}, BY_POSITION),
        (torch.bfloat16, (96, 32, 192, 1), {"is_causal": True}, (96, 32, 192, 1)),
        (torch.half, (2304, 32, 288, 1), {}, BY_POSITION),
        (torch.half, BY_HEAD, {"attn_mask": ones(8, 8).bool()}, BY_POSITION),
        (torch.float, BY_HEAD, {}, BY_POSITION),
        (torch.double, BY_POSITION, {}, BY_HEAD),
    ],
)
def test_attention_has_the_strides_of_the_kernel_that_a_gpu_takes(dtype, given, options, expected):
    memory = torch.randn(4608, device="cuda", dtype=dtype, requires_grad=True)
    query = memory.as_strided((2, 3, 8, 32), given)
    outcomes = []
    # In the order that ROCm tries them. NVIDIA's would start with cuDNN.
    fused = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION]
    for backends, strides in (([*fused, SDPBackend.MATH], expected), ([SDPBackend.MATH], BY_HEAD)):
        with sdpa_kernel(backends):
            output = functional.scaled_dot_product_attention(query, query, query, **options)
        assert output.stride() == strides
        outcomes.append((output, *torch.autograd.grad(output.sum(), memory)))
    assert_close(*outcomes, atol=0.05, rtol=0.05)


def test_flash_attention_pads_each_head():
    query = ones(2, 3, 8, 12, dtype=torch.half)
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        output = functional.scaled_dot_product_attention(query, query, query)
    assert output.stride() == (384, 128, 16, 1) and torch.equal(output, query)


@contextmanager
def deterministic(**options):
    torch.use_deterministic_algorithms(True, **options)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def backward(function, dimensions, *arguments, **options):
    def run():
        x = ones(*[4] * dimensions).requires_grad_()
        function(x, *arguments, **options).sum().backward()

    return run


NONDETERMINISTIC = {
    "adaptive_avg_pool2d_backward": backward(functional.adaptive_avg_pool2d, 3, 3),
    "adaptive_avg_pool3d_backward": backward(functional.adaptive_avg_pool3d, 4, 3),
    "adaptive_max_pool2d_backward": backward(functional.adaptive_max_pool2d, 3, 3),
    "avg_pool3d_backward": backward(functional.avg_pool3d, 4, 2),
    "fractional_max_pool2d_backward": backward(functional.fractional_max_pool2d, 3, 2, 2),
    "fractional_max_pool3d_backward": backward(functional.fractional_max_pool3d, 4, 2, 2),
    "max_pool3d_with_indices_backward": backward(aten.max_pool3d, 4, 2),
    "grid_sampler_2d_backward": backward(aten.grid_sampler, 4, ones(4, 1, 1, 2), 0, 0, False),
    "grid_sampler_3d_backward": backward(aten.grid_sampler, 5, ones(4, 1, 1, 1, 3), 0, 0, False),
    "reflection_pad1d_backward": backward(functional.pad, 2, [1] * 2, "reflect"),
    "reflection_pad3d_backward": backward(functional.pad, 4, [1] * 6, "reflect"),
    "upsample_linear1d_backward": backward(aten.upsample_linear1d, 3, [5], False),
    "upsample_bicubic2d_backward": backward(aten.upsample_bicubic2d, 4, [5, 5], False),
    "upsample_bilinear2d_aa_backward": backward(aten._upsample_bilinear2d_aa, 4, [3, 3], False),
    "upsample_bicubic2d_aa_backward": backward(aten._upsample_bicubic2d_aa, 4, [3, 3], False),
    "embedding_bag_backward": backward(
        lambda x: functional.embedding_bag(indices(2, 2), x, mode="max"), 2
    ),
    "ctc_loss_backward": backward(functional.ctc_loss, 3, indices(4, 1) + 1, [4] * 4, [1] * 4),
    "index_reduce": lambda: ones(3).index_reduce_(0, indices(3), ones(3), "amax"),
    "median CUDA": lambda: ones(3).median(0),
    "median CUDA with": lambda: ones(3).nanmedian(0),
    "_bincount": lambda: torch.bincount(indices(3), ones(3)),
    "put_": lambda: ones(3).put_(indices(2), ones(2), accumulate=True),
    "_histc": lambda: torch.histc(ones(3)),
    "nll_loss2d_forward": lambda: functional.nll_loss(ones(2, 2, 2, 2), indices(2, 2, 2)),
    "scatter_reduce_cuda_prod": lambda: ones(3).scatter_reduce(0, indices(3), ones(3), "prod"),
}


@pytest.mark.parametrize("kernel", NONDETERMINISTIC)
def test_a_nondeterministic_kernel_raises_or_warns(kernel):
    call, message = NONDETERMINISTIC[kernel], f"^{kernel}.* does not have a deterministic"
    call()
    with deterministic(), pytest.raises(RuntimeError, match=message):
        call()
    with deterministic(warn_only=True), pytest.warns(UserWarning, match=message):
        call()


@cases(
    {
        "cumsum": lambda: ones(3).cumsum(0),
        "median": lambda: ones(3).median(),
        "bincount": lambda: torch.bincount(indices(3)),
        "histc": lambda: torch.histc(indices(3), out=indices(0)),
        "index_add": lambda: ones(3).index_add(0, indices(3), ones(3)),
        "scatter_reduce": lambda: ones(3).scatter_reduce(0, indices(3), ones(3), "amax"),
        "nll_loss": lambda: functional.nll_loss(ones(2, 2), indices(2)),
        "embedding_bag": backward(lambda x: functional.embedding_bag(indices(2, 2), x), 2),
        "bilinear": backward(functional.interpolate, 4, 5, mode="bilinear"),
        "reflection_pad2d": backward(functional.pad, 3, [1] * 4, "reflect"),
    }
)
def test_a_deterministic_kernel_runs_in_that_mode(case):
    expected = case()
    with deterministic(), warnings.catch_warnings():
        warnings.filterwarnings("error", ".*deterministic")
        assert_close(case(), expected)


@pytest.mark.parametrize("dtype", [torch.float, torch.bfloat16])
def test_a_cast_to_int32_saturates(dtype):
    x = torch.tensor([NAN, INFINITY, -3e9, 2.0**31, -2.5], dtype=dtype)
    expected = [0, 2**31 - 1, -(2**31), 2**31 - 1, -2]
    assert x.cuda().int().tolist() == expected
    assert ones(2, 5, dtype=torch.int32).copy_(x.cuda()).tolist() == [expected] * 2
    assert x.to("cuda", torch.int32, non_blocking=True).tolist() == expected
    # These convert on the host.
    assert x.to("cuda", torch.int32).tolist() == x.int().tolist()
    assert x.cuda().to("cpu", torch.int32).tolist() == x.int().tolist()


@cases(
    {
        "floor": lambda a, b: a // b,
        "trunc": lambda a, b: torch.div(a, b, rounding_mode="trunc"),
        "in place": lambda a, b: a.clone().remainder_(b),
        "out": lambda a, b: torch.fmod(a, b, out=a.new_empty(0)),
        "of a number": lambda a, b: torch.remainder(7, b),
        "broadcast": lambda a, b: a[0] // b,
    }
)
def test_a_zero_among_the_divisors_does_not_raise(case):
    a, b = torch.tensor([-7, 7, 9], dtype=torch.int32), torch.tensor([2, -3, 0], dtype=torch.int32)
    assert_close(case(a.cuda(), b.cuda())[:2].cpu(), case(a[:2], b[:2]))


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_a_quotient_that_overflows_wraps_round(dtype):
    lowest = torch.iinfo(dtype).min
    x = torch.tensor([lowest, 5], dtype=dtype, device="cuda")
    assert x.div(-1, rounding_mode="trunc").tolist() == (x // -1).tolist() == [lowest, -5]
    assert (x % -1).tolist() == x.fmod(-1).tolist() == [0, 0]


@on_rocm
def test_the_remainder_of_a_division_by_zero_is_the_dividend():
    x = torch.tensor([-7, 0, 9], dtype=torch.int16, device="cuda")
    assert_close([x % 0, x.clone().fmod_(0), (x[0] % 0)], [x, x, x[0]])


def test_a_product_of_halves_may_be_kept_in_float32():
    a, total = ones(2, 2049, dtype=torch.half), ones(2, 2)
    assert torch.mm(a, a.T, out_dtype=torch.float)[0, 0] == 2049
    assert torch.bmm(a[None], a.T[None], out_dtype=torch.float)[0, 0, 0] == 2049
    torch.addmm(total, a, a.T, out_dtype=torch.float, beta=2, out=total)
    assert total[0, 0] == 2051
    for left, dtype in ((a.float(), torch.float), (a, torch.double)):
        with pytest.raises(RuntimeError, match=r"factors|out_dtype"):
            torch.mm(left, a.T, out_dtype=dtype)


def test_softmax_is_as_accurate_as_a_gpus_over_a_long_row():
    x = torch.linspace(-3, 3, 32000, device="cuda")
    exact = x.bfloat16().double().log_softmax(0)
    assert (x.bfloat16().log_softmax(0) - exact).abs().max() < 2**-5 * 1.001
    gradients = [
        torch.autograd.grad(y.log_softmax(0), y, torch.full_like(y, 0.1))[0].float()
        for y in (x.requires_grad_(), x.double())
    ]
    torch.testing.assert_close(*gradients, atol=1e-6, rtol=1e-6)
