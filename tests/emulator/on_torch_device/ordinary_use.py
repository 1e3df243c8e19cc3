"""Ordinary GPU test code. test_torch_device.py runs it with pytest, on the emulated device."""

import copy
import io
import threading

import pytest
import torch
from torch import nn
from torch._dispatch.python import enable_python_dispatcher
from torch.nn import functional
from torch.testing import assert_close


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_it_looks_like_a_rocm_build():
    assert torch.cuda.is_available() and torch.cuda.device_count() == 1
    assert torch.version.hip.startswith("7.2") and torch.version.cuda is None
    assert torch.accelerator.current_accelerator().type == "cuda"
    about = torch.cuda.get_device_properties(0)
    assert (about.warp_size, about.gcnArchName.split(":")[0]) == (64, "gfx942")
    assert torch.cuda.get_device_capability() == (9, 4)
    assert torch.cuda.get_arch_list() == ["gfx942"]
    free, total = torch.cuda.mem_get_info()
    assert 0 < free <= total == about.total_memory
    with torch.cuda.device(0), torch.cuda.nvtx.range("work"), torch.backends.cudnn.flags():
        assert torch.ones(1, device="cuda").device == torch.device("cuda:0")


def test_fresh_memory_is_not_zeros():
    assert torch.empty(5, device="cuda").isnan().all()


def test_views_share_memory_and_copies_do_not():
    host = torch.arange(12.0).view(3, 4)
    x = host.cuda()
    x.t()[1].mul_(-1)
    x.unfold(1, 2, 2)[0].zero_()
    assert x.tolist() == [[0, 0, 0, 0], [4, -5, 6, 7], [8, -9, 10, 11]]
    assert host[1, 1] == 5
    assert x.add_(1) is x
    assert "device='cuda:0'" in repr(x)


def test_out_arguments_grow_on_the_device():
    out = torch.empty(0, device="cuda")
    torch.add(torch.ones(2, 3, device="cuda"), 1, out=out)
    assert out.tolist() == [[2] * 3] * 2 and out.untyped_storage().device.type == "cuda"
    assert out.resize_(9)[:6].tolist() == [2] * 6
    assert out.set_().untyped_storage().device.type == "cuda"


def test_lazy_conjugates_and_overlaps_are_seen():
    z = torch.randn(3, 3, dtype=torch.complex64)
    assert_close((z.cuda().conj() @ z.cuda()).cpu(), z.conj() @ z)
    assert_close(z.cuda().conj().cpu(), z.conj())
    x = torch.arange(4.0, device="cuda")
    with pytest.raises(RuntimeError, match="single memory location"):
        x[1:].add_(x[:-1])


@pytest.mark.parametrize(
    "mix",
    [
        lambda gpu, cpu: gpu + cpu,
        lambda gpu, cpu: cpu * gpu[0],
        lambda gpu, cpu: torch.cat([gpu, cpu]),
        lambda gpu, cpu: cpu[gpu.long()],
        lambda gpu, cpu: gpu.index_select(0, cpu.long()),
        lambda gpu, cpu: torch.sum(gpu, 0, out=cpu[0]),
        lambda gpu, cpu: nn.Conv1d(1, 1, 1)(gpu[None]),
        lambda gpu, cpu: nn.GRUCell(3, 3)(gpu),
    ],
)
def test_mixing_devices_fails(mix):
    with pytest.raises(RuntimeError, match="same device"):
        mix(torch.ones(3, device="cuda"), torch.ones(3))


def test_cpu_scalars_and_indices_are_taken():
    x = torch.arange(4.0, device="cuda") * torch.tensor(2.0)
    x[torch.tensor([0])] = 9
    assert x[torch.tensor([3, 0])].tolist() == [6, 9]
    with pytest.raises(TypeError, match="cuda:0"):
        x.numpy()


@pytest.mark.parametrize(
    "draw",
    [
        lambda: torch.randn(50, device="cuda"),
        lambda: torch.randperm(50, device="cuda"),
        lambda: functional.dropout(torch.ones(50, device="cuda")),
    ],
)
def test_random_ops_use_the_generator_of_the_device(draw):
    on_cpu, on_gpu = torch.get_rng_state(), torch.cuda.get_rng_state()
    first = draw()
    assert not torch.equal(first, draw())
    assert torch.equal(torch.get_rng_state(), on_cpu)
    torch.cuda.set_rng_state(on_gpu)
    assert torch.equal(first, draw())
    torch.cuda.manual_seed(1)
    assert not torch.equal(first, draw())
    torch.manual_seed(0)
    assert torch.equal(first, draw())


