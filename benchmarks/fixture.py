"""An extension written as most are: six kernel files that include torch/extension.h, and a binding."""

from __future__ import annotations

from pathlib import Path

_FORMULAS = {
    "relu": "x > 0 ? x : 0",
    "silu": "x / (1 + expf(-x))",
    "gelu": "0.5f * x * (1 + erff(x * 0.70710678f))",
    "softplus": "log1pf(expf(x))",
    "mish": "x * tanhf(log1pf(expf(x)))",
    "hardswish": "x * fminf(fmaxf(x + 3, 0), 6) / 6",
}
_KERNEL = """\
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>

template <typename scalar_t>
__global__ void NAME_kernel(const scalar_t* input, scalar_t* output, int64_t count) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float x = input[i];
  output[i] = FORMULA;
}

torch::Tensor NAME_forward(torch::Tensor input) {
  TORCH_CHECK(input.is_cuda() && input.is_contiguous(), "NAME takes a contiguous GPU tensor");
  const at::cuda::CUDAGuard guard(input.device());
  auto output = torch::empty_like(input);
  const int blocks = (input.numel() + 255) / 256;
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(input.scalar_type(), "NAME", [&] {
    NAME_kernel<scalar_t><<<blocks, 256, 0, at::cuda::getCurrentCUDAStream()>>>(
        input.data_ptr<scalar_t>(), output.data_ptr<scalar_t>(), input.numel());
  });
  return output;
}
"""
_SETTINGS = """\
[tool.kernelwright]
name = "{name}"
sources = ["csrc"]
cxx-flags = ["-O3"]
device-flags = ["-O3"]
"""


def write_fixture(root: Path, name: str = "activations") -> Path:
    (root / "csrc").mkdir(parents=True)
    (root / "pyproject.toml").write_text(_SETTINGS.format(name=name))
    for op, formula in _FORMULAS.items():
        (root / f"csrc/{op}.cu").write_text(_KERNEL.replace("NAME", op).replace("FORMULA", formula))
    declarations = "".join(
        f"torch::Tensor {op}_forward(torch::Tensor input);\n" for op in _FORMULAS
    )
    definitions = "".join(f'  m.def("{op}", &{op}_forward);\n' for op in _FORMULAS)
    module = f"PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{\n{definitions}}}\n"
    (root / "csrc/binding.cpp").write_text(
        f"#include <torch/extension.h>\n\n{declarations}\n{module}"
    )
    return root
