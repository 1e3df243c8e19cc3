import ctypes
import os

import torch

library = ctypes.CDLL(os.environ["KERNELWRIGHT_LIBRARY"])


def test_shares():
    x = torch.ones(3, 40, device="cuda")
    x[2, :32] = 0
    x[:2, 32:] = 0
    totals, y = torch.empty(3, device="cuda"), torch.empty_like(x)
    library.shares(*(ctypes.c_void_p(each.data_ptr()) for each in (x, totals, y)), *x.shape)
    torch.testing.assert_close(y, x / x.sum(1, keepdim=True))
