import pytest

from kernelwright.base.versions import release


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2.10.0a0+git1a2b", (2, 10)),
        ("2.9.1+rocm7.0", (2, 9)),
        ("7.2.53211-9999", (7, 2)),
        ("\ufeff2.11.0\r\n", (2, 11)),
        ("main", None),
    ],
)
def test_versions_are_read_as_they_are_written(text, expected):
    assert release(text) == expected


def test_7_14_is_above_7_2():
    assert release("7.14") > release("7.2")
