"""Each test has one fault, at the line that is marked with its name."""

from contextlib import suppress

import editable
import installed
import torch
import triton
import triton.language as tl
from helpers import by_block, counting, covering, double, empty, indices, unmasked, zeros
from sound import product


@triton.jit
def gather(x, out):
    i = tl.arange(0, 128)
    tl.store(out + i, unmasked(x, i))  # @call_to_other_file


def test_other_file():
    gather[(1,)](zeros(100), zeros(128))
    torch.cuda.synchronize()


def test_installed():
    installed.fill(zeros(100))  # @installed
    torch.cuda.synchronize()


def test_editable():
    editable.fill(zeros(100))  # @editable
    torch.cuda.synchronize()


def test_backward():
    (x := zeros(100).requires_grad_()).register_hook(editable.fill)
    (2 * x).sum().backward()  # @backward
    torch.cuda.synchronize()


def test_editable_ptx():
    editable.read_clock(zeros(1, dtype=torch.int64))  # @editable_ptx


@triton.jit
def add_up(x, total):
    tl.store(total, tl.load(total) + tl.load(x + tl.program_id(0)))  # @between_programs


def test_between_programs():
    add_up[(4,)](counting(4) + 1, zeros(1))
    torch.cuda.synchronize()


@triton.jit
def reverse_in_shared(x, out):
    i = tl.arange(0, 256)
    # The sum makes Triton allocate shared memory.
    total = tl.sum(tl.load(x + i))
    tl.debug_barrier()
    trade: tl.constexpr = "ds_write_b32 $1, $3\nds_read_b32 $0, $2\ns_waitcnt lgkmcnt(0)"
    given = [i // 64 * 4, 12 - i // 64 * 4, total + i // 64]
    got = tl.inline_asm_elementwise(trade, "=v,v,v,v", given, tl.float32, False, 1)  # @shared
    tl.store(out + i, got)


def test_shared():
    reverse_in_shared[(1,)](counting(256), zeros(256))
    torch.cuda.synchronize()


def test_streams():
    x, middle, out = counting(64), zeros(64), zeros(64)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        double[(1,)](x, middle, 64, 64)
    double[(1,)](middle, out, 64, 64)  # @streams
    torch.cuda.synchronize()


@triton.jit
def add_to(x, out):
    i = tl.arange(0, 64)
    old = tl.load(out + i)  # @unwritten
    tl.store(out + i, old + tl.load(x + i))


def test_unwritten():
    add_to[(1,)](counting(64), out := empty(64))
    out.cpu()


@triton.jit
def wait_for(flag):
    while tl.atomic_cas(flag, 1, 2) != 1:  # @hang
        pass


def test_hang():
    wait_for[(1,)](zeros(1, dtype=torch.int32), num_warps=1)
    torch.cuda.synchronize()


@triton.jit(debug=True)
def pick(x, places, out):
    i = tl.arange(0, 256)
    place = tl.load(places + i)
    tl.device_assert(place >= 0, "no place is negative")
    tl.device_assert(place < 256, "each place is in x")  # @assertion
    tl.store(out + i, tl.load(x + place))


def test_assertion():
    places = counting(256).int()
    places[200] = 256
    pick[(1,)](zeros(256), places, zeros(256))
    torch.cuda.synchronize()


@triton.jit
def read_clock(out):
    tl.store(out, tl.extra.cuda.globaltimer())  # @caught_ptx


def test_caught_ptx():
    with suppress(RuntimeError):
        read_clock[(1,)](zeros(1, dtype=torch.int64))


@by_block(64, 128, 32)
@triton.jit
def fill(out, n, BLOCK: tl.constexpr):
    tl.store(out + indices(BLOCK), 1.0)  # @configuration


def test_configuration():
    fill[covering(192)](zeros(192), 192)
    torch.cuda.synchronize()


@triton.autotune([triton.Config({"PROGRAMS": count}) for count in (2, 4)], [])
@triton.jit
def fill_rows(out, PROGRAMS: tl.constexpr):
    tl.store(out + indices(64), 1.0)  # @same_code


def test_same_code():
    fill_rows[lambda meta: (meta["PROGRAMS"],)](zeros(192))
    torch.cuda.synchronize()


@by_block(64, 128)
@triton.jit
def add_up_all(x, total, n, BLOCK: tl.constexpr):
    values = tl.load(x + tl.arange(0, BLOCK))  # @unwritten_in_a_configuration
    tl.store(total, tl.sum(values))


def test_unwritten_in_a_configuration():
    (x := empty(128))[:64] = 1
    add_up_all[(1,)](x, total := zeros(1), 64)
    total.item()


def test_refused():
    double[(2**24,)](zeros(64), zeros(64), 64, 64)


def test_error_beside_faults():
    a = zeros(32, 512)
    product[(1,)](a, a, zeros(32, 32), 512, STEP=256, num_stages=3)  # @error_beside_faults
