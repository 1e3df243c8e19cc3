"""Each op on the shapes that matter, with its torch equivalent and the least work that it needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

import megablocks_reference as reference

# Tokens, K, N and experts.
GMM_SHAPES = (
    (65_536, 512, 2048, 64),
    (32_768, 768, 3072, 64),
    (8192, 1024, 4096, 64),
    (8192, 4096, 16_384, 4),
    (2048, 1152, 3072, 128),
)


@dataclass(frozen=True)
class Case:
    name: str
    ours: Callable[[], object]
    check: Callable[[], None]
    # Other ways to the same result, by name.
    baselines: dict[str, Callable[[], object]] = field(default_factory=dict)
    bytes_moved: int = 0
    flops: int = 0


def _ids(below: int, *shape: int) -> Tensor:
    return torch.randint(below, shape, dtype=torch.int32, device="cuda")


def _ends(tokens: int, experts: int) -> Tensor:
    return _ids(experts, tokens).bincount(minlength=experts).cumsum(0).int()


def cumsum(ops: Any, rows: int, columns: int) -> Case:
    x, out = _ids(100, rows, columns), _ids(1, rows, columns)
    return Case(
        f"cumsum {rows} x {columns:,}",
        lambda: ops.inclusive_cumsum(x, 1, out),
        lambda: reference.assert_equal(out, reference.cumsum(x, inclusive=True)),
        {"torch": lambda: torch.cumsum(x, 1, dtype=x.dtype, out=out)},
        2 * x.nbytes,
    )


def histogram(ops: Any, rows: int, columns: int, bins: int) -> Case:
    x = _ids(bins, rows, columns)
    return Case(
        f"histogram {rows} x {columns:,}, {bins} bins",
        lambda: ops.histogram(x, bins),
        lambda: reference.assert_equal(ops.histogram(x, bins), reference.histogram(x, bins)),
        {"torch": lambda: [torch.histc(row, bins, 0, bins) for row in x]},
        x.nbytes,
    )


def sort(ops: Any, size: int, bits: int) -> Case:
    x, keys, positions = _ids(2**bits - 1, size), _ids(1, size), _ids(1, size)
    return Case(
        f"sort {size:,} keys of {bits} bits",
        lambda: ops.sort(x, bits, keys, positions),
        lambda: reference.assert_equal(positions, reference.sort(x, bits)[1]),
        {"torch": lambda: torch.sort(x, stable=True)},
        3 * x.nbytes,
    )


def route(ops: Any, tokens: int, experts: int) -> Case:
    ids = _ids(experts, tokens)

    def check() -> None:
        for result, expected in zip(
            ops.route(ids, experts), reference.route(ids, experts), strict=True
        ):
            reference.assert_equal(result, expected)

    return Case(
        f"route {tokens:,} tokens, {experts} experts",
        lambda: ops.route(ids, experts),
        check,
        {
            "torch": lambda: (
                torch.sort(ids, stable=True),
                torch.histc(ids, experts, 0, experts).cumsum(0),
            )
        },
        3 * ids.nbytes,
    )


def indices(ops: Any, rows: int, columns: int, experts: int) -> Case:
    ends, out = _ends(rows, experts) * 128, _ids(1, rows * columns).short()
    first_tokens, offsets = (
        torch.arange(rows, device="cuda").int() * 128,
        torch.arange(columns, device="cuda"),
    )
    return Case(
        f"indices {rows} x {columns}, {experts} experts",
        lambda: ops.indices(ends, 128, rows, columns, out),
        lambda: reference.assert_equal(out, reference.indices(ends, 128, columns)),
        {
            "torch": lambda: (
                torch.searchsorted(ends, first_tokens, right=True)[:, None] * columns + offsets
            )
        },
        out.nbytes,
    )


def replicate(ops: Any, rows: int, experts: int, tokens: int) -> Iterator[Case]:
    ends, shape = _ends(tokens, experts), f"{rows} x {experts} to {tokens:,}"
    counts = ends.diff(prepend=ends.new_zeros(1))
    owners = torch.repeat_interleave(counts)
    x, grad = (torch.randn(rows, n, device="cuda").half() for n in (experts, tokens))
    out, sums = torch.empty_like(grad), torch.empty_like(x)

    def check_backward() -> None:
        reference.assert_rounded(sums, reference.segment_sums(grad, ends))

    yield Case(
        f"replicate forward {shape}",
        lambda: ops.replicate_forward(x, ends, out),
        lambda: reference.assert_equal(out, reference.replicate(x, ends)),
        {"torch": lambda: x.repeat_interleave(counts, 1, output_size=tokens)},
        out.nbytes,
    )
    yield Case(
        f"replicate backward {shape}",
        lambda: ops.replicate_backward(grad, ends, sums),
        check_backward,
        {
            "torch": lambda: x.new_zeros(x.shape, dtype=torch.float32).index_add_(
                1, owners, grad.float()
            )
        },
        grad.nbytes,
    )


def routing_cases(ops: Any) -> Iterator[Case]:
    yield from (
        cumsum(ops, *shape) for shape in ((1, 64), (1, 16_384), (128, 16_384), (1, 1 << 24))
    )
    yield from (
        histogram(ops, *shape) for shape in ((1, 16_384, 64), (8, 16_384, 128), (1, 1 << 20, 256))
    )
    for size, bits in (
        (4096, 6),
        (4096, 31),
        (16_384, 6),
        (16_384, 10),
        (16_384, 31),
        (1 << 20, 8),
        (1 << 20, 31),
    ):
        yield sort(ops, size, bits)
    yield from (route(ops, *shape) for shape in ((16_384, 64), (1 << 20, 256)))
    yield indices(ops, 128, 24, 64)
    yield from replicate(ops, 8, 128, 16_384)


def gmm(
    ops: Any, shape: tuple[int, int, int, int], mode: str, dtype: torch.dtype, even: bool
) -> Case:
    tokens, k, n, experts = shape
    # In steps of 8 rows, without which torch._grouped_mm refuses trans_a.
    shares = torch.ones(experts) if even else torch.rand(experts) + 0.1
    ends = ((shares.cumsum(0) / shares.sum() * tokens / 8).round() * 8).long()
    sizes = ends.diff(prepend=ends.new_zeros(1))
    trans_a, trans_b = mode == "trans_a", mode == "trans_b"
    b_shape = (tokens, n) if trans_a else (experts, n, k) if trans_b else (experts, k, n)
    a, b = (torch.randn(s, device="cuda", dtype=dtype) for s in ((tokens, k), b_shape))
    c = a.new_full((experts, k, n) if trans_a else (tokens, n), torch.nan)
    left, right = a.T if trans_a else a, b.mT if trans_b else b
    offsets, counts = ends.int().cuda(), sizes.tolist()
    if trans_a:
        groups = list(zip(left.split(counts, 1), b.split(counts), c, strict=True))
    else:
        groups = list(zip(a.split(counts), right, c.split(counts), strict=True))

    def check() -> None:
        for x, y, product in groups:
            torch.testing.assert_close(
                product.float(), x.float() @ y.float(), rtol=torch.finfo(dtype).eps, atol=0.02
            )

    baselines: dict[str, Callable[[], object]] = {
        "torch": lambda: [torch.mm(x, y, out=z) for x, y, z in groups]
    }
    if dtype == torch.bfloat16 and hasattr(torch, "_grouped_mm"):
        baselines["grouped_mm"] = lambda: torch._grouped_mm(left, right, offsets)
    return Case(
        f"gmm {tokens:,} {k} {n} {experts} {mode} {str(dtype)[6:]} {'even' if even else 'uneven'}",
        lambda: ops.gmm(a, b, sizes, trans_a, trans_b, c),
        check,
        baselines,
        a.nbytes + b.nbytes + c.nbytes,
        2 * tokens * k * n,
    )


def gmm_cases(ops: Any) -> Iterator[Case]:
    for shape in GMM_SHAPES:
        for mode in ("plain", "trans_b", "trans_a"):
            for dtype in (torch.bfloat16, torch.float16):
                yield from (gmm(ops, shape, mode, dtype, even) for even in (True, False))
