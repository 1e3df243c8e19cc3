import torch
from scale_columns import scale_columns


def test_scale_columns():
    x, weights = torch.randn(3, 320, device="cuda"), torch.randn(320, device="cuda")
    torch.testing.assert_close(scale_columns(x, weights), x * weights)
