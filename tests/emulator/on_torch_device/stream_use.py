"""Uses of torch's streams. A line with a comment must get that finding, and no other line any."""

import ctypes
import faulthandler
import io
import threading

import torch
from torch.cuda import Stream, current_stream, stream

CASES = []


def case(function):
    CASES.append(function)


def ready(*shape):
    tensor = torch.ones(*shape, device="cuda")
    torch.cuda.synchronize()
    return tensor


@case
def side_stream_does_not_wait():
    x = torch.ones(8, device="cuda")
    with stream(Stream()):
        x.sum()  # stream-race


@case
def default_stream_does_not_wait():
    x = ready(8)
    with stream(Stream()):
        y = x * 2
    y.cpu()  # stream-race


@case
def item_waits_only_for_its_stream():
    x, y = ready(8), ready(1)
    with stream(Stream()):
        x.sum()
    y.item()
    x.zero_()  # stream-race


@case
def picked_elements_are_among_those_written():
    x, rows = ready(8, 4), torch.tensor([1], device="cuda")
    x.zero_()
    with stream(Stream()):
        x[rows]  # stream-race


@case
def call_omits_the_stream():
    x, fill = ready(8), ctypes.CDLL(None).hipMemsetAsync
    with stream(Stream()):
        fill(ctypes.c_void_p(x.data_ptr()), 0, ctypes.c_size_t(32), None)  # default-stream-race
        x.sum()


@case
def blas_handle_follows_the_current_stream():
    x, y, process = ready(2, 2), ready(2, 2), ctypes.CDLL(None)
    take_handle = process._ZN2at4cuda24getCurrentCUDABlasHandleEv
    take_handle.restype = ctypes.c_void_p
    one = ctypes.byref(ctypes.c_float(1))
    a, c = (ctypes.c_void_p(tensor.data_ptr()) for tensor in (x, y))
    arguments = (111, 111, 2, 2, 2, one, a, 2, a, 2, one, c, 2)
    with stream(Stream()):
        handle = ctypes.c_void_p(take_handle())
        process.hipblasSgemm(handle, *arguments)
        assert y.tolist() == [[3, 3], [3, 3]]
        process.hipblasSgemm(handle, *arguments)
    assert torch.cuda.current_blas_handle() == handle.value
    process.hipblasSgemm(handle, *arguments)  # stream-race


@case
def host_does_not_wait():
    x = ready(100_000)
    x.to("cpu", non_blocking=True).sum()  # host-race
    x.to("cpu", non_blocking=True).numpy().max()  # host-race
    pinned = torch.ones(5).pin_memory()
    pinned.to("cuda", non_blocking=True)
    pinned.zero_()  # host-race


@case
def several_threads_of_an_op_do_not_wait():
    x = ready(200_000)
    for _ in range(200):
        x.to("cpu", non_blocking=True).mul(2)  # host-race


@case
def copy_by_way_of_a_temporary():
    x = ready(64, 32)
    for part in (torch.ones(64, 64).pin_memory()[:, :32], torch.ones(32, 64).pin_memory().t()):
        x.copy_(part, non_blocking=True)
        part.zero_()
        part.copy_(x, non_blocking=True)
        part.sum()
    x.t().to("cpu", non_blocking=True).sum()  # host-race


@case
def freed_while_another_stream_reads():
    x = ready(300)
    with stream(Stream()):
        x.sum()  # freed-tensor-race
    del x
    torch.zeros(300, device="cuda")


@case
def freed_soundly():
    side = Stream()
    for is_recorded in (True, False):
        x = ready(700)
        with stream(side):
            x.sum()
        if is_recorded:
            x.record_stream(side)
        del x
        if not is_recorded:
            current_stream().wait_stream(side)
        torch.zeros(700, device="cuda")


@case
def waits():
    side = Stream()
    for wait in (
        lambda _: side.wait_stream(current_stream()),
        lambda _: side.wait_event(current_stream().record_event()),
        lambda _: current_stream().record_event().query(),
        lambda _: current_stream().synchronize(),
        lambda x: x[0].item(),
        lambda x: x.cpu(),
        lambda x: x.nonzero(),
        lambda x: x[x > 0],
        lambda x: x[[0, 1]],
        lambda x: torch.equal(x, x),
        lambda _: torch.tensor([1], device="cuda"),
    ):
        x = torch.ones(8, device="cuda")
        wait(x)
        with stream(side):
            x.sum()
        side.synchronize()


@case
def disjoint_parts():
    x, rows = ready(64, 64), torch.arange(64).cuda()
    for parts in ((x[:32], x[32:]), (x[:, :5], x[:, 5:]), (x[:, ::2], x[:, 1::2].t())):
        for part in parts:
            with stream(Stream()):
                part.add_(1)
        torch.cuda.synchronize()
    for half in rows.chunk(2):
        with stream(Stream()):
            x[half] = x[half] + 1


@case
def autograd_orders_its_streams():
    side, weight = Stream(), ready(16).requires_grad_()
    hidden = weight.sin()
    side.wait_stream(current_stream())
    with stream(side):
        out = hidden.cos()
    current_stream().wait_stream(side)
    out.sum().backward()
    assert weight.grad.isfinite().all()


@case
def prefetching_in_a_thread():
    side, batches = Stream(), []

    def fetch():
        with stream(side):
            batch = torch.ones(2000).pin_memory().to("cuda", non_blocking=True)
            batches.append((batch, side.record_event()))

    thread = threading.Thread(target=fetch)
    thread.start()
    thread.join()
    batch, event = batches.pop()
    event.wait()
    assert batch.sum() == 2000


@case
def torch_itself_may_touch_device_memory():
    x = torch.ones(8, device="cuda")
    assert x.resize_(5000)[:8].sum() == 8
    torch.save(x[:8] * 2, io.BytesIO())
    assert str(x[:1] + 1) == "tensor([2.], device='cuda:0')"


faulthandler.enable()
for function in CASES:
    function()
    torch.cuda.synchronize()
