"""torch._scaled_mm on each GPU. test_torch_device.py runs this with pytest.

It passes on an NVIDIA H200 too.
"""

import pytest
import torch

ARCH = torch.cuda.get_device_properties().gcnArchName.partition(":")[0]
OCP, FNUZ = torch.float8_e4m3fn, torch.float8_e4m3fnuz
OWN, OTHER = (FNUZ, OCP) if ARCH == "gfx942" else (OCP, FNUZ)


def matrix(rows, columns, dtype=OWN):
    return torch.ones(rows, columns, device="cuda").to(dtype)


def product(a, b):
    scale = torch.tensor(0.5, device="cuda")
    return torch._scaled_mm(a, b, scale, scale, out_dtype=torch.bfloat16)


@pytest.mark.parametrize("rows", [1, 3, 16])
def test_rows_times_columns(rows):
    a, b = matrix(rows, 32), matrix(16, 32).t()
    if ARCH == "gfx90a":
        with pytest.raises(RuntimeError, match="MI300"):
            product(a, b)
    else:
        assert product(a, b).tolist() == [[8] * 16] * rows


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        (matrix(16, 24), matrix(16, 24).t(), "trailing dimension of mat1 to be divisible by 16"),
        (matrix(16, 32), matrix(8, 32).t(), r"mat2 shape \(32x8\) must be divisible by 16"),
        (matrix(16, 32), matrix(32, 16), "row-major and column-major"),
        (matrix(32, 16).t(), matrix(16, 32).t(), "row-major and column-major"),
        (matrix(16, 32, OTHER), matrix(16, 32, OTHER).t(), "BLAS_STATUS_NOT_SUPPORTED|Cannot conv"),
    ],
)
def test_what_the_gpus_library_lacks_is_refused(a, b, message):
    with pytest.raises(RuntimeError, match="MI300" if ARCH == "gfx90a" else message):
        product(a, b)
