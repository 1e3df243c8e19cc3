"""The seven functions that MegaBlocks' Python calls, and `route`. None of them has a gradient."""

from torch import Tensor

from ._ops import ops

# Each op is looked up once. On small inputs, a lookup per call is a quarter of the call's time.
_exclusive_cumsum = ops.exclusive_cumsum.default
_inclusive_cumsum = ops.inclusive_cumsum.default
_histogram = ops.histogram.default
_indices = ops.indices.default
_replicate_forward = ops.replicate_forward.default
_replicate_backward = ops.replicate_backward.default
_sort = ops.sort.default
_route = ops.route.default


def exclusive_cumsum(x: Tensor, dim: int, out: Tensor) -> None:
    """Write to `out[r, j]` the sum of `x[r, :j]`. `dim` is 1 or -1."""
    _exclusive_cumsum(x, dim, out)


def inclusive_cumsum(x: Tensor, dim: int, out: Tensor) -> None:
    """Write to `out[r, j]` the sum of `x[r, :j + 1]`. `dim` is 1 or -1."""
    _inclusive_cumsum(x, dim, out)


def histogram(x: Tensor, num_bins: int) -> Tensor:
    """Count, for each row of `x`, how often each of `range(num_bins)` occurs."""
    counts: Tensor = _histogram(x, num_bins)
    return counts


def indices(
    padded_bins: Tensor,
    block_size: int,
    output_block_rows: int,
    output_block_columns: int,
    out: Tensor,
) -> None:
    """Write the column of every block of the block-sparse expert matrix, row by row."""
    _indices(padded_bins, block_size, output_block_rows, output_block_columns, out)


def replicate_forward(x: Tensor, bins: Tensor, out: Tensor) -> None:
    """Fill segment `e` of `out[r]` with `x[r, e]`. `bins` holds where the segments end."""
    _replicate_forward(x, bins, out)


def replicate_backward(grad: Tensor, bins: Tensor, out: Tensor) -> None:
    """Write to `out[r, e]` the sum of segment `e` of `grad[r]`."""
    _replicate_backward(grad, bins, out)


def sort(x: Tensor, end_bit: int, x_out: Tensor, iota_out: Tensor) -> None:
    """Sort stably by the low `end_bit` bits; write the keys and their former positions."""
    _sort(x, end_bit, x_out, iota_out)


def route(expert_ids: Tensor, num_experts: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the sorted ids, their former positions, each expert's count, and the bins' ends.

    The results equal those of `sort`, `histogram` and `inclusive_cumsum`, in one call.
    """
    results: tuple[Tensor, Tensor, Tensor, Tensor] = _route(expert_ids, num_experts)
    return results
