"""Offsets that a buffer's range drops. A comment `# @NAME` marks the line of a finding."""

import contextlib

import torch
import triton
import triton.language as tl


@triton.jit
def read_back(x, out, distance):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + (i - distance)))  # @before_the_start


@triton.jit
def read_view(x, out, start):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + (start + i - 3)))  # @read_before_a_view


@triton.jit
def add_to_view(x, distance):
    tl.atomic_add(x + (tl.arange(0, 64) - distance), 1)  # @add_before_a_view


@triton.jit
def masked(x, out, n):
    i = tl.arange(0, 256) - 3
    value = tl.load(x + i, mask=(i >= 0) & (i < n), other=0)
    tl.store(out + (i + 3), value + tl.atomic_add(x + i, 0, mask=i < -3))


@triton.jit
def discarded(x, out):
    i = tl.arange(0, 64) - 3
    tl.store(out + (i + 3), tl.where(i >= 0, tl.load(x + i), 9))


def counting(size, dtype=torch.int32):
    return torch.arange(1, size + 1, device="cuda", dtype=dtype)


@contextlib.contextmanager
def stopped():
    """A later call raises the kernel's fault."""
    with contextlib.suppress(RuntimeError):
        yield
        torch.cuda.synchronize()


def test_faults():
    out = torch.zeros(64, device="cuda", dtype=torch.int32)
    with stopped():
        # The offset of a byte is -1, which is a mask only in code that is written by hand.
        read_back[(1,)](counting(64, torch.int8), out, 1)
    with stopped():
        read_view[(1,)](counting(128)[8:], out, 0)
    with stopped():
        add_to_view[(1,)](counting(128)[8:], 2)


def test_a_masked_lane_reads_zero():
    out = torch.empty(256, device="cuda", dtype=torch.int32)
    masked[(1,)](counting(100), out, 100)
    assert out.tolist() == [0] * 3 + list(range(1, 101)) + [0] * 153


def test_a_zero_from_before_a_view_may_go_unused():
    out = torch.empty(64, device="cuda", dtype=torch.int32)
    discarded[(1,)](counting(128)[8:], out)
    assert out.tolist() == [9] * 3 + list(range(9, 70))


def test_the_fix_of_passing_the_whole_tensor():
    whole, out = counting(128), counting(64)
    read_view[(1,)](whole, out, whole[8:].storage_offset())
    assert torch.equal(out, whole[5:69])


def test_the_fix_of_using_no_buffers(monkeypatch):
    monkeypatch.setenv("AMDGCN_USE_BUFFER_OPS", "0")
    whole, out = counting(128), counting(64)
    read_back[(1,)](whole[8:], out, 3)
    assert torch.equal(out, whole[5:69])
