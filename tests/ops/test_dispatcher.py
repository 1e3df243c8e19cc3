"""The ops as torch sees them: schemas, fakes, tracing and version counters."""

import pytest
import torch


def sample_arguments(device):
    ids = torch.randint(4, (2, 8), dtype=torch.int32, device=device)
    ends = torch.tensor([2, 2, 8], dtype=torch.int32, device=device)
    narrow, wide = torch.randn(2, 3, device=device), torch.randn(2, 8, device=device)
    a, b = torch.randn(5, 8, device=device), torch.randn(2, 8, 4, device=device)
    return {
        "exclusive_cumsum": (ids, 1, torch.zeros_like(ids)),
        "inclusive_cumsum": (ids, 1, torch.zeros_like(ids)),
        "histogram": (ids, 4),
        "indices": (ends, 2, 4, 3, ids.new_zeros(12, dtype=torch.int16)),
        "replicate_forward": (narrow, ends, wide),
        "replicate_backward": (wide, ends, narrow),
        "sort": (ids[0].clone(), 2, ids.new_zeros(8), ids.new_zeros(8)),
        "route": (ids[0].clone(), 4),
        "gmm": (a, b, a.new_zeros(5, 4), torch.tensor([2, 3]), False, False),
    }


@pytest.mark.usefixtures("ops")
@pytest.mark.parametrize("name", sample_arguments("cpu"))
def test_opcheck(device, name):
    op = getattr(torch.ops.megablocks_ops, name).default
    outcomes = torch.library.opcheck(op, sample_arguments(device)[name])
    assert set(outcomes.values()) == {"SUCCESS"}


def test_meta_tensors_give_shapes(ops):
    ids = torch.empty(3, 9, dtype=torch.int64, device="meta")
    counts = ops.histogram(ids, 5)
    assert (counts.shape, counts.dtype) == ((3, 5), torch.int32)
    a = torch.empty(9, 4, device="meta", requires_grad=True)
    assert ops.gmm(a, a, ids[:, 0], trans_a=True).shape == (3, 4, 4)


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
def test_a_layer_compiles_to_one_graph_with_the_same_gradients(ops, device, dynamic):
    def layer(ids, tokens, weights, gates, sizes):
        keys, positions = torch.empty_like(ids), torch.empty_like(ids)
        ops.sort(ids, 2, keys, positions)
        counts = ops.histogram(keys, gates.shape[1])[None]
        ends = torch.empty_like(counts)
        ops.inclusive_cumsum(counts, 1, ends)
        scales = ops.replicate(gates, ends[0], ids.shape[0])
        tokens = tokens[ops.route(ids, gates.shape[1])[1]]
        return ops.gmm(tokens[positions], weights, sizes) * scales.T

    def result_and_gradients(function):
        out = function(ids, *learned, ids.bincount(minlength=4).cpu())
        return out, torch.autograd.grad(out.square().sum(), learned)

    ids = torch.randint(4, (20,), dtype=torch.int32, device=device)
    shapes = [(20, 8), (4, 8, 6), (1, 4)]
    learned = [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]
    torch.compiler.reset()
    compiled = torch.compile(layer, backend="aot_eager", fullgraph=True, dynamic=dynamic)
    torch.testing.assert_close(result_and_gradients(compiled), result_and_gradients(layer))


def test_autograd_notices_when_a_saved_tensor_is_overwritten(ops, device):
    x, ends, out = sample_arguments(device)["replicate_forward"]
    loss = (out * torch.ones_like(out, requires_grad=True)).sum()
    ops.replicate_forward(x, ends, out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_inference_mode(ops, device):
    with torch.inference_mode():
        x = torch.ones(1, 3, dtype=torch.int32, device=device)
        out = torch.empty_like(x)
        ops.inclusive_cumsum(x, 1, out)
    assert out.tolist() == [[1, 2, 3]]


def test_a_kernel_that_the_user_registers_is_called(ops):
    x, calls = torch.ones(1, 3, dtype=torch.int32), []
    with torch.library._scoped_library("megablocks_ops", "IMPL") as library:
        library.impl("inclusive_cumsum", lambda *given: calls.append(given[1]), "AutogradCPU")
        ops.inclusive_cumsum(x, -1, torch.empty_like(x))
    assert calls == [-1]
