"""Kernels that use gfx950's direct loads, transposing reads and scaled conversions."""

import pytest
import torch
import triton
import triton.language as tl


@triton.jit
def product(a, b, c, rows, depth: tl.constexpr, size: tl.constexpr):
    i, k = tl.arange(0, size), tl.arange(0, 64)
    total = tl.zeros((size, size), tl.float32)
    for start in range(0, depth, 64):
        left = tl.load(a + i[:, None] * depth + (start + k), mask=i[:, None] < rows, other=0.0)
        total = tl.dot(left, tl.load(b + (start + k)[:, None] * size + i), total)
    tl.store(c + i[:, None] * size + i, total, mask=i[:, None] < rows)


@triton.jit
def through_fp8(x, out):
    i = tl.arange(0, 256)
    tl.store(out + i, tl.load(x + i).to(tl.float8e4nv).to(tl.float32))


@pytest.mark.parametrize(
    ("dtype", "read"), [(torch.float16, "tr_b16"), (torch.float8_e4m3fn, "tr_b8")]
)
def test_a_pipelined_product(monkeypatch, dtype, read):
    monkeypatch.setenv("TRITON_HIP_USE_ASYNC_COPY", "1")
    torch.manual_seed(0)
    a, b = torch.randint(-4, 5, (50, 320)).float(), torch.randint(-4, 5, (320, 64)).float()
    c = torch.empty(50, 64, device="cuda")
    kernel = product[(1,)](a.to(dtype).cuda(), b.to(dtype).cuda(), c, 50, 320, 64, num_stages=3)
    assert " lds" in kernel.asm["amdgcn"]
    assert read in kernel.asm["amdgcn"]
    assert torch.equal(c.cpu(), a @ b)


def test_a_conversion_to_fp8_saturates():
    x, out = torch.linspace(-600, 600, 256), torch.empty(256, device="cuda")
    assert "v_cvt_scalef32" in through_fp8[(1,)](x.cuda(), out).asm["amdgcn"]
    assert torch.equal(out.cpu(), x.clamp(-448, 448).to(torch.float8_e4m3fn).float())
