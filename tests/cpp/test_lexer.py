"""The lexer finds the directives that a compiler finds, and no others."""

import random
import re
import subprocess

import pytest

from kernelwright.cpp.lexer import lex, without_comments

INCLUDES_A = [
    '#include "a.h"',
    "#include<a.h>",
    '  #\tinclude_next <a.h> // #include "no.h"',
    '%:include "a.h"',
    '#import "a.h"',
    '/* two\nlines */ # /* c */ include /* \n */ "a.h"',
    '#inc\\\nlude \\\n "a\\\n.h"',
    '#\\ \ninclude "a.h"',
    "int n = 1'000;\n#include \"a.h\"\nint m = 1'000;",
    'char c = \'"\'; /*\n#include "no.h"\n*/\n#include "a.h"',
    'auto s = "/*";\n#include "a.h"\n// */',
    'auto s = "\\\\"; /* "\n#include "no.h"\n*/\n#include "a.h"',
    'auto s = u8R"x(\n)"\n#include "no.h"\n/*)x";\n#include "a.h"',
    'auto s = NOT_R"(";\n#include "a.h"\n// )"',
    '// continued \\\n#include "no.h"\n#include "a.h"',
    '/\\\n* *\\\n/\n#include "a.h"',
    '#define A \\\n#include "no.h"\n#include "a.h"',
    'int a; /*\n*/ #include "no.h"\n#include "a.h"',
]


def names(text):
    return [header and header.name for _, header in lex(text).named_files()]


@pytest.mark.parametrize("text", INCLUDES_A)
def test_an_include_is_found_in_any_spelling_and_nowhere_else(text):
    assert names(text) == names("\ufeff" + text.replace("\n", "\r\n")) == ["a.h"]


@pytest.mark.compiles
def test_the_compiler_finds_the_same_includes():
    pieces = random.Random(0).choices(INCLUDES_A, k=200)
    text = "\n".join(piece.replace("a", f"a{n}") for n, piece in enumerate(pieces))
    command = ["c++", "-std=c++17", "-w", "-x", "c++", "-M", "-MG", "-"]
    listed = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    assert names(text) == [word for word in listed.split() if re.fullmatch(r"\w+\.h", word)]
    assert len(names(text)) == len(pieces)


def test_tests_for_files_and_computed_names_are_reported():
    text = (
        '#define BODY "body.h"\n#include BODY\n#embed "data.bin"\n#include <sys//types.h>\n'
        '#if __has_include (<x.h>) || __has_include_next(NAME) // __has_include("no.h")\n'
    )
    assert names(text) == [None, "data.bin", "sys//types.h", "x.h", None]
    assert lex(text).macro_values() == ["body.h"]


def test_offsets_are_those_of_the_bytes():
    lexed = lex('/* é */ int a;\n  # include "é.h" // c\n#define F\\\n(x) "//" /**/ x\n')
    include, define = lexed.directives
    assert lexed.data[include.start : include.rest] == b"# include"
    assert lexed.data[include.header.start : include.header.end].decode() == "é.h"
    assert len(lexed.code) == len(lexed.data)
    assert list(lexed.directives_and_code()) == [None, include, define]
    assert lexed.text(define) == '#define F(x) "//"   x'


def test_without_comments_keeps_strings():
    assert (
        without_comments('a/**/b "/**/" R"(\\\n//)" c\\\nd // e') == 'a b "/**/" R"(\\\n//)" cd  '
    )


@pytest.mark.parametrize(
    "piece",
    ["/*", '"', '\\"', 'R"(', "\\\n", "/\\\n", "*\\\n", "\\ ", "\n ", "#include <", "define "],
)
def test_a_megabyte_of_one_piece_does_not_hang_it(piece):
    """In quadratic time, it would take hours."""
    assert names('#include "a.h"\n' + piece * (1_000_000 // len(piece)))[0] == "a.h"
