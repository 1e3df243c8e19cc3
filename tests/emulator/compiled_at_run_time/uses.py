"""Kernels that hipRTC and Triton compile. A comment `@NAME` marks the line of each finding."""

import pytest
import torch
import triton
import triton.language as tl

SHIFT = """
template <typename T>
__global__ void shift(const T* from, T* to, int by) {{
  const int index = threadIdx.x;
  to[index] = from[index + by] * {factor};  // # @template
}}
"""
WAIVED = """
extern "C" __global__ void last(int* out) {
  // kernelwright: ignore[global-race]
  *out = blockIdx.x;
}
"""


def test_hiprtc_runs_and_faults():
    shift = torch.cuda._compile_kernel(SHIFT.format(factor=2), "shift<float>")
    x, out = torch.arange(64.0, device="cuda"), torch.zeros(64, device="cuda")
    shift.set_shared_memory_config(65536)
    shift(block=(63, 1, 1), args=[x, out, 1], shared_mem=65536)
    assert torch.equal(out[:63], 2 * x[1:])
    shift(block=(64, 1, 1), args=[x, out, 1])
    with pytest.raises(RuntimeError, match="illegal memory access"):
        out.cpu()


def test_a_source_that_is_in_no_file():
    words = ["__global__", "void", "past(int*", "out)", "{", "out[1]", "=", "1;", "}"]
    past = torch.cuda._compile_kernel(" ".join(words), "past")
    past(args=[torch.zeros(1, dtype=torch.int32, device="cuda")])  # @launch
    with pytest.raises(RuntimeError, match="illegal memory access"):
        torch.cuda.synchronize()


def test_a_waiver_in_the_source():
    out = torch.zeros(1, dtype=torch.int32, device="cuda")
    torch.cuda._compile_kernel(WAIVED, "last")(grid=(2, 1, 1), args=[out])
    assert out.item() in (0, 1)


def test_a_compile_error_has_its_log():
    with pytest.raises(RuntimeError, match=r"(?m)^k\.cu:1:\d+: error: .*'absent'"):
        torch.cuda._compile_kernel("__global__ void k() { absent; }", "k")


@triton.jit
def weigh(out, a, b, c, d, e, f, g, h, i, j, k, m, n, o, p):
    first = a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h
    rest = 9 * i + 10 * j + 11 * k + 12 * m + 13 * n + 14 * o + 15 * p
    tl.store(out, first + rest + tl.program_id(0))  # kernelwright: ignore[global-race]


def test_arguments_in_registers_and_after_them():
    out, numbers = torch.zeros(1, dtype=torch.int32, device="cuda"), range(17, 32)
    weigh[(2,)](out, *numbers)
    assert out.item() - sum(weight * n for weight, n in enumerate(numbers, 1)) in (0, 1)
    with torch.cuda.stream(torch.cuda.Stream()):
        weigh[(1,)](out, *numbers)  # @side
    out.add_(1)  # @default
    torch.cuda.synchronize()


def test_a_launch_that_hip_rejects():
    out = torch.zeros(1, dtype=torch.int32, device="cuda")
    with pytest.raises(RuntimeError, match="invalid argument"):
        weigh[(1, 65537)](out, *range(17, 32))  # @rejected
