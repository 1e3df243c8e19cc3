"""The MegaBlocks mixture-of-experts ops, for ROCm, CUDA and the CPU."""

from . import _fakes  # noqa: F401 (importing it registers them)
from ._differentiable import gmm, replicate
from ._routing import (
    exclusive_cumsum,
    histogram,
    inclusive_cumsum,
    indices,
    replicate_backward,
    replicate_forward,
    route,
    sort,
)

__all__ = [
    "exclusive_cumsum",
    "gmm",
    "histogram",
    "inclusive_cumsum",
    "indices",
    "replicate",
    "replicate_backward",
    "replicate_forward",
    "route",
    "sort",
]
