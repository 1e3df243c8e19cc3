import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({"BLOCK": size}) for size in (64, 256)], key=["columns"])
@triton.jit
def scale(x, weights, y, columns, BLOCK: tl.constexpr):
    i = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    place = tl.program_id(0) * columns + i
    weight = tl.load(weights + i)
    tl.store(y + place, weight * tl.load(x + place, mask=i < columns), mask=i < columns)


def scale_columns(x, weights):
    (rows, columns), y = x.shape, torch.empty_like(x)
    scale[lambda meta: (rows, triton.cdiv(columns, meta["BLOCK"]))](x, weights, y, columns)
    return y
