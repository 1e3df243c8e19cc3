import pytest
import torch

import megablocks_reference as reference


def assert_routed(ops, ids, experts):
    for result, expected in zip(
        ops.route(ids, experts), reference.route(ids, experts), strict=True
    ):
        reference.assert_equal(result, expected)


@pytest.mark.parametrize("experts", [1, 2, 7, 256, 257, 70_000])
@pytest.mark.parametrize("tokens", [0, 1, 2048, 2049, 32_768, 32_769, 300_000])
def test_equals_the_three_separate_ops(ops, device, tokens, experts):
    assert_routed(ops, torch.randint(experts, (tokens,), dtype=torch.int32, device=device), experts)


@pytest.mark.parametrize("dtype", [torch.int16, torch.int32, torch.int64], ids=str)
def test_every_dtype_as_a_strided_view(ops, device, dtype):
    assert_routed(ops, torch.randint(64, (9000, 2), dtype=dtype, device=device)[:, 1], 64)


@pytest.mark.parametrize("tokens", [10_000, 100_000])
def test_skewed_routing_and_ids_of_no_expert(ops, device, tokens):
    assert_routed(ops, torch.full((tokens,), 5, dtype=torch.int32, device=device), 8)
    assert_routed(ops, torch.full((tokens,), -1, dtype=torch.int32, device=device), 8)
    assert_routed(ops, torch.randint(-20, 300, (tokens,), device=device), 6)


@pytest.mark.parametrize(
    ("ids", "experts", "message"),
    [
        (torch.zeros(2, 2, dtype=torch.int32), 2, "must be 1-D"),
        (torch.zeros(2), 2, "must be int16"),
        (torch.zeros(2, dtype=torch.int32), 0, "num_experts"),
        (torch.zeros(40_000, dtype=torch.int16), 2, "do not fit int16"),
    ],
)
def test_wrong_arguments_are_named(ops, device, ids, experts, message):
    with pytest.raises(RuntimeError, match=f"route: .*{message}"):
        ops.route(ids.to(device), experts)
