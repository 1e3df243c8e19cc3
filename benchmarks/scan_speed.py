"""port.scan of 100,000 lines of kernels, of which each has something to fix.

The same shape at a tenth of the size shows how the cost grows.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from measure import TOOL, measure, median

# The mask is 64 bits wide, so the scan warns about the loop, and does not fail.
KERNEL = """\
template <typename scalar_t>
__global__ void row_sums_{n}(const scalar_t* __restrict__ input, scalar_t* sums, int columns) {{
  const int row = blockIdx.x;
  const scalar_t* values = input + static_cast<size_t>(row) * columns;
  float sum = 0.f;
#pragma unroll 4
  for (int column = threadIdx.x; column < columns; column += blockDim.x) {{
    sum += static_cast<float>(values[column]);
  }}
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0ull, sum, step);
  if (threadIdx.x % warpSize == 0) atomicAdd(sums + row, sum);
}}

void launch_{n}(const float* input, float* sums, int rows, int columns, cudaStream_t stream) {{
  if (rows == 0) {{
    return;
  }}
  row_sums_{n}<float><<<rows, 256, 0, stream>>>(input, sums, columns);
}}

"""
KERNELS_PER_FILE = 25
MAX_SECONDS = 10.0
# Linear growth is 10; quadratic would be 100.
MAX_GROWTH = 13


def seconds(root: Path, lines: int) -> float:
    (root / "csrc").mkdir(parents=True)
    for first in range(0, lines // KERNEL.count("\n"), KERNELS_PER_FILE):
        kernels = (KERNEL.format(n=n) for n in range(first, first + KERNELS_PER_FILE))
        (root / f"csrc/sums_{first}.cu").write_text("".join(kernels))
    return median(lambda: measure([*TOOL, "port.scan"], root), 3).seconds


def main() -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        tenth, whole = (seconds(Path(scratch, f"of_{n}"), n) for n in (10_000, 100_000))
    is_met = whole <= MAX_SECONDS and whole / tenth <= MAX_GROWTH
    print(
        f"{whole:.1f} s, target {MAX_SECONDS:g} s; {whole / tenth:.1f}x the {tenth:.1f} s of a "
        f"tenth, target {MAX_GROWTH}x: {'met' if is_met else 'MISSED'}"
    )
    return is_met


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
