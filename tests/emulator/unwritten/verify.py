"""Sound uses of unwritten tensors, then faulty ones. A comment marks what a finding must name."""

import contextlib
import ctypes
import os

import torch

library = ctypes.CDLL(os.environ["KERNELWRIGHT_LIBRARY"])
# What fresh memory holds, so that only the op's own account can show that it wrote there.
FRESH = 0x7FFB7FFB


def empty(*shape):
    return torch.empty(shape, dtype=torch.int32, device="cuda")


def partly_written():
    x = empty(8)
    x[:5] = 2
    return x


def call(name, x):
    y = empty(max(x.numel(), 4))
    library[name](ctypes.c_void_p(x.data_ptr()), ctypes.c_void_p(y.data_ptr()), x.numel())
    with contextlib.suppress(RuntimeError):
        torch.cuda.synchronize()
    return y


y, is_valid = call("padded", partly_written()), torch.arange(8, device="cuda") < 5
assert y[:5].tolist() == [6] * 5
assert (y.float() / 2 + 1).clone()[:5].sum().item() == 20
assert torch.cat([y, y]).view(2, 8).t().contiguous()[:5].sum().item() == 60
assert y[is_valid].sum() == torch.where(is_valid, y, 0).sum() == (y * is_valid).sum() == 30
assert ((y == 6) | ~is_valid).all()
assert y.masked_fill(~is_valid, 0).sum() == 30
assert ((y > 0).float() * is_valid).sum() == torch.minimum(y > 0, is_valid).sum() == 5
assert (y.view(torch.float32).nan_to_num() * -is_valid.float()).sum() <= 0
before_relu = (is_valid.float() - 0.5).requires_grad_()
before_relu.relu().backward(y.float())
assert before_relu.grad.sum() == 30
assert y.fill_(1).sum() == 8
assert len(partly_written().clone().cpu()) == 8

fresh = torch.full((8,), FRESH, dtype=torch.int32, device="cuda")
strided, indexed = empty(8), empty(8)
strided[::2], strided[1::2] = FRESH, fresh[:4]
indexed[torch.arange(8, device="cuda")] = fresh
for written in (
    strided,
    indexed,
    torch.add(fresh, 0, out=empty(8)),
    torch.add(fresh, 0, out=empty(0)),
    fresh.clone().resize_(100)[:8],
    empty(0).set_(fresh.untyped_storage()),
    torch.empty(8, dtype=torch.int32, pin_memory=True).fill_(-1).cuda(),
    torch.cat([partly_written(), fresh])[8:],
):
    call("written", written)

assert call("waived", partly_written())[2] == 5

y = call("compared", partly_written())
with contextlib.suppress(AssertionError):
    torch.testing.assert_close(y.float(), torch.zeros(8, device="cuda"))  # found
call("summed", partly_written()).add_(1).sum().item()  # found
(call("scaled", partly_written()) * 2).sum().item()  # found
torch.allclose(call("near", partly_written()).view(torch.float32), fresh.float())  # found
call("fetched", partly_written())[5:].cpu()  # found
call("transposed", partly_written().view(2, 4).t().contiguous())  # found
call("concatenated", torch.cat([fresh, partly_written()]))  # found
