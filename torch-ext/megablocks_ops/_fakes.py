"""What each op returns when it is traced, or given meta tensors."""

from collections.abc import Callable

import torch

from ._ops import add_op_namespace_prefix, ops

_OPS_THAT_WRITE_THEIR_ARGUMENTS = (
    "exclusive_cumsum",
    "inclusive_cumsum",
    "indices",
    "replicate_forward",
    "replicate_backward",
    "sort",
    "gmm",
)


def _return_nothing(*args: object) -> None:
    return None


def _histogram(x: torch.Tensor, num_bins: int) -> torch.Tensor:
    return x.new_empty((*x.shape[:-1], num_bins), dtype=torch.int32)


def _route(expert_ids: torch.Tensor, num_experts: int) -> tuple[torch.Tensor, ...]:
    per_token = (expert_ids.new_empty(expert_ids.shape) for _ in range(2))
    per_expert = (expert_ids.new_empty((num_experts,), dtype=torch.int32) for _ in range(2))
    return (*per_token, *per_expert)


def _register(name: str, fake: Callable[..., object]) -> None:
    if not hasattr(ops, name):
        raise ImportError(
            f"The library has no op '{name}', so it was built from older sources.\n"
            "Build it again with `invoke build.full`.",
            name=__package__,
        )
    torch.library.register_fake(add_op_namespace_prefix(name), fake)


_register("route", _route)
_register("histogram", _histogram)
for _name in _OPS_THAT_WRITE_THEIR_ARGUMENTS:
    _register(_name, _return_nothing)
