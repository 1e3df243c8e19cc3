"""Tries features that the emulated device lacks, and prints a word of each one's name."""

import pytest
import torch
from torch.utils import cpp_extension

x = torch.ones(2, 2, device="cuda")


def profile():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
        pass


def join_nccl():
    torch.distributed.init_process_group(
        "nccl", store=torch.distributed.HashStore(), rank=0, world_size=1
    )


ATTEMPTS = {
    "graphs": torch.cuda.CUDAGraph,
    "cuda:1": lambda: x.to("cuda:1"),
    "cuda:2": lambda: torch.cuda.set_device(2),
    "_cuda_memorySnapshot": torch.cuda.memory_snapshot,
    "aten::batch_norm_stats": lambda: torch.batch_norm_stats(x, 0.1),
    "aten::sin for Float8": lambda: x.to(torch.float8_e4m3fnuz).sin(),
    "aten::_fft_r2c for Half": lambda: torch.fft.rfft(x.half()),
    "pivoting": lambda: torch.linalg.lu_factor(x, pivot=False),
    "compressed sparse": x.to_sparse_csr,
    "processes share": lambda: x.untyped_storage()._share_cuda_(),
    "nccl": join_nccl,
    "profiler": profile,
    "load_inline": lambda: cpp_extension.load_inline("empty", "", "int x;", build_directory="."),
}

for name, attempt in ATTEMPTS.items():
    with pytest.raises(RuntimeError, match="The emulator lacks"):
        attempt()
    print(name)
