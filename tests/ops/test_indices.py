import pytest
import torch

import megablocks_reference as reference


@pytest.mark.parametrize(
    ("tokens_per_expert", "block_size", "columns"),
    [
        ([], 128, 4),
        ([0, 0], 128, 4),
        ([256], 128, 0),
        ([128], 128, 1),
        ([0, 384, 0, 0, 128, 0], 128, 6),
        ([128, 128_000, 128], 128, 112),
        ([5, 3, 1, 10, 2], 4, 3),
        ([128] * 1024, 128, 32),
    ],
)
def test_owned_rows_match_and_later_rows_are_untouched(
    ops, device, tokens_per_expert, block_size, columns
):
    ends = torch.tensor(tokens_per_expert, device=device).cumsum(0).int()
    owned_rows = sum(tokens_per_expert) // block_size
    out = torch.full((owned_rows + 2, columns), -1, dtype=torch.int16, device=device)
    ops.indices(ends, block_size, owned_rows + 2, columns, out.view(-1))
    reference.assert_equal(out[:owned_rows].flatten(), reference.indices(ends, block_size, columns))
    assert (out[owned_rows:] == -1).all()


def test_strided_views(ops, device):
    ends = torch.tensor([2, 99, 6, 99], dtype=torch.int32, device=device)[::2]
    out = torch.full((8, 2), -1, dtype=torch.int16, device=device)
    ops.indices(ends, 2, 4, 2, out[:, 0])
    assert out.T.tolist() == [[0, 1, 2, 3, 2, 3, -1, -1], [-1] * 8]
