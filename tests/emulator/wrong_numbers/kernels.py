"""Launches the kernels of csrc/cases.cu."""

import ctypes
import os

import torch

LIBRARY = ctypes.CDLL(os.environ["KERNELWRIGHT_LIBRARY"])


def launch(name, x, out=None, threads=64):
    x = x.cuda()
    out = torch.zeros_like(x) if out is None else out
    pointers = (ctypes.c_void_p(each.data_ptr()) for each in (x, out))
    LIBRARY[f"run_{name}"](*pointers, x.numel() // threads, threads)
    return out


def doubled(dtype=torch.float32):
    """A result, and a reference on the host that differs from it at [70]."""
    x = torch.arange(128, dtype=dtype)
    expected = 2 * x
    expected[70] = -1
    return launch("twice" if dtype == torch.float32 else "twice_half", x), expected
