"""Each case spoils one argument of a call that works, and names the message it must get."""

import re

import pytest
import torch


def ints(*shape, dtype=torch.int32):
    return torch.zeros(shape, dtype=dtype)


def floats(*shape, dtype=torch.float16):
    return torch.zeros(shape, dtype=dtype)


def offsets(*ends):
    return torch.tensor(ends, dtype=torch.int32)


VALID = {
    "inclusive_cumsum": {"x": ints(2, 4), "dim": 1, "out": ints(2, 4)},
    "exclusive_cumsum": {"x": ints(2, 4), "dim": 1, "out": ints(2, 4)},
    "histogram": {"x": ints(4), "num_bins": 2},
    "indices": {
        "padded_bins": offsets(2, 4),
        "block_size": 2,
        "output_block_rows": 2,
        "output_block_columns": 3,
        "out": ints(6, dtype=torch.int16),
    },
    "replicate_forward": {"x": floats(3, 2), "bins": offsets(2, 4), "out": floats(3, 4)},
    "replicate_backward": {"grad": floats(3, 4), "bins": offsets(2, 4), "out": floats(3, 2)},
    "replicate": {"x": floats(3, 2), "bins": offsets(2, 4), "num_outputs": 4},
    "sort": {"x": ints(4), "end_bit": 8, "x_out": ints(4), "iota_out": ints(4)},
    "gmm": {"a": floats(5, 4), "b": floats(2, 4, 3), "batch_sizes": torch.tensor([2, 3])},
}

WRONG = [
    ("inclusive_cumsum", {"x": ints(4)}, "x must be 2-D, but has shape [4]"),
    ("inclusive_cumsum", {"x": floats(2, 4)}, "x must be int16, int32 or int64, but is float16"),
    ("inclusive_cumsum", {"dim": 0}, "dim must be 1 or -1, but is 0"),
    ("exclusive_cumsum", {"out": ints(2, 3)}, "out must have shape [2, 4], but has [2, 3]"),
    ("exclusive_cumsum", {"out": ints(2, 4).long()}, "out must be int32, but is int64"),
    ("histogram", {"x": ints(1, 1, 4)}, "x must be 1-D or 2-D"),
    ("histogram", {"x": floats(4)}, "x must be int16, int32 or int64"),
    ("histogram", {"num_bins": -1}, "num_bins must be from 0"),
    ("indices", {"block_size": 0}, "block_size must be from 1"),
    ("indices", {"output_block_rows": -2}, "output_block_rows must be from 0"),
    ("indices", {"output_block_rows": 3}, "out must have shape [9], but has [6]"),
    ("indices", {"out": ints(6)}, "out must be int16, but is int32"),
    ("indices", {"padded_bins": offsets(2, 4).long()}, "padded_bins must be int32"),
    ("indices", {"padded_bins": ints(10_923)}, "10923 experts of 3 block columns need more"),
    ("replicate_forward", {"bins": offsets(4)}, "bins must have shape [2], but has [1]"),
    ("replicate_forward", {"out": floats(2, 4)}, "out must have shape [3, 4]"),
    ("replicate_forward", {"out": floats(12)}, "out must be 2-D"),
    ("replicate_forward", {"out": ints(3, 4)}, "out must be float16, but is int32"),
    ("replicate_backward", {"grad": ints(3, 4)}, "grad must be float16, bfloat16, float32 or"),
    ("replicate_backward", {"out": floats(3, 3)}, "out must have shape [3, 2]"),
    ("replicate", {"x": floats()}, "x must be 2-D, but has shape []"),
    ("sort", {"end_bit": 33}, "end_bit must be from 0 to 32, but is 33"),
    ("sort", {"x_out": ints(3)}, "x_out must have shape [4]"),
    ("sort", {"iota_out": ints(4).long()}, "iota_out must be int32, but is int64"),
    ("sort", {"x": ints(32_769).short()}, "the positions of 32769 keys do not fit int16"),
    ("gmm", {"trans_a": True, "trans_b": True}, "trans_a and trans_b cannot both be set"),
    ("gmm", {"a": floats(5)}, "a must be 2-D"),
    ("gmm", {"a": ints(5, 4)}, "a must be bfloat16, float16 or float32, but is int32"),
    ("gmm", {"b": floats(2, 4, 3).float()}, "b must be float16, but is float32"),
    ("gmm", {"b": floats(4, 3)}, "b must be 3-D"),
    ("gmm", {"b": floats(3, 4, 3)}, "b must have shape [2, 4, 3]"),
    ("gmm", {"trans_b": True}, "b must have shape [2, 4, 4]"),
    ("gmm", {"trans_a": True, "b": floats(4, 3)}, "b must have shape [5, 3]"),
    ("gmm", {"c": floats(5, 2)}, "c must have shape [5, 3]"),
    ("gmm", {"batch_sizes": offsets(2, 3)}, "batch_sizes must be int64"),
    ("gmm", {"batch_sizes": torch.tensor([2, 2])}, "batch_sizes must add up to the 5 rows of a"),
    ("gmm", {"batch_sizes": torch.tensor([6, -1])}, "each of batch_sizes must be from 0"),
]


def moved(arguments, device):
    return {
        name: value.to(device, copy=True) if torch.is_tensor(value) else value
        for name, value in arguments.items()
    }


@pytest.mark.parametrize(("op", "change", "message"), WRONG, ids=[case[2] for case in WRONG])
def test_wrong_argument(ops, device, op, change, message):
    getattr(ops, op)(**moved(VALID[op], device))
    with pytest.raises(RuntimeError, match=re.escape(f"{op}: {message}")):
        getattr(ops, op)(**moved(VALID[op] | change, device))


@pytest.mark.parametrize("op", ["indices", "replicate_forward", "replicate_backward"])
@pytest.mark.parametrize("ends", [(-1, 4), (3, 2), (2, 6)], ids=["negative", "falling", "too far"])
def test_wrong_offsets_on_the_cpu(ops, op, ends):
    name = "padded_bins" if op == "indices" else "bins"
    with pytest.raises(RuntimeError, match=f"{op}: {name} must hold end offsets that rise"):
        getattr(ops, op)(**moved(VALID[op] | {name: offsets(*ends)}, "cpu"))


@pytest.mark.parametrize(
    ("op", "written", "other"),
    [("inclusive_cumsum", "out", "x"), ("sort", "x_out", "x"), ("sort", "iota_out", "x_out")],
)
def test_shared_memory(ops, device, op, written, other):
    arguments = moved(VALID[op], device)
    arguments[written] = arguments[other][:]
    with pytest.raises(RuntimeError, match=f"{written} must not share memory with {other}"):
        getattr(ops, op)(**arguments)


@pytest.mark.parametrize(
    ("op", "name"),
    [
        ("inclusive_cumsum", "out"),
        ("indices", "out"),
        ("replicate_forward", "bins"),
        ("replicate_backward", "bins"),
        ("sort", "iota_out"),
        ("gmm", "b"),
    ],
)
def test_mixed_devices(ops, gpu, op, name):
    arguments = moved(VALID[op], gpu) | {name: VALID[op][name]}
    with pytest.raises(RuntimeError, match=f"{op}: {name} must be on the device of"):
        getattr(ops, op)(**arguments)
