"""What the scan reads out of one file."""

import pytest

from kernelwright.builder.mirror.originals import Originals
from kernelwright.builder.pch.child.compiling.embedding import assembled_names


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (r'asm(".incbin \"a//b.bin\"");', ["a//b.bin"]),
        ('asm(R"(\n/* */ .INCBIN "a.bin")");', ["a.bin"]),
        (r'asm(".incbin \"" NAME "\"");', [""]),
        (r'asm("\t.include \"a.s\"");', [""]),
        ('// .incbin "a.bin"\nauto x = options.include;', []),
    ],
)
def test_the_scan_finds_the_data_that_the_compile_wrapper_counts_on(text, names):
    assert Originals({"/a.cpp": text}).facts_of("/a.cpp").embeds == assembled_names(text) == names
