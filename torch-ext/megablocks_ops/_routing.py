"""The seven functions that MegaBlocks' Python calls, and `route`. None of them has a gradient."""

from torch import Tensor
from torch.compiler import is_dynamo_compiling

from ._ops import ops
from ._shortcuts import shortcut

# Looked up once: on small inputs, doing so on every call is a quarter of the cost.
_exclusive_cumsum = ops.exclusive_cumsum.default
_inclusive_cumsum = ops.inclusive_cumsum.default
_histogram = ops.histogram.default
_indices = ops.indices.default
_replicate_forward = ops.replicate_forward.default
_replicate_backward = ops.replicate_backward.default
_sort = ops.sort.default
_route = ops.route.default

_try_exclusive_cumsum = shortcut("exclusive_cumsum")
_try_inclusive_cumsum = shortcut("inclusive_cumsum")
_try_indices = shortcut("indices")
_try_replicate_forward = shortcut("replicate_forward")
_try_replicate_backward = shortcut("replicate_backward")
_try_sort = shortcut("sort")


def exclusive_cumsum(x: Tensor, dim: int, out: Tensor) -> None:
    """Write to `out[r, j]` the sum of `x[r, :j]`. `dim` is 1 or -1."""
    if is_dynamo_compiling() or not _try_exclusive_cumsum(x, dim, out):
        _exclusive_cumsum(x, dim, out)


def inclusive_cumsum(x: Tensor, dim: int, out: Tensor) -> None:
    """Write to `out[r, j]` the sum of `x[r, :j + 1]`. `dim` is 1 or -1."""
    if is_dynamo_compiling() or not _try_inclusive_cumsum(x, dim, out):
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
    if is_dynamo_compiling() or not _try_indices(
        padded_bins, block_size, output_block_rows, output_block_columns, out
    ):
        _indices(padded_bins, block_size, output_block_rows, output_block_columns, out)


def replicate_forward(x: Tensor, bins: Tensor, out: Tensor) -> None:
    """Fill segment `e` of `out[r]` with `x[r, e]`. `bins` holds where the segments end."""
    if is_dynamo_compiling() or not _try_replicate_forward(x, bins, out):
        _replicate_forward(x, bins, out)


def replicate_backward(grad: Tensor, bins: Tensor, out: Tensor) -> None:
    """Write to `out[r, e]` the sum of segment `e` of `grad[r]`."""
    if is_dynamo_compiling() or not _try_replicate_backward(grad, bins, out):
        _replicate_backward(grad, bins, out)


def sort(x: Tensor, end_bit: int, x_out: Tensor, iota_out: Tensor) -> None:
    """Sort stably by the low `end_bit` bits; write the keys and their former positions."""
    if is_dynamo_compiling() or not _try_sort(x, end_bit, x_out, iota_out):
        _sort(x, end_bit, x_out, iota_out)


def route(expert_ids: Tensor, num_experts: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the sorted ids, their former positions, each expert's count, and the bins' ends.

    The results equal those of `sort`, `histogram` and `inclusive_cumsum`, in one call.
    """
    results: tuple[Tensor, Tensor, Tensor, Tensor] = _route(expert_ids, num_experts)
    return results
