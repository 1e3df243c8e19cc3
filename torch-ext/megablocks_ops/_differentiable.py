"""`replicate` and `gmm`: they allocate their results, and have gradients of any order."""

from typing import Any, cast

import torch
from torch import Tensor

from ._ops import ops


def replicate(x: Tensor, bins: Tensor, num_outputs: int) -> Tensor:
    """Return `[rows, num_outputs]` with `x[r, e]` in segment `e`, and zeros after the last."""
    if x.dim() != 2:
        raise RuntimeError(f"replicate: x must be 2-D, but has shape {list(x.shape)}")
    return cast(Tensor, _Replicate.apply(x, bins, num_outputs))


def gmm(
    a: Tensor,
    b: Tensor,
    batch_sizes: Tensor,
    trans_a: bool = False,
    trans_b: bool = False,
    c: Tensor | None = None,
) -> Tensor:
    """Multiply each group of rows of `a` by its own matrix, and return the products.

    Group `g` is the next `batch_sizes[g]` rows. Its product is `rows @ b[g]`; with `trans_b`,
    `rows @ b[g].T`; with `trans_a`, `rows.T` times the same rows of `b`. Given `c`, the result is
    written there and has no gradient.
    """
    if torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in (a, b, c)):
        if c is not None:
            raise RuntimeError(
                "gmm: a result written to c has no gradient, but a, b or c requires one; "
                "leave c out, or call gmm under torch.no_grad()"
            )
        return cast(Tensor, _Gmm.apply(a, b, batch_sizes, trans_a, trans_b))
    if c is None:
        c = _empty_result(a, b, batch_sizes, trans_a, trans_b)
    ops.gmm.default(a, b, c, batch_sizes, trans_a, trans_b)
    return c


def _empty_result(
    a: Tensor, b: Tensor, batch_sizes: Tensor, trans_a: bool, trans_b: bool
) -> Tensor:
    # Slices, not indices: a wrong rank must reach the op, which explains it.
    if trans_a:
        return a.new_empty((*batch_sizes.shape[:1], *a.shape[1:2], *b.shape[1:2]))
    return a.new_empty((*a.shape[:1], *(b.shape[1:2] if trans_b else b.shape[2:3])))


class _Replicate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, bins: Tensor, num_outputs: int) -> Tensor:
        ctx.save_for_backward(bins)
        out = x.new_zeros((x.shape[0], num_outputs))
        ops.replicate_forward.default(x, bins, out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        (bins,) = ctx.saved_tensors
        return _SumSegments.apply(grad, bins), None, None


class _SumSegments(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, bins: Tensor) -> Tensor:
        ctx.save_for_backward(bins)
        ctx.columns = x.shape[1]
        out = x.new_empty((x.shape[0], bins.shape[0]))
        ops.replicate_backward.default(x, bins, out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (bins,) = ctx.saved_tensors
        return replicate(grad, bins, ctx.columns), None


class _Gmm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, a: Tensor, b: Tensor, batch_sizes: Tensor, trans_a: bool, trans_b: bool
    ) -> Tensor:
        # Sizes on a GPU are fetched once here, not again for each gradient.
        sizes = batch_sizes if batch_sizes.is_meta else batch_sizes.cpu()
        ctx.save_for_backward(a, b, sizes)
        ctx.trans_a = trans_a
        ctx.trans_b = trans_b
        c = _empty_result(a, b, sizes, trans_a, trans_b)
        ops.gmm.default(a, b, c, sizes, trans_a, trans_b)
        return c

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None, None, None]:
        a, b, sizes = ctx.saved_tensors
        grad = grad.contiguous()
        grad_a = grad_b = None
        if ctx.needs_input_grad[0]:
            grad_a = _gradient_of_a(grad, b, sizes, ctx.trans_a, ctx.trans_b)
        if ctx.needs_input_grad[1]:
            grad_b = _gradient_of_b(grad, a, sizes, ctx.trans_a, ctx.trans_b)
        return grad_a, grad_b, None, None, None


def _gradient_of_a(grad: Tensor, b: Tensor, sizes: Tensor, trans_a: bool, trans_b: bool) -> Tensor:
    if trans_a:
        return gmm(b, grad, sizes, trans_b=True)
    return gmm(grad, b, sizes, trans_b=not trans_b)


def _gradient_of_b(grad: Tensor, a: Tensor, sizes: Tensor, trans_a: bool, trans_b: bool) -> Tensor:
    if trans_a:
        return gmm(a, grad, sizes)
    if trans_b:
        return gmm(grad, a, sizes, trans_a=True)
    return gmm(a, grad, sizes, trans_a=True)