def test_generators_belong_to_a_device():
    one, other = (torch.Generator("cuda").manual_seed(7) for _ in range(2))
    assert_close(*(torch.rand(9, device="cuda", generator=each) for each in (one, other)))
    assert one.initial_seed() == 7 and one.get_offset() > 0
    with pytest.raises(RuntimeError, match="device type for generator"):
        torch.rand(1, device="cuda", generator=torch.Generator())
    with pytest.raises(RuntimeError):
        torch.rand(1, generator=one)


def test_streams_and_events():
    default, side = torch.cuda.current_stream(), torch.cuda.Stream(priority=-1)
    assert default == torch.cuda.default_stream() != side
    assert (default.cuda_stream, side.priority) == (0, -1)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    elsewhere = []
    side.wait_stream(default)
    with torch.cuda.stream(side):
        assert torch.cuda.current_stream() == side
        thread = threading.Thread(target=lambda: elsewhere.append(torch.cuda.current_stream()))
        thread.start()
        thread.join()
        start.record()
        x = torch.ones(3, device="cuda", requires_grad=True)
        total = (x * x).sum()
        end.record()
    x.record_stream(default)
    total.backward()
    end.synchronize()
    torch.cuda.synchronize()
    assert elsewhere == [default] == [torch.cuda.current_stream()]
    assert end.query() and side.query() and start.elapsed_time(end) > 0
    assert torch.cuda.ExternalStream(side.cuda_stream) == side
    assert x.grad.tolist() == [2, 2, 2]


def test_pinned_memory():
    assert not torch.ones(3).is_pinned()
    pinned = torch.ones(3).pin_memory()
    assert pinned.is_pinned() and pinned.is_cpu and torch.empty(2, pin_memory=True).is_pinned()
    back = pinned.to("cuda", non_blocking=True).to("cpu", non_blocking=True)
    torch.cuda.synchronize()
    assert back.tolist() == [1, 1, 1]


def test_memory_is_counted_to_the_byte():
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    x = torch.ones(1001, dtype=torch.uint8, device="cuda")
    y = x + x
    assert torch.cuda.memory_allocated() == before + 2002
    del x, y
    torch.cuda.empty_cache()
    assert torch.cuda.memory_allocated() == before
    assert torch.cuda.max_memory_allocated() == before + 2002
    assert "Allocated memory" in torch.cuda.memory_summary()
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(1 << 45, device="cuda")


def test_default_device():
    torch.set_default_device("cuda")
    try:
        assert nn.Linear(2, 2)(torch.tensor([1.0, 2.0])).is_cuda
    finally:
        torch.set_default_device(None)


def test_typed_tensor_classes():
    x = torch.cuda.FloatTensor([1, 2])
    assert x.is_cuda and x.tolist() == [1, 2] and torch.cuda.LongTensor(2, 3).shape == (2, 3)
    assert isinstance(x, torch.cuda.FloatTensor) and not isinstance(x.cpu(), torch.cuda.FloatTensor)
    assert torch.ones(1).type(torch.cuda.HalfTensor).type() == "torch.cuda.HalfTensor"


MODULES = {
    "depthwise": (lambda: nn.Conv1d(4, 4, 3, groups=4), (2, 4, 8)),
    "conv": (lambda: nn.Sequential(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3)), (2, 2, 6, 6)),
    "transposed": (lambda: nn.ConvTranspose3d(2, 2, 2), (1, 2, 3, 3, 3)),
    "norms": (lambda: nn.Sequential(nn.GroupNorm(2, 4), nn.RMSNorm(8), nn.SiLU()), (2, 4, 8)),
    "attention": (lambda: nn.TransformerEncoderLayer(8, 2, 16, dropout=0), (5, 2, 8)),
    "lstm": (lambda: nn.LSTM(4, 3, 2), (5, 2, 4)),
    "gru": (lambda: nn.GRUCell(4, 3), (2, 4)),
}


@pytest.mark.parametrize("name", MODULES)
def test_modules_train_as_on_the_cpu(name):
    make, shape = MODULES[name]
    module, x = make().double(), torch.randn(shape, dtype=torch.double)
    outcomes = []
    for device in ("cpu", "cuda"):
        moved = copy.deepcopy(module).to(device)
        y = moved(x.to(device))
        y = y[0] if isinstance(y, tuple) else y
        y.sin().sum().backward()
        torch.optim.SGD(moved.parameters(), lr=0.1, momentum=0.9).step()
        assert y.device.type == device
        outcomes.append((y, moved.state_dict()))
    assert_close(*outcomes, check_device=False)


