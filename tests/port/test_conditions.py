"""Which parts of the sources are scanned."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelwright.base.errors import Failure
from kernelwright.port.code.read import read_program
from kernelwright.port.fix import fix
from kernelwright.port.model import Platform
from kernelwright.port.scan import RULES, Subject, scan
from kernelwright.port.tree import Tree
from kernelwright.project.model import Extension, Source
from support.files import write_files

TRAP = "__device__ void f() { __trap(); }"


def subject(folder, files, flags=(), **platform):
    write_files(folder, files)
    sources = tuple(Source(folder / n, flags) for n in files if n.endswith((".cu", ".cpp")))
    extension = Extension("demo", folder, sources, (folder / "third_party",))
    return Subject(Tree(folder), Platform(**platform), [extension])


def verdicts(folder, files, flags=(), **platform):
    problems = scan(subject(folder, files, flags, **platform)).all_problems
    return [(each.finding.location, "fails" if each.breaks_build else "warns") for each in problems]


@pytest.mark.parametrize(
    ("opening", "verdict"),
    [
        ("#ifdef USE_ROCM", "fails"),
        ("#ifndef USE_ROCM\n#else", "fails"),
        ("#if defined(__CUDA_ARCH__) || defined __HIP_DEVICE_COMPILE__", "fails"),
        ("#if HIP_VERSION_MAJOR * 100 + HIP_VERSION_MINOR >= 702", "fails"),
        ("#ifdef __CUDACC__", "fails"),
        ("#if FLAG == 3 /* a\ncomment */ && \\\n !defined(GONE)", "fails"),
        ("#define MINE (1 << 2)\n#if MINE > 3", "fails"),
        ("#ifndef A_GUARD\n#define A_GUARD", "fails"),
        ("#if 0\n#elif defined(__gfx942__)", "fails"),
        ("#if defined(USE_ROCM) || UNKNOWN", "fails"),
        ("#ifdef UNKNOWN", "warns"),
        ("#ifdef UNKNOWN\n#else", "warns"),
        ("#if __has_include(<some/header.h>)", "warns"),
        ("#ifdef UNKNOWN\n#define MAYBE 0\n#endif\n#if MAYBE", "warns"),
        ("#if 1 / 0", "warns"),
        ("#define A A + A\n#if A", "warns"),
        ("#if 0", None),
        ("#if !defined(USE_ROCM) && (defined(A) || B)", None),
        ("#if defined(__HIP_PLATFORM_AMD__)\n#else", None),
        ("#if UNKNOWN\n#elif 1\n#else", None),
        ("#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800", None),
        ("#ifdef __gfx90a__", None),
        ("#ifdef _WIN32", None),
        ("#ifdef CUDA_VERSION", None),
        ("#ifdef __NVCC__\n#define MINE\n#endif\n#ifdef MINE", None),
        ("#define MINE\n#undef MINE\n#ifdef MINE", None),
    ],
)
def test_a_branch_counts_as_far_as_its_condition_is_known(tmp_path, opening, verdict):
    found = verdicts(tmp_path, {"a.cu": f"{opening}\n{TRAP}\n#endif\n"}, ("-DFLAG=3", "-U", "GONE"))
    line = opening.count("\n") + 2
    assert found == ([(f"a.cu:{line}", verdict)] if verdict else [])


@pytest.mark.parametrize(
    "text",
    [
        f"// {TRAP}",
        f"// continued \\\n{TRAP}",
        f"/* {TRAP} */",
        f'auto s = "{TRAP}";',
        f'char quote = \'"\'; auto s = "{TRAP}";',
        f'auto s = R"x(\n")\n{TRAP})x";',
    ],
)
def test_comments_and_strings_are_not_code(tmp_path, text):
    last = text.count("\n") + 2
    assert verdicts(tmp_path, {"a.cu": f"{text}\n{TRAP}"}) == [(f"a.cu:{last}", "fails")]


def test_a_header_is_scanned_if_rocm_includes_it_and_it_is_the_projects_own(tmp_path):
    files = {
        "a.cu": '#include "config.h"\n#if ON_AMD\n#include "amd.h"\n#else\n#include "nv.h"\n#endif\n'
        "#include <lib.h>\n",
        "b.cu": '#include "config.h"\n#if !ON_AMD\n#include "nv.h"\n#endif\n#include "amd.h"\n',
        "config.h": '#pragma once\n#include "config.h"\n#define ON_AMD USE_ROCM\n',
        **dict.fromkeys(("amd.h", "nv.h", "unused.h", "third_party/lib.h"), TRAP),
    }
    assert verdicts(tmp_path, files) == [("amd.h:1", "fails")]


def is_rocm_only(folder, files, flags=()):
    """Of the word HERE, in the one file that has it."""
    ported = subject(folder, files, flags)
    program = read_program(ported.extensions, ported.tree, ported.platform)
    [file] = [each for each in program.files if b"HERE" in each.data]
    return file.is_rocm_only(file.data.index(b"HERE"))


@pytest.mark.parametrize(
    ("opening", "expected"),
    [
        ("#ifdef USE_ROCM", True),
        ("#ifndef __HIP_PLATFORM_AMD__\n#else", True),
        ("#if defined(__HIPCC__) && UNKNOWN", True),
        ("#if HIP_VERSION >= 60000000", True),
        ("#ifdef __gfx942__", True),
        ("#ifdef FOR_AMD", True),
        ("#ifdef USE_ROCM\n#define WIDE 1\n#endif\n#if WIDE", True),
        ("#ifndef USE_ROCM\n#define NARROW\n#endif\n#ifndef NARROW", True),
        ("#if 1", False),
        ("#ifdef UNKNOWN", False),
        ("#ifndef USE_ROCM", False),
        ("#ifdef __CUDACC__", False),
        ("#ifndef __NVCC__", False),
        ("#if CUDA_VERSION < 11000", False),
        ("#if __CUDA_ARCH__ >= 800\n#else", False),
        ("#if __CUDA_ARCH__ >= 700 || defined(USE_ROCM)", False),
        ("#if __CUDA_ARCH__ < 600 && defined(__CUDA_ARCH__) || defined(USE_ROCM)", False),
    ],
)
def test_code_is_rocm_only_if_a_macro_that_names_rocm_selects_it(tmp_path, opening, expected):
    files = {"a.cu": f"{opening}\nint HERE;\n#endif\n"}
    assert is_rocm_only(tmp_path, files, ("-DFOR_AMD", "-DUSE_ROCM=1")) is expected


def test_a_header_is_rocm_only_until_another_build_includes_it(tmp_path):
    files = {
        "a.cu": '#ifdef USE_ROCM\n#include "outer.h"\n#endif\n',
        "outer.h": '#include "inner.h"\n',
        "inner.h": "#ifndef INNER\n#define INNER\nint HERE;\n#endif\n",
    }
    assert is_rocm_only(tmp_path, files)
    assert not is_rocm_only(tmp_path, {**files, "b.cu": '#include "outer.h"\n'})


def test_a_macro_from_a_rocm_only_header_selects_rocm_only_code(tmp_path):
    files = {
        "a.cu": '#include "config.h"\n',
        "b.cu": '#include "config.h"\n#ifdef WIDE\nint HERE;\n#endif\n',
        "config.h": '#ifdef USE_ROCM\n#include "wide.h"\n#endif\n',
        "wide.h": "#define WIDE\n",
    }
    assert is_rocm_only(tmp_path, files)


def test_a_macro_of_one_source_says_nothing_of_another(tmp_path):
    files = {"a.cu": "#define __trap abort\n" + TRAP, "b.cu": TRAP}
    assert verdicts(tmp_path, files) == [("b.cu:1", "fails")]


@pytest.mark.parametrize(
    ("code", "platform", "verdict"),
    [
        ("constexpr int n = warpSize;", {"hip": (6, 4)}, "warns"),
        ("void f() { k<<<1, 1, 99000>>>(); }", {"archs": ("gfx950",)}, None),
        ("void f() { k<<<1, 1, 99000>>>(); }", {"archs": ("gfx942", "gfx950")}, "warns"),
        ("__device__ void f() { int m = __ballot(1); }", {"archs": ("gfx1100",)}, None),
        ("void f() { at::qr(x); }", {"torch": (2, 13)}, "warns"),
        ("void f() { at::qr(x); }", {"torch": (2, 14)}, "fails"),
    ],
)
def test_the_verdict_is_for_the_chosen_versions_and_targets(tmp_path, code, platform, verdict):
    found = verdicts(tmp_path, {"a.cu": code}, **platform)
    assert found == ([("a.cu:1", verdict)] if verdict else [])


def test_includes_nested_too_deep_are_refused(tmp_path):
    files = {f"{number}.h": f'#include "{number + 1}.h"' for number in range(300)}
    with pytest.raises(Failure, match="nested more than 100 deep"):
        scan(subject(tmp_path, {"a.cu": '#include "0.h"', **files}))


def test_deep_expressions_are_no_trouble(tmp_path):
    mask = "(" * 2000 + "1" + " | 1)" * 2000
    code = f"#if {mask}\n#endif\n__device__ void f() {{ __syncwarp({mask}); __trap(); }}"
    assert verdicts(tmp_path, {"a.cu": code}) == [("a.cu:3", "fails")]


PIECES = sorted(
    {
        piece
        for rule in RULES
        for code in (*getattr(rule, "LEFT", ()), *(pair[0] for pair in getattr(rule, "FIXED", ())))
        for piece in (code + "\n", code[: len(code) // 2], code[len(code) // 2 :])
    }
)


@pytest.mark.heavy
@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(
        st.sampled_from([*PIECES, "#endif\n", "#else\n", "/*", '"', "\\\n", "é\0"]), max_size=6
    )
)
def test_any_jumble_of_code_is_fixed_once_and_for_all(tmp_path_factory, pieces):
    ported = subject(tmp_path_factory.mktemp("jumble"), {"a.cu": "".join(pieces)})
    fix(ported)
    once = dict(ported.tree.changed)
    fix(ported)
    assert ported.tree.changed == once
