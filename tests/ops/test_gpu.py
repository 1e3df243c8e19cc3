"""What only a GPU can get wrong: streams, graphs, unchecked offsets and very large tensors."""

import pytest
import torch

import megablocks_reference as reference

EXPERTS = 300
TOKENS = 50_000


def route(ops, ids):
    keys, positions, owners = (torch.empty_like(ids) for _ in range(3))
    ops.sort(ids, 9, keys, positions)
    counts = ops.histogram(ids, EXPERTS)[None]
    ends = torch.empty_like(counts)
    ops.inclusive_cumsum(counts, 1, ends)
    experts = torch.arange(EXPERTS, dtype=ids.dtype, device=ids.device)
    ops.replicate_forward(experts[None], ends[0], owners[None])
    sums = torch.empty(1, EXPERTS, device=ids.device)
    ops.replicate_backward(positions[None].float(), ends[0], sums)
    blocks = torch.empty(TOKENS // 10 * 2, dtype=torch.int16, device=ids.device)
    ops.indices(ends[0], 10, TOKENS // 10, 2, blocks)
    fused = [ops.route(ids[:tokens] % 64, 64) for tokens in (5000, TOKENS)]
    return keys, positions, owners, sums, blocks, fused


def random_ids(device):
    return torch.randint(EXPERTS, (TOKENS,), dtype=torch.int32, device=device)


def delayed_copy(tensor):
    """A copy that is still zero if work on another stream fails to wait for it."""
    copy = torch.zeros_like(tensor)
    torch.cuda._sleep(50_000_000)
    return copy.copy_(tensor)


def test_routing_follows_the_current_stream(ops, gpu):
    with torch.cuda.stream(torch.cuda.Stream()):
        ids = random_ids(gpu)
        results = route(ops, delayed_copy(ids))
        torch.testing.assert_close(results, route(ops, ids.cpu()), check_device=False)


@pytest.mark.parametrize(("groups", "width"), [(2, 64), (16, 64), (16, 63)])
def test_gmm_follows_the_current_stream(ops, gpu, groups, width):
    sizes = torch.full((groups,), 32)
    with torch.cuda.stream(torch.cuda.Stream()):
        a = torch.randn(groups * 32, width, dtype=torch.bfloat16, device=gpu)
        b = torch.randn(groups, width, width, dtype=a.dtype, device=gpu)
        expected = reference.gmm(a, b, sizes)
        ops.gmm(b.flatten(0, 1)[: len(a)], b, sizes)  # Setting up the library may wait.
        reference.assert_rounded(ops.gmm(delayed_copy(a), b, sizes), expected)


@pytest.mark.large
def test_batches_on_two_streams_keep_their_place_in_the_current_one(ops, gpu):
    sizes = torch.tensor([1500, 1400] * 6 + [100, 90] * 20)
    with torch.cuda.stream(torch.cuda.Stream()):
        a, b = (torch.randn(int(sizes.sum()), n, dtype=torch.half, device=gpu) for n in (768, 3072))
        expected = ops.gmm(a, b, sizes, trans_a=True)
        torch.cuda.synchronize()
        c = ops.gmm(a, delayed_copy(b), sizes, True, c=torch.zeros_like(expected))
        # Flipped, the short groups of the side stream are read first.
        assert torch.equal(c.flip(0), expected.flip(0))


def captured(function):
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        function()
    with torch.cuda.graph(graph, stream=stream):
        return graph, function()


@pytest.mark.graphs
def test_captured_routing_replays_on_new_tokens(ops, gpu):
    ids = random_ids(gpu)
    graph, results = captured(lambda: route(ops, ids))
    ids.copy_(random_ids(gpu))
    graph.replay()
    torch.testing.assert_close(results, route(ops, ids.cpu()), check_device=False)


@pytest.mark.graphs
def test_captured_gmm_replays_on_new_tokens(ops, gpu):
    sizes = torch.arange(16)
    a = torch.randn(int(sizes.sum()), 64, dtype=torch.bfloat16, device=gpu)
    b = torch.randn(16, 64, 32, dtype=a.dtype, device=gpu)
    graph, c = captured(lambda: ops.gmm(a, b, sizes))
    a.normal_()
    graph.replay()
    reference.assert_rounded(c, reference.gmm(a, b, sizes))


def test_offsets_past_the_end_are_clipped(ops, gpu):
    ends = torch.tensor([-5, 2, 1000], dtype=torch.int32, device=gpu)
    memory = torch.full((2, 4), 9.0, device=gpu)
    ops.replicate_forward(torch.tensor([[1.0, 2.0, 3.0]], device=gpu), ends, memory[:1])
    assert memory.tolist() == [[2, 2, 3, 3], [9] * 4]

    sums = torch.empty(1, 3, device=gpu)
    ops.replicate_backward(memory[:1], ends, sums)
    assert sums.tolist() == [[0, 4, 6]]

    blocks = torch.full((2, 3), 9, dtype=torch.int16, device=gpu)
    ops.indices(ends, 1, 3, 1, blocks[0])
    assert blocks.tolist() == [[1, 1, 2], [9] * 3]


@pytest.mark.parametrize("rows", [1, pytest.param(4096, marks=pytest.mark.large)])
def test_falling_offsets_stay_inside_the_tensors(ops, gpu, rows):
    ends = torch.randint(-50, 200, (40,), dtype=torch.int32, device=gpu)
    x, memory = torch.ones(rows, 40, device=gpu), torch.zeros(rows + 2, 128, device=gpu)
    ops.replicate_forward(x, ends, memory[1:-1])
    assert not memory[[0, -1]].any()
    memory[[0, -1]] = torch.nan
    ops.replicate_backward(memory[1:-1], ends, x)
    assert x.isfinite().all()


@pytest.fixture
def roomy_gpu(gpu):
    torch.cuda.empty_cache()
    if torch.cuda.mem_get_info()[0] < 16 * 2**30:
        pytest.skip("needs 16 GiB of free GPU memory")
    return gpu


@pytest.mark.large
def test_routing_past_2_to_the_31_elements(ops, roomy_gpu):
    rows, columns = 2**11 + 1, 2**20
    x = torch.randint(8, (rows, columns), dtype=torch.int16, device=roomy_gpu)
    reference.assert_equal(ops.histogram(x, 8)[-1], reference.histogram(x[-1], 8))
    out = torch.empty_like(x)
    ops.inclusive_cumsum(x, 1, out)
    reference.assert_equal(out[-1], reference.cumsum(x[-1], inclusive=True))

    ends = torch.tensor([100, columns], dtype=torch.int32, device=roomy_gpu)
    values = torch.randn(rows, 2, dtype=torch.bfloat16, device=roomy_gpu)
    spread, sums = out.view(values.dtype), torch.empty_like(values)
    ops.replicate_forward(values, ends, spread)
    reference.assert_equal(spread[-1:], reference.replicate(values[-1:], ends))
    ops.replicate_backward(spread, ends, sums)
    reference.assert_rounded(sums[-1:], reference.segment_sums(spread[-1:], ends))


@pytest.mark.large
def test_gmm_past_2_to_the_31_weights(ops, roomy_gpu):
    sizes = torch.full((129,), 4)
    a = torch.randn(4 * 129, 4096, dtype=torch.bfloat16, device=roomy_gpu)
    b = torch.randn(129, 4096, 4096, dtype=a.dtype, device=roomy_gpu)
    reference.assert_rounded(ops.gmm(a, b, sizes)[-4:], reference.gmm(a[-4:], b[-1:], sizes[-1:]))
