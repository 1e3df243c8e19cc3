"""Every test passes, with no finding. Most are the corrected twins of those that do not."""

import os
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl
from helpers import by_block, counting, covering, double, empty, indices, zeros
from triton.language.extra import libdevice


@triton.jit
def product(a, b, out, n, STEP: tl.constexpr):
    i, k = tl.arange(0, 32), tl.arange(0, STEP)
    total = tl.zeros((32, 32), tl.float32)
    for start in range(0, n, STEP):
        rows = i[:, None] * n + start + k
        total += tl.dot(tl.load(a + rows), tl.trans(tl.load(b + rows)))
    tl.store(out + i[:, None] * 32 + i, total)


def test_a_configuration_that_does_not_fit_is_passed_over():
    configs = [
        triton.Config({"STEP": 256}, num_stages=3),
        triton.Config({"STEP": 32}, num_stages=2),
    ]
    a, b, out = counting(32 * 512).view(32, 512) % 7, zeros(32, 512) + 1, zeros(32, 32)
    (tuned := triton.autotune(configs, ["n"])(product))[(1,)](a, b, out, 512)
    assert tuned.best_config is configs[1]
    assert torch.equal(out, a @ b.T)


def test_an_error_may_be_expected():
    with pytest.raises(triton.OutOfResources):
        double[(1,)](zeros(64), zeros(64), 64, 64, num_warps=32)


def test_sixteen_warps_store_the_same_values():
    double[(1,)](x := counting(64), out := empty(64), 64, 64, num_warps=16)
    assert torch.equal(out, 2 * x)


@triton.jit
def cap_in_place(x):
    i = tl.arange(0, 8)
    tl.store(x + i, libdevice.tanh(tl.load(x + i)))


def test_waves_that_store_nothing_may_branch_on_what_another_has_overwritten():
    cap_in_place[(1,)](x := counting(8) / 4)
    torch.testing.assert_close(x, (counting(8) / 4).tanh())


@triton.jit
def exp2(x, IS_NVIDIA: tl.constexpr):
    value = tl.load(x)
    if IS_NVIDIA:
        ptx: tl.constexpr = "ex2.approx.f32 $0, $1;"
        value = tl.inline_asm_elementwise(ptx, "=r,r", [value], tl.float32, True, 1)  # @ptx
    else:
        value = libdevice.exp2(value)
    tl.store(x, value)
    tl.device_print("the power", value)


def test_ptx_under_a_constexpr_and_printing(capfd):
    exp2[(1,)](x := counting(4)[3:].clone(), IS_NVIDIA=torch.version.hip is None, num_warps=1)
    assert x.item() == 8
    assert "the power: 8.000000" in capfd.readouterr().out


@triton.jit
def last_adds_up(x, parts, count, out):
    i = tl.arange(0, 256)
    tl.store(parts + tl.program_id(0), tl.sum(tl.load(x + tl.program_id(0) * 256 + i)))
    tl.debug_barrier()
    if tl.atomic_add(count, 1, sem="acq_rel") == 3:
        tl.store(out + i, tl.sum(tl.load(parts + tl.arange(0, 4))) + i)
        tl.debug_barrier()
        tl.store(out + 256 + i, tl.load(out + 255 - i))


def test_atomics_and_barriers_order_accesses():
    x, out = counting(1024), empty(512)
    last_adds_up[(4,)](x, empty(4), zeros(1, dtype=torch.int32), out)
    assert torch.equal(out[256:], x.sum() + counting(256).flip(0))


@triton.jit
def claim(owner):
    tl.store(owner, tl.program_id(0))  # kernelwright: ignore[global-race]


def test_a_race_may_be_waived():
    claim[(4,)](owner := zeros(1, dtype=torch.int32))
    assert 0 <= owner.item() < 4


@triton.heuristics({"IS_EVEN": lambda given: given["n"] % given["BLOCK"] == 0})
@triton.jit
def add_up(x, total, n, BLOCK: tl.constexpr, IS_EVEN: tl.constexpr):
    i = indices(BLOCK)
    value = tl.load(x + i) if IS_EVEN else tl.load(x + i, mask=i < n, other=0)
    tl.atomic_add(total, tl.sum(value))
    tl.store(x + i, value + 1, mask=i < n)


def test_tensors_are_reset_and_restored_between_trials():
    tuned = by_block(64, 128, reset_to_zero=["total"], restore_value=["x"])(add_up)
    tuned[covering(192)](x := counting(192), total := zeros(1), 192)
    assert (total.item(), x[0].item()) == (sum(range(192)), 1)


def test_each_configuration_that_is_not_pruned_runs_once():
    calls = []
    tuned = by_block(
        *(32, 64, 128),
        prune_configs_by={"early_config_prune": lambda configs, *_, **__: configs[1:]},
        pre_hook=lambda given, reset_only=False: reset_only or calls.append(given["BLOCK"]),
        post_hook=lambda given, exception: calls.append(exception),
        do_bench=lambda *_, **__: pytest.fail("nothing is timed"),
        cache_results=True,
    )(double)
    for _ in range(2):
        tuned[covering(128)](x := counting(128), out := empty(128), 128)
    assert (calls, tuned.best_config.kwargs) == ([64, None, 128, None], {"BLOCK": 64})
    assert torch.equal(out, 2 * x)
    assert not list(Path(os.environ["TRITON_CACHE_DIR"]).glob("*/*.autotune.json"))


def test_of_many_configurations_those_that_run_have_every_value():
    # The heuristic gives them all one compiled kernel.
    kernel = triton.heuristics({"BLOCK": lambda _: 64, "n": lambda _: 64})(double)
    seen = []
    configs = [
        triton.Config({"BLOCK": block, "n": n}, pre_hook=seen.append)
        for block in range(8)
        for n in range(6)
    ]
    triton.autotune(configs, [])(kernel)[(1,)](counting(64), empty(64))
    assert len(seen) == 16 + 1
    assert [len({given[name] for given in seen}) for name in ("BLOCK", "n")] == [8, 6]


def test_a_benchmark_runs_its_function_once():
    calls = []
    torch.cuda.reset_peak_memory_stats()
    times = triton.testing.do_bench(lambda: calls.append(1), quantiles=[0.5, 0.8])
    assert (calls, times) == ([1], [1.0, 1.0])
    assert torch.cuda.max_memory_allocated() < 2**24
