import torch

# isort: split
# This registers the op. It comes second, since it needs torch's libraries.
import row_sums_cuda  # noqa: F401


def test_row_sums():
    x = torch.randn(3, 500, device="cuda")
    torch.testing.assert_close(torch.ops.demo.row_sums(x), x.sum(1))
