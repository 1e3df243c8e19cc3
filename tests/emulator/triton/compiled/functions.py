"""Every test passes. Those with a marked line have a fault there, and go on after it."""

from contextlib import suppress

import torch
import triton
import triton.language as tl
from torch.nn import functional


def random(*shape, **options):
    return torch.randn(*shape, device="cuda", **options)


def test_forward_and_backward_for_two_shapes_with_one_compile():
    def layer(x, weight):
        return (x @ weight).softmax(1)

    compiled = torch.compile(layer, dynamic=True, fullgraph=True, mode="reduce-overhead")
    weight = random(9, 20, requires_grad=True)
    for rows, stance in ((3, "default"), (70, "fail_on_recompile")):
        x, gradient = random(rows, 9), random(rows, 20)
        with torch.compiler.set_stance(stance):
            results = compiled(x, weight), layer(x, weight)
        torch.testing.assert_close(*results)
        torch.testing.assert_close(*(torch.autograd.grad(y, weight, gradient) for y in results))


def test_random_numbers_repeat_by_seed_and_tuning_clears_no_cache():
    compiled = torch.compile(
        lambda x: functional.dropout(x @ x, 0.25), mode="max-autotune-no-cudagraphs"
    )
    x, results = torch.ones(63, 63, device="cuda"), []
    torch.cuda.reset_peak_memory_stats()
    for seed in (1, 2, 1):
        torch.manual_seed(seed)
        results.append(compiled(x))
    assert torch.equal(results[0], results[2]) and not torch.equal(results[0], results[1])
    assert results[0].unique().round().tolist() == [0, 84]
    assert 0.2 < (results[0] == 0).float().mean() < 0.3
    assert torch.cuda.max_memory_allocated() < 2**20


def test_a_bad_index():
    pick = torch.compile(lambda x, places: x[places] + 1)
    with suppress(RuntimeError):
        pick(random(8), torch.tensor([1, 8], device="cuda")).cpu()  # @bad_index


@triton.jit
def fetch(x, places):
    return tl.load(x + places)  # @configuration


@triton.autotune([triton.Config({"BLOCK": size}) for size in (64, 128)], [])
@triton.jit
def negate(x, out, BLOCK: tl.constexpr):
    places = tl.arange(0, BLOCK)
    tl.store(out + places, -fetch(x, places), mask=places < 64)


def test_the_second_configuration_of_a_users_kernel():
    def call(x):
        negate[(1,)](x, out := torch.empty_like(x))
        return out

    with suppress(RuntimeError):
        torch.compile(call, fullgraph=True)(random(64)).cpu()
