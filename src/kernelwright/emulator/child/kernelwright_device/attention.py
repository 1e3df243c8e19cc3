"""Attention is computed from plain ops, but its output is laid out as a GPU's fused kernels do.

The conditions are those of torch's sdp_utils.cpp, for ROCm.
"""

from __future__ import annotations

from typing import Any

import torch

OP = torch.ops.aten.scaled_dot_product_attention.default
_HALVES = (torch.float16, torch.bfloat16)


def _can_be_fused(query: torch.Tensor, *others: torch.Tensor) -> bool:
    return all(
        each.dim() == 4
        and each.numel() > 0
        and each.stride(3) == 1
        and (each.size(0), each.size(3)) == (query.size(0), query.size(3))
        for each in (query, *others)
    )


def _takes_flash(query: torch.Tensor, key: torch.Tensor, options: dict[str, Any]) -> bool:
    return (
        torch._C._get_flash_sdp_enabled()
        and query.dtype in _HALVES
        and query.size(3) <= 512
        and options.get("attn_mask") is None
        and (query.size(1) == key.size(1) or options.get("enable_gqa", False))
        and (query.size(2) == key.size(2) or not options.get("is_causal"))
    )


def _takes_efficient(query: torch.Tensor, key: torch.Tensor, options: dict[str, Any]) -> bool:
    mask = options.get("attn_mask")
    return (
        torch._C._get_mem_efficient_sdp_enabled()
        and query.dtype in (*_HALVES, torch.float32)
        and query.size(3) <= 256
        and query.size(3) % 8 == 0
        and query.size(1) == key.size(1)
        and (
            mask is None or (mask.dtype in (torch.bool, query.dtype) and mask.stride()[-1:] == (1,))
        )
    )


def _as_flash(output: torch.Tensor, query: torch.Tensor) -> torch.Tensor:
    """It keeps the strides of the query, which it first pads to a multiple of 8 in each head."""
    if not (padding := -query.size(3) % 8):
        return torch.empty_like(query).copy_(output)
    return torch.nn.functional.pad(output, (0, padding))[..., : query.size(3)]


def kernel(*arguments: Any, **keywords: Any) -> Any:
    output = OP.decompose(*arguments, **keywords)
    query, key, value = arguments[:3]
    names = (argument.name for argument in OP._schema.arguments)
    options = dict(zip(names, arguments, strict=False), **keywords)
    if not _can_be_fused(query, key, value):
        return output
    if _takes_flash(query, key, options):
        return _as_flash(output, query)
    if _takes_efficient(query, key, options):
        # Its memory goes by batch, position and head, whatever the query's does.
        return output.transpose(1, 2).contiguous().transpose(1, 2)
    return output
