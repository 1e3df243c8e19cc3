"""Calls the probe extension, whose path is in PROBE. test_torch_device.py runs this with pytest."""

import os

import pytest
import torch

torch.ops.load_library(os.environ["PROBE"])
probe = torch.ops.probe


def test_a_kernel_writes_a_tensor():
    assert probe.count_up(torch.empty(64, device="cuda"), 64).tolist() == list(range(64))


def test_scratch_memory_comes_from_torchs_allocator():
    torch.cuda.init()
    torch.cuda.reset_peak_memory_stats()
    assert probe.count_aside(5) == 4
    assert torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated() == 40


def test_python_and_cpp_share_the_current_stream():
    assert probe.streams() == [0, 0]
    with torch.cuda.stream(side := torch.cuda.Stream()):
        assert probe.streams() == [side.cuda_stream] * 2 != [0, 0]


def test_philox_state_moves_on_in_fours():
    torch.cuda.init()
    torch.manual_seed(11)
    assert [probe.philox(None, 5), probe.philox(None, 1)] == [[11, 0], [11, 8]]
    assert probe.philox(torch.Generator("cuda").manual_seed(3), 4) == [3, 0]


def test_the_device_is_described():
    assert probe.arch() == torch.cuda.get_device_properties().gcnArchName


def test_a_hip_error_is_raised():
    with pytest.raises(torch.AcceleratorError, match="HIP error: invalid argument"):
        probe.check(1)
