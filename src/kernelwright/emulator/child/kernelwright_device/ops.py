"""Kernels for the few ops of torch that do on a GPU what their CPU kernels cannot."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from . import attention, products

aten = torch.ops.aten
# Its kernels stay registered for as long as it lives.
_LIBRARY = torch.library.Library("aten", "IMPL")
# The CPU's softmax rounds 16-bit values along the way, and its backward pass adds a long row in
# sequence. Tests that pass on a GPU allow for neither error, so these compute in a wider type.
_FORWARD_DTYPES = {torch.float16: torch.float32, torch.bfloat16: torch.float32}
_BACKWARD_DTYPES = {**_FORWARD_DTYPES, torch.float32: torch.float64}


def _softmax(op: Any) -> Callable[..., Any]:
    def kernel(x: torch.Tensor, dim: int, half_to_float: bool) -> Any:
        wide = x.to(_FORWARD_DTYPES.get(x.dtype, x.dtype))
        result = op.out(wide, dim, False, out=wide.new_empty(0))
        return result if half_to_float else result.to(x.dtype)

    return kernel


def _softmax_backward(op: Any) -> Callable[..., Any]:
    def kernel(gradient: torch.Tensor, output: torch.Tensor, dim: int, dtype: torch.dtype) -> Any:
        gradient, output = (
            x.to(_BACKWARD_DTYPES.get(x.dtype, x.dtype)) for x in (gradient, output)
        )
        # The two ops give their `out` argument different names.
        out = {op.out._schema.arguments[-1].name: gradient.new_empty(0)}
        return op.out(gradient, output, dim, gradient.dtype, **out).to(dtype)

    return kernel


def _check_device(tensor: torch.Tensor) -> None:
    if not tensor.is_cuda:
        found = f"found at least two devices, cuda:0 and {tensor.device}"
        raise RuntimeError(f"Expected all tensors to be on the same device, but {found}!")


def _via_cpu(op: Any) -> Callable[..., Any]:
    """Autograd records the copies too, so the op needs no backward kernel on the device."""

    def kernel(*arguments: Any) -> Any:
        for argument, value in zip(op._schema.arguments, arguments, strict=False):
            if argument.name != "batch_sizes":
                tree_map_only(torch.Tensor, _check_device, value)
        results = op(*tree_map_only(torch.Tensor, torch.Tensor.cpu, arguments))
        return tree_map_only(torch.Tensor, torch.Tensor.cuda, results)

    return kernel


def install() -> None:
    # torch warns when a kernel is replaced.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in ("_softmax", "_log_softmax"):
            _LIBRARY.impl(name, _softmax(getattr(aten, name)), "CUDA")
            backward = f"{name}_backward_data"
            _LIBRARY.impl(backward, _softmax_backward(getattr(aten, backward)), "CUDA")
        for name in ("_use_cudnn_ctc_loss", "_use_miopen_ctc_loss"):
            if hasattr(aten, name):
                _LIBRARY.impl(name, lambda *_: False, "CUDA")
                _LIBRARY.impl(f"{name}.Tensor", lambda *_: False, "CUDA")
        for name in products.NAMES:
            for overload in ("dtype", "dtype_out"):
                _LIBRARY.impl(f"{name}.{overload}", products.with_out_dtype(name), "CUDA")
        # For tensors on a GPU, these call fused cells that the CPU lacks.
        layers = (aten.lstm.input, aten.lstm.data, aten.gru.input, aten.gru.data)
        for key in ("CUDA", "AutogradCUDA"):
            _LIBRARY.impl(attention.OP, attention.kernel, key)
            for op in (*layers, aten.lstm_cell.default, aten.gru_cell.default):
                _LIBRARY.impl(op, _via_cpu(op), key)
