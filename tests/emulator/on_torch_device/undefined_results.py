"""torch's ops on the device against the kernels of undefined_results.hip, built as in KERNELS."""

import ctypes
import os

import pytest
import torch

KERNELS = ctypes.CDLL(os.environ["KERNELS"])
INTEGERS = ["uint8", "int8", "int16", "int32", "int64"]
SIZES = [2**bits + step for bits in (0, 7, 8, 15, 16, 31, 32, 40, 63) for step in (-1, 0, 1)]


def launch(name, dtype, *inputs):
    out = torch.empty_like(inputs[0], dtype=getattr(torch, dtype))
    KERNELS[name](len(out), *(ctypes.c_void_p(each.data_ptr()) for each in (out, *inputs)))
    return out.tolist()


@pytest.mark.parametrize("target", INTEGERS)
@pytest.mark.parametrize("source", ["float16", "bfloat16", "float32", "float64"])
def test_casts(source, target):
    sizes = torch.tensor(
        [*map(float, SIZES), 0.5, 300.7, 1e20, 1e300, torch.inf, torch.nan], dtype=float
    )
    x = torch.cat([sizes, -sizes]).to(getattr(torch, source)).cuda()
    expected = launch(f"{source}_to_{target}", target, x)
    assert x.to(getattr(torch, target)).tolist() == expected
    # One at a time too, since a tensor whose values all fit is left to the CPU.
    assert [each.to(getattr(torch, target)).item() for each in x] == expected


DIVISIONS = [(kind, dtype) for kind in ("trunc", "floor", "fmod") for dtype in INTEGERS]
if torch.__version__ < "2.12":
    # hipcc widens one branch of it to 32 bits, which the device does not follow.
    DIVISIONS.remove(("floor", "int16"))


@pytest.mark.parametrize(("kind", "dtype"), DIVISIONS)
@pytest.mark.parametrize("divisor", [0, -1])
def test_divisions(kind, dtype, divisor):
    sizes = torch.tensor([size for size in SIZES if size < 2**63])
    a = torch.cat([sizes, -sizes, -sizes - 1]).to(getattr(torch, dtype)).cuda()
    b = torch.tensor(divisor).to(a).repeat(len(a))
    result = a.fmod(b) if kind == "fmod" else a.div(b, rounding_mode=kind)
    assert result.tolist() == launch(f"{kind}_{dtype}", dtype, a, b)
