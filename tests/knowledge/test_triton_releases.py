import pytest

from kernelwright.knowledge.triton_releases import pinned_triton, triton_requirement
from kernelwright.matrix.entries import DEFAULT_MATRIX


@pytest.mark.parametrize(
    ("torch", "requirement"),
    [
        ("2.9.0", "triton==3.5.0"),
        ("2.9.1+cpu", "triton==3.5.1"),
        ("2.11", "triton==3.6.0"),
        ("2.13.0a0+git1234", "triton==3.7.1"),
        ("2.14.1+rocm7.14", "triton==3.8.0"),
        ("2.7.1", "triton"),
        ("3.0.0", "triton"),
        ("unknown", "triton"),
    ],
)
def test_a_torch_has_its_triton_and_an_unknown_one_has_any(torch, requirement):
    assert triton_requirement(torch) == requirement


def test_the_table_has_the_torch_of_every_default_session():
    assert all(pinned_triton(entry.torch) for entry in DEFAULT_MATRIX.values() if entry.torch)
