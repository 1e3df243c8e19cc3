"""The stand-in for hipBLASLt, against torch's arithmetic."""

import pytest
import torch

from support.hip_programs import Program

HIP_TYPES = {torch.float32: 0, torch.float64: 1, torch.float16: 2, torch.bfloat16: 14}


@pytest.fixture(scope="module")
def program(rocm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("product")
    return Program.build(rocm, "product.cpp", folder, "--offload-host-only", "-lhipblaslt")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def matrix(*shape, dtype=torch.float32, spare_rows=0):
    """A batch of column-major matrices of small integers, whose sums are exact in any order."""
    batches, rows, columns = shape
    return torch.randint(-9, 10, (batches, columns, rows + spare_rows)).to(dtype).mT[:, :rows]


def encode(tensor, step=None, missing_bytes=0):
    data = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage()).numpy().tobytes()
    data = data[: len(data) - missing_bytes]
    batches, rows, columns = tensor.shape
    numbers = (HIP_TYPES[tensor.dtype], rows, columns, step or tensor.stride(2), batches)
    return " ".join(map(str, (*numbers, tensor.stride(0), len(data), ""))).encode() + data


def multiply(program, a, b, c, transposed=(0, 0), alpha=1, beta=0, words=()):
    """Each matrix is a tensor, or what `encode` made of one."""
    matrices = [each if isinstance(each, bytes) else encode(each) for each in (a, b, c)]
    head = " ".join(map(str, (*transposed, alpha, beta, "")))
    return program.run(*words, given=head.encode() + b"".join(matrices))


def result(ending, like):
    assert (ending.code, ending.faults) == (0, []), ending
    flat = torch.frombuffer(bytearray(ending.stdout), dtype=like.dtype)
    return flat.as_strided(like.shape, like.stride())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("transposed", [(0, 0), (0, 1), (1, 0), (1, 1)], ids=str)
def test_products_are_right_and_say_where_they_were_computed(program, dtype, transposed):
    a = matrix(3, *((70, 5) if transposed[0] else (5, 70)), dtype=dtype, spare_rows=2)
    b = matrix(3, *((4, 70) if transposed[1] else (70, 4)), dtype=dtype, spare_rows=1)
    c = matrix(3, 5, 4, dtype=dtype, spare_rows=3)
    ending = multiply(program, a, b, c, transposed, alpha=3, beta=-0.5)
    left, right = (x.mT if flip else x for x, flip in zip((a, b), transposed, strict=True))
    expected = 3 * left.double() @ right.double() - 0.5 * c.double()
    assert torch.equal(result(ending, c), expected.to(dtype))
    [note] = ending.records.notes
    assert "computed on the CPU" in note


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("factor", [1, 1.5, 0.3])
def test_every_16_bit_value_is_read_and_rounded_as_torch_does(program, dtype, factor):
    a = torch.arange(2**16).to(torch.int16).view(dtype).view(1, 1, -1).mT
    c = torch.full((1, 1, 2**16), torch.nan, dtype=dtype).mT
    ending = multiply(program, a, torch.ones(1, 1, 1, dtype=dtype), c, alpha=factor)
    expected = (a.float() * factor).to(dtype)
    torch.testing.assert_close(result(ending, c), expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("flawed", "code", "words"),
    [
        ({"b": matrix(2, 4, 5)}, "refused-call", "A is 2 x 3, B 4 x 5, C 2 x 5"),
        ({"b": matrix(1, 3, 5)}, "refused-call", "different numbers of batches"),
        (
            {"a": matrix(0, 2, 3), "b": matrix(0, 3, 5), "c": matrix(0, 2, 5)},
            "refused-call",
            "0 batches",
        ),
        ({"words": ["null"]}, "refused-call", "a null C"),
        ({"b": encode(matrix(2, 3, 5), step=2)}, "refused-call", "leading dimension of 2 for B"),
        (
            {"a": encode(matrix(2, 2, 3), missing_bytes=1)},
            "out-of-bounds",
            "A of batch 1: 24 bytes",
        ),
        (
            {"c": encode(matrix(2, 2, 5), missing_bytes=4)},
            "out-of-bounds",
            "D of batch 1: 40 bytes",
        ),
        ({"a": matrix(2, 2, 3, dtype=torch.float16)}, "not-emulated", "mixed types"),
        ({"a": matrix(2, 2, 3, dtype=torch.float64)}, "not-emulated", "data type 1"),
    ],
)
def test_wrong_arguments_are_refused_and_named(program, flawed, code, words):
    sound = {"a": matrix(2, 2, 3), "b": matrix(2, 3, 5), "c": matrix(2, 2, 5)}
    ending = multiply(program, **{**sound, **flawed})
    [(recorded, message)] = ending.faults
    assert (ending.code, recorded, ending.records.notes) == (2, code, ())
    assert words in message


def test_a_product_races_with_another_stream_only_in_its_elements(program):
    a, b, c = matrix(2, 3, 4, spare_rows=1), matrix(2, 4, 2), matrix(2, 3, 2)
    [(code, message)] = multiply(program, a, b, c, words=["early_fill"]).faults
    assert code == "stream-race" and "that hipblasLtMatmul reads on the default stream" in message
