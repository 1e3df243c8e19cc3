"""Each test fails with no fault in a running kernel, at the line that is marked with its name."""

import torch
import triton
import triton.language as tl
from helpers import by_block, counting, covering, double, empty, indices, narrow, zeros
from sound import exp2, product
from triton.language.extra.cuda import libdevice


def test_warps():
    double[(1,)](zeros(64), zeros(64), 64, 64, num_warps=32)  # @warps


def test_stages():
    a, out = zeros(32, 512), zeros(32, 32)
    product[(1,)](a, a, out, 512, STEP=256, num_stages=3)  # @stages


def test_none_fits():
    configs = [triton.Config({"BLOCK": 64}, num_warps=count) for count in (32, 64)]
    triton.autotune(configs, [])(double)[(1,)](zeros(64), zeros(64), 64)  # @none_fits


def test_ptx():
    exp2[(1,)](zeros(64), IS_NVIDIA=True)


def test_option():
    double[(1,)](zeros(64), zeros(64), 64, 64, maxnreg=64)  # @option


@triton.jit
def tanh(x):
    tl.store(x, libdevice.tanh(tl.load(x)))


def test_libdevice():
    tanh[(1,)](zeros(1))  # @libdevice


@triton.jit
def round_to_fp8(x):
    tl.store(x, narrow(tl.load(x)).to(tl.float32))


def test_fp8():
    round_to_fp8[(1,)](zeros(1))


def test_left_unwritten():
    x, out = counting(128), empty(128)
    by_block(128, 64)(double)[(1,)](x, out, 128)
    torch.testing.assert_close(out, 2 * x)  # @left_unwritten


@by_block(64, 128)
@triton.jit
def add_one(x, n, BLOCK: tl.constexpr):
    i = indices(BLOCK)
    tl.store(x + i, tl.load(x + i) + 1)  # @in_place


def test_in_place():
    add_one[covering(128)](x := zeros(128), 128)
    assert torch.equal(x, zeros(128) + 1)
