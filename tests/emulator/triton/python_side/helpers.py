"""What the cases share, and functions that their kernels call from another file."""

import torch
import triton
import triton.language as tl


def zeros(*shape, dtype=None):
    return torch.zeros(shape, dtype=dtype, device="cuda")


def empty(size):
    return torch.empty(size, device="cuda")


def counting(size):
    return torch.arange(size, dtype=torch.float32, device="cuda")


def by_block(*sizes, **options):
    return triton.autotune([triton.Config({"BLOCK": size}) for size in sizes], ["n"], **options)


def covering(size):
    return lambda meta: (triton.cdiv(size, meta["BLOCK"]),)


@triton.jit
def indices(BLOCK: tl.constexpr):
    return tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)


@triton.jit
def unmasked(x, i):
    return tl.load(x + i)  # @other_file


@triton.jit
def narrow(value):
    return value.to(tl.float8e4b15)  # @fp8


@triton.jit
def double(x, out, n, BLOCK: tl.constexpr):  # @refused
    i = indices(BLOCK)
    tl.store(out + i, 2 * tl.load(x + i, mask=i < n), mask=i < n)
