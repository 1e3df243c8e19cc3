"""What each op should give, worked out with torch's own operators. Nothing here needs a build.

Inputs may be on any device; results are on the CPU, and floating-point ones are float64.
"""

import torch
from torch import Tensor


def cumsum(x: Tensor, *, inclusive: bool) -> Tensor:
    wide = x.cpu().long()
    sums = wide.cumsum(-1)
    return (sums if inclusive else sums - wide).to(x.dtype)


def histogram(x: Tensor, num_bins: int) -> Tensor:
    values = x.cpu().long()
    # Values out of range go to an extra bin, which is then dropped.
    values = values.where((values >= 0) & (values < num_bins), num_bins)
    counts = values.new_zeros((*x.shape[:-1], num_bins + 1))
    return counts.scatter_add(-1, values, torch.ones_like(values))[..., :num_bins].int()


def _owners(ends: Tensor) -> Tensor:
    """Return the segment of every position before the last end."""
    lengths = torch.diff(ends.cpu().long(), prepend=torch.zeros(1, dtype=torch.int64))
    return torch.arange(len(ends)).repeat_interleave(lengths)


def indices(padded_bins: Tensor, block_size: int, columns: int) -> Tensor:
    """Return the indices of the block rows that some expert owns."""
    experts = _owners(padded_bins // block_size)
    return (experts[:, None] * columns + torch.arange(columns)).flatten().short()


def replicate(x: Tensor, bins: Tensor) -> Tensor:
    """Return the columns that some segment owns."""
    return (x.cpu().double() if x.is_floating_point() else x.cpu())[:, _owners(bins)]


def segment_sums(x: Tensor, bins: Tensor) -> Tensor:
    owners = _owners(bins)
    sums = torch.zeros((x.shape[0], len(bins)), dtype=torch.float64)
    return sums.index_add(1, owners, x.cpu().double()[:, : len(owners)])


def sort(x: Tensor, end_bit: int) -> tuple[Tensor, Tensor]:
    keys = x.cpu()
    compared = keys if end_bit == 8 * x.element_size() else keys & (2**end_bit - 1)
    positions = compared.argsort(stable=True)
    return keys[positions], positions.to(x.dtype)


def route(expert_ids: Tensor, num_experts: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    counts = histogram(expert_ids, num_experts)
    end_bit = max(1, (num_experts - 1).bit_length())
    return *sort(expert_ids, end_bit), counts, cumsum(counts, inclusive=True)


def gmm(
    a: Tensor, b: Tensor, batch_sizes: Tensor, trans_a: bool = False, trans_b: bool = False
) -> Tensor:
    sizes = [int(size) for size in batch_sizes]
    groups = a.cpu().double().split_with_sizes(sizes)
    b = b.cpu().double()
    if trans_a:
        pairs = zip(groups, b.split_with_sizes(sizes), strict=True)
        return torch.stack([left.T @ right for left, right in pairs])
    matrices = b.mT if trans_b else b
    return torch.cat([rows @ matrix for rows, matrix in zip(groups, matrices, strict=True)])


def assert_equal(actual: Tensor, expected: Tensor) -> None:
    """Compare exactly: for integers, and for floats that were only copied."""
    actual = actual.cpu().double() if actual.is_floating_point() else actual.cpu()
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def assert_rounded(actual: Tensor, expected: Tensor) -> None:
    """Allow one rounding to the dtype of `actual`, and the error of sums kept in float32."""
    scale = float(expected.detach().abs().max()) if expected.numel() else 0.0
    rounding = torch.finfo(actual.dtype).eps
    torch.testing.assert_close(actual.cpu().double(), expected, rtol=rounding, atol=1e-5 * scale)