def test_autocast():
    layer, scaler = nn.Linear(4, 4).cuda(), torch.amp.GradScaler(init_scale=8)
    optimizer, before = torch.optim.Adam(layer.parameters()), layer.weight.clone()
    with torch.autocast("cuda"):
        hidden = layer(torch.randn(2, 4, device="cuda"))
        chances = hidden.softmax(1)
    assert (hidden.dtype, chances.dtype) == (torch.half, torch.float)
    assert_close(chances.cpu(), hidden.cpu().float().softmax(1))
    scaler.scale(chances[0, 0]).backward()
    scaler.step(optimizer)
    assert not torch.equal(layer.weight, before)


def test_ops_that_a_gpu_build_gives_to_its_libraries():
    scores, column = torch.randn(4, 1, 3).log_softmax(2), torch.randn(2, 3, 1)
    losses = [
        functional.ctc_loss(scores.to(device), torch.tensor([[1, 2]], device=device), [4], [2])
        for device in ("cpu", "cuda")
    ]
    assert_close(*losses, check_device=False)
    assert_close(torch.bmm(column.cuda(), column.cuda().mT).cpu(), column @ column.mT)


def test_histograms_of_integers():
    counts = torch.histc(torch.tensor([0, 2, 2], device="cuda", dtype=torch.int32), 3, 0, 2)
    assert (counts.tolist(), counts.dtype) == ([1, 0, 2], torch.int32)


def test_gradcheck():
    x = torch.randn(3, dtype=torch.double, device="cuda", requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: (x.exp() * x).cumsum(0), x, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(torch.sin, x)


def test_a_projects_op_has_only_the_kernels_that_it_was_given():
    @torch.library.custom_op("demo::on_cpu", mutates_args=(), device_types="cpu")
    def on_cpu(x: torch.Tensor) -> torch.Tensor:
        return x + 1

    with pytest.raises(NotImplementedError, match="'CUDA' backend"):
        on_cpu(torch.ones(1, device="cuda"))


def test_opcheck():
    @torch.library.custom_op("demo::twice", mutates_args=(), device_types="cuda")
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    twice.register_fake(torch.empty_like)
    twice.register_autograd(lambda context, gradient: twice(gradient))
    x = torch.randn(3, device="cuda", requires_grad=True)
    assert set(torch.library.opcheck(twice, (x,)).values()) == {"SUCCESS"}
    compiled = torch.compile(lambda x: twice(x).sin(), backend="aot_eager", fullgraph=True)
    assert_close(compiled(x), (2 * x).sin())


def test_ops_run_under_the_dispatcher_that_tracing_uses():
    with enable_python_dispatcher():
        x = torch.zeros(2, device="cuda")
    assert x.tolist() == [0, 0]


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_script():
    def fusible(x: torch.Tensor) -> torch.Tensor:
        return (x * 2 + 1).relu() * x

    scripted, x = torch.jit.script(fusible), torch.randn(8, device="cuda")
    # The fuser starts only after a few calls.
    for _ in range(4):
        assert_close(scripted(x), fusible(x))


def test_saving_and_storages():
    x, file = torch.randn(4, device="cuda"), io.BytesIO()
    torch.save([x, x[2:]], file)
    whole, part = torch.load(io.BytesIO(file.getvalue()))
    assert_close([whole, part, copy.deepcopy(x)], [x, x[2:], x])
    assert part.data_ptr() == whole[2:].data_ptr()
    storage = whole.untyped_storage().resize_(64)
    assert (storage.nbytes(), storage.device.type) == (64, "cuda") and torch.equal(whole, x)


def test_sparse_tensors():
    dense = torch.randn(4, 4).relu()
    sparse = dense.cuda().to_sparse()
    assert sparse.is_cuda and sparse.values().is_cuda
    assert_close(torch.sparse.mm(sparse + sparse, dense.cuda()).cpu(), 2 * dense @ dense)
    made = torch.sparse_coo_tensor([[1, 1]], [1.0, 2.0], (2,), device="cuda", check_invariants=True)
    assert made.coalesce().mul_(2).cpu().to_dense().tolist() == [0, 6]
