"""The tests that triton_speed.py runs: four Triton kernels, each timed and compared with torch."""

import json
import os
import time
from pathlib import Path

import torch
import triton
import triton.language as tl

DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") else "cuda"


@triton.jit
def softmax_kernel(x, y, columns, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    offsets = tl.program_id(0) * columns + column
    row = tl.load(x + offsets, mask=column < columns, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(y + offsets, powers / tl.sum(powers, axis=0), mask=column < columns)


@triton.jit
def layer_norm_kernel(x, weight, bias, y, means, scales, columns, eps, BLOCK: tl.constexpr):
    row, column = tl.program_id(0), tl.arange(0, BLOCK)
    inside = column < columns
    values = tl.load(x + row * columns + column, mask=inside, other=0.0).to(tl.float32)
    mean = tl.sum(values, axis=0) / columns
    centred = tl.where(inside, values - mean, 0.0)
    scale = 1 / tl.sqrt(tl.sum(centred * centred, axis=0) / columns + eps)
    tl.store(means + row, mean)
    tl.store(scales + row, scale)
    w, b = tl.load(weight + column, mask=inside), tl.load(bias + column, mask=inside)
    tl.store(y + row * columns + column, centred * scale * w + b, mask=inside)


@triton.jit
def product_kernel(a, b, c, M, N, K, TILE: tl.constexpr, STEP: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    k = tl.arange(0, STEP)
    a += rows * K + k[None, :]
    b += k[:, None] * N + columns
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, K, STEP):
        left = tl.load(a, mask=(rows < M) & (k[None, :] < K - start), other=0.0)
        right = tl.load(b, mask=(k[:, None] < K - start) & (columns < N), other=0.0)
        total = tl.dot(left, right, total)
        a += STEP
        b += STEP * N
    tl.store(c + rows * N + columns, total.to(tl.float16), mask=(rows < M) & (columns < N))


@triton.jit
def attention_kernel(
    q, k, v, out, length, scale, WIDTH: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr
):
    head, width = tl.program_id(1) * length * WIDTH, tl.arange(0, WIDTH)
    rows = tl.program_id(0) * QUERIES + tl.arange(0, QUERIES)
    queries = tl.load(q + head + rows[:, None] * WIDTH + width[None, :])
    peak = tl.full((QUERIES,), -float("inf"), tl.float32)
    weight = tl.zeros((QUERIES,), tl.float32)
    total = tl.zeros((QUERIES, WIDTH), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * QUERIES, KEYS):
        columns = start + tl.arange(0, KEYS)
        keys = tl.load(k + head + columns[None, :] * WIDTH + width[:, None])
        scores = tl.dot(queries, keys) * scale
        scores = tl.where(rows[:, None] >= columns[None, :], scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, axis=1))
        powers, decay = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        values = tl.load(v + head + columns[:, None] * WIDTH + width[None, :])
        total = tl.dot(powers.to(tl.float16), values, total * decay[:, None])
        weight, peak = weight * decay + tl.sum(powers, axis=1), new_peak
    result = (total / weight[:, None]).to(tl.float16)
    tl.store(out + head + rows[:, None] * WIDTH + width[None, :], result)


def random(*shape, dtype=torch.float16):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)), dtype=dtype)


def timed(name, launch, grid, *inputs):
    """Launch one program, which compiles the kernel, and then the grid. Record both times."""
    seconds, inputs = [], [each.to(DEVICE) for each in inputs]
    for programs in ((1,), grid):
        started = time.perf_counter()
        result = launch(programs, *inputs)
        if result.is_cuda:
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    with Path(os.environ["TIMES"]).open("a") as times:
        print(json.dumps([name, *seconds]), file=times)
    return result.cpu().float()


def test_softmax():
    def launch(grid, x):
        y = torch.empty_like(x)
        softmax_kernel[grid](x, y, 1000, BLOCK=1024)
        return y

    x = random(4096, 1000, dtype=torch.float32)
    torch.testing.assert_close(timed("softmax", launch, (4096,), x), x.softmax(1))


def test_layer_norm():
    def launch(grid, x, weight, bias):
        y = torch.empty_like(x)
        means, scales = (torch.empty(2048, device=DEVICE) for _ in range(2))
        layer_norm_kernel[grid](x, weight, bias, y, means, scales, 4096, 1e-5, 4096, num_warps=8)
        return y

    x, (weight, bias) = random(2048, 4096), random(2, 4096)
    y = timed("layer norm", launch, (2048,), x, weight, bias)
    expected = torch.layer_norm(x.float(), (4096,), weight.float(), bias.float())
    torch.testing.assert_close(y, expected, rtol=1e-3, atol=1e-3)


def test_product():
    def launch(grid, a, b):
        c = torch.empty_like(a)
        product_kernel[grid](a, b, c, 1024, 1024, 1024, TILE=128, STEP=32)
        return c

    a, b = random(2, 1024, 1024)
    c = timed("product", launch, (8, 8), a, b)
    torch.testing.assert_close(c, a.float() @ b.float(), rtol=1e-3, atol=1e-3)


def test_attention():
    def launch(grid, q, k, v):
        out = torch.empty_like(q)
        attention_kernel[grid](q, k, v, out, 1024, 64**-0.5, WIDTH=64, QUERIES=128, KEYS=64)
        return out

    inputs = random(3, 16, 1024, 64)
    out = timed("attention", launch, (8, 16), *inputs)
    expected = torch.nn.functional.scaled_dot_product_attention(*inputs.float(), is_causal=True)
    torch.testing.assert_close(out, expected, rtol=1e-3, atol=1e-3)
