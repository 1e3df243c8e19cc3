"""Eager calls go around the dispatcher, which nothing but their speed may show."""

import subprocess
import weakref
from pathlib import Path

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

OP = "megablocks_ops.inclusive_cumsum.default"


@pytest.fixture
def x(device):
    return torch.tensor([[1, 2, 3]], device=device)


@pytest.fixture
def out(x):
    return torch.zeros_like(x)


def test_plain_tensors_need_no_dispatcher(ops, monkeypatch, x, out):
    monkeypatch.delattr(ops._routing, "_inclusive_cumsum")
    ops.inclusive_cumsum(x, 1, out)
    with torch.inference_mode():
        ops.inclusive_cumsum(out.clone(), 1, x)
    assert (out.tolist(), x.tolist()) == ([[1, 3, 6]], [[1, 4, 10]])


@pytest.mark.parametrize("kind", [TorchFunctionMode, TorchDispatchMode])
def test_modes_see_the_op_once(ops, kind, x, out):
    class Recorder(kind):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(str(function))
            return function(*args, **(kwargs or {}))

        __torch_dispatch__ = __torch_function__

    seen = []
    with Recorder():
        ops.inclusive_cumsum(x, 1, out)
    assert (seen, out.tolist()) == ([OP], [[1, 3, 6]])


def test_a_subclass_sees_the_op(ops, x, out):
    class Recorder(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            seen.append(str(function))

    seen = []
    ops.inclusive_cumsum(x, 1, out.as_subclass(Recorder))
    assert seen == [OP]


def test_the_profiler_sees_the_op(ops, x, out):
    with torch.autograd.profiler.profile() as profile:
        ops.inclusive_cumsum(x, 1, out)
    assert "megablocks_ops::inclusive_cumsum" in [event.name for event in profile.function_events]


def test_a_swapped_tensor_is_read_as_it_is_now(ops, x, out):
    torch.utils.swap_tensors(x, x * 2)
    ops.inclusive_cumsum(x, 1, out)
    assert out.tolist() == [[2, 6, 12]]


def test_meta_tensors_reach_no_kernel(ops, x):
    out = torch.empty_like(x, device="meta")
    assert not ops._routing._try_inclusive_cumsum(out.clone(), 1, out)


def test_a_lazy_negation_is_applied(ops, x, out):
    ops.inclusive_cumsum(torch._neg_view(x), 1, out)
    assert out.tolist() == [[-1, -3, -6]]


@pytest.mark.parametrize("dim", [1.0, "1", None, 2**64 - 1, 2**64 + 1])
def test_what_is_no_int64_is_refused(ops, x, out, dim):
    with pytest.raises(RuntimeError):
        ops.inclusive_cumsum(x, dim, out)


@pytest.mark.parametrize("dim", [1, 0, None], ids=["ran", "threw", "declined"])
def test_tensors_are_neither_kept_nor_freed(ops, device, dim):
    x, out = (torch.ones(1, 4, dtype=torch.int32, device=device) for _ in range(2))
    assert ops._routing._try_inclusive_cumsum(x, dim, out) == (dim == 1)
    assert (x._use_count(), out._use_count()) == (1, 1)
    alive = weakref.ref(x)
    del x
    assert alive() is None


def test_a_library_without_shortcuts_leaves_every_call_to_the_dispatcher(ops, monkeypatch, x, out):
    monkeypatch.setattr(ops._ops, "library", Path(torch.__file__).parent / "lib" / "libc10.so")
    declining = ops._shortcuts.shortcut("inclusive_cumsum")
    assert not declining(x, 1, out)
    monkeypatch.setattr(ops._routing, "_try_inclusive_cumsum", declining)
    ops.inclusive_cumsum(x, 1, out)
    assert out.tolist() == [[1, 3, 6]]


def test_the_library_loads_in_a_process_without_python(megablocks_library, tmp_path):
    source = """
#include <dlfcn.h>
#include <cstdio>
int main(int count, char** paths) {
  for (int i = 1; i < count; ++i) if (!dlopen(paths[i], RTLD_NOW)) return std::puts(dlerror()), 1;
}
"""
    host, torch_library = tmp_path / "host", Path(torch.__file__).parent / "lib" / "libtorch.so"
    subprocess.run(
        ["c++", "-x", "c++", "-", "-ldl", "-o", host], input=source, text=True, check=True
    )
    loaded = subprocess.run(
        [host, torch_library, megablocks_library], capture_output=True, text=True
    )
    assert (loaded.returncode, loaded.stdout) == (0, "")
