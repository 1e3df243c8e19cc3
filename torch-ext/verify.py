"""Compare every op of a built library with its reference, on $KERNELWRIGHT_DEVICE."""

import os
import sys
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

import megablocks_ops
import megablocks_reference as reference

# Uneven, with empty experts, and more tokens than one tile of any kernel holds.
TOKENS_PER_EXPERT = (700, 0, 1, 17_000, 333, 64, 0, 1902)
EXPERTS = len(TOKENS_PER_EXPERT)
TOKENS = sum(TOKENS_PER_EXPERT)
# Groups of one size are multiplied as a batch, which uneven ones cannot be.
GROUP_SIZES = ((70, 0, 1, 300, 33, 64, 9, 128, 5, 17), (24,) * 5)


def expert_ids(device: str, *rows: int) -> Tensor:
    return torch.randint(EXPERTS, (*rows, TOKENS), dtype=torch.int32).to(device)


def expert_ends(device: str) -> Tensor:
    return torch.tensor(TOKENS_PER_EXPERT).cumsum(0).int().to(device)


def poisoned(shape: tuple[int, ...], dtype: torch.dtype, device: str) -> Tensor:
    return torch.full(shape, torch.nan if dtype.is_floating_point else -1, dtype=dtype).to(device)


def check_cumsum(device: str, *, inclusive: bool) -> None:
    cumsum = megablocks_ops.inclusive_cumsum if inclusive else megablocks_ops.exclusive_cumsum
    # One block scans a short row. The long one takes more blocks than each looks back on.
    for x in (expert_ids(device, 3), expert_ids(device, 120).view(1, -1)):
        out = poisoned(x.shape, x.dtype, device)
        cumsum(x, 1, out)
        reference.assert_equal(out, reference.cumsum(x, inclusive=inclusive))


def check_histogram(device: str) -> None:
    x = expert_ids(device, 3)
    reference.assert_equal(megablocks_ops.histogram(x, EXPERTS), reference.histogram(x, EXPERTS))


def check_indices(device: str) -> None:
    block_size, columns = 16, 5
    rows = TOKENS // block_size
    ends = expert_ends(device)
    out = poisoned((rows * columns,), torch.int16, device)
    megablocks_ops.indices(ends, block_size, rows, columns, out)
    reference.assert_equal(out, reference.indices(ends, block_size, columns))


def check_replicate_forward(device: str) -> None:
    x = torch.randn(3, EXPERTS).to(device, torch.float16)
    ends = expert_ends(device)
    out = poisoned((3, TOKENS), x.dtype, device)
    megablocks_ops.replicate_forward(x, ends, out)
    reference.assert_equal(out, reference.replicate(x, ends))


def check_replicate_backward(device: str) -> None:
    grad = torch.randn(3, TOKENS).to(device, torch.float16)
    ends = expert_ends(device)
    out = poisoned((3, EXPERTS), grad.dtype, device)
    megablocks_ops.replicate_backward(grad, ends, out)
    reference.assert_rounded(out, reference.segment_sums(grad, ends))


def check_sort(device: str) -> None:
    x = torch.randint(-(2**31), 2**31, (TOKENS,), dtype=torch.int32).to(device)
    for end_bit in (3, 32):
        keys, positions = poisoned(x.shape, x.dtype, device), poisoned(x.shape, x.dtype, device)
        megablocks_ops.sort(x, end_bit, keys, positions)
        expected_keys, expected_positions = reference.sort(x, end_bit)
        reference.assert_equal(keys, expected_keys)
        reference.assert_equal(positions, expected_positions)


def check_route(device: str) -> None:
    # One launch serves the first size, and three the second.
    for ids in (expert_ids(device), expert_ids(device, 3).flatten()):
        results = megablocks_ops.route(ids, EXPERTS)
        for index, expected in enumerate(reference.route(ids, EXPERTS)):
            reference.assert_equal(results[index], expected)


def check_gmm(device: str) -> None:
    for sizes in GROUP_SIZES:
        check_groups(torch.tensor(sizes), device)


def check_groups(sizes: Tensor, device: str) -> None:
    groups, tokens, k, n = len(sizes), int(sizes.sum()), 64, 40
    a = torch.randn(tokens, k).to(device, torch.bfloat16)
    for b_shape, trans_a, trans_b in (
        ((groups, k, n), False, False),
        ((groups, n, k), False, True),
        ((tokens, n), True, False),
    ):
        b = torch.randn(b_shape).to(device, a.dtype)
        expected = reference.gmm(a, b, sizes, trans_a, trans_b)
        c = poisoned(expected.shape, a.dtype, device)
        megablocks_ops.gmm(a, b, sizes, trans_a, trans_b, c)
        reference.assert_rounded(c, expected)


CHECKS: dict[str, Callable[[str], None]] = {
    "exclusive_cumsum": partial(check_cumsum, inclusive=False),
    "inclusive_cumsum": partial(check_cumsum, inclusive=True),
    "histogram": check_histogram,
    "indices": check_indices,
    "replicate_forward": check_replicate_forward,
    "replicate_backward": check_replicate_backward,
    "sort": check_sort,
    "route": check_route,
    "gmm": check_gmm,
}


def main() -> int:
    device = os.environ.get("KERNELWRIGHT_DEVICE", "cpu")
    torch.manual_seed(0)
    failed = []
    for name, check in CHECKS.items():
        try:
            check(device)
        except (AssertionError, RuntimeError) as error:
            print(f"{name}: {error}")
            failed.append(name)
    if failed:
        print(f"{', '.join(failed)} did not match the reference on {device}")
        return 1
    print(f"{len(CHECKS)} ops matched their references on {device}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
