"""What the rules for build scripts find, and how they edit it."""

import cProfile
import pstats

import pytest

from kernelwright.port.rule_modules import name_of
from kernelwright.port.scripts.scan import RULES
from support.scripts import port_files

HEAD = """\
import os, shutil, subprocess, sys, warnings
import torch
from setuptools import setup
from torch.utils.cpp_extension import CUDA_HOME, CUDAExtension, load
sources, flags, libraries, jobs, bdist_wheel = ["a.cu"], [], [], "4", object
"""
TAIL = """\
options = {"libraries": libraries, "extra_compile_args": {"nvcc": flags}}
setup(ext_modules=[CUDAExtension("m", sources, **options)])
"""
# A module that ends with this builds nothing when it is imported, so it is not run.
WRAPPED = 'def plugin():\n    return get_plugin("m", extra_cuda_cflags=flags)\n'
FAST = f'flags = ["--use_fast_math"]\n{WRAPPED}'
FIXED = FAST.replace("= [", "= [] if torch.version.hip else [")
EXAMPLES = [
    pytest.param(name_of(rule), *example, id=f"{name_of(rule)}-{number}")
    for rule in RULES
    for number, example in enumerate(rule.EXAMPLES)
]


@pytest.fixture
def port(project, small_torch):
    return lambda body, torch=(2, 14): port_files(project, {"setup.py": HEAD + body + TAIL}, torch)


def text_of(ported, name="setup.py"):
    return ported.tree.text(ported.tree.root / name).removeprefix(HEAD).removesuffix(TAIL)


def places(problems):
    return [(each.rule, each.finding.line) for each in problems]


@pytest.mark.heavy
@pytest.mark.parametrize(("rule", "before", "after"), EXAMPLES)
def test_each_rule_does_what_its_examples_show(port, rule, before, after):
    ported = port(before)
    assert text_of(ported) == (after or before)
    if after is None:
        assert rule in {each.rule for each in ported.left}
    else:
        assert {each.rule for each in ported.done} == ({rule} if before != after else set())
        assert ported.left == []


def test_what_lies_behind_a_gate_is_found_in_the_same_run(port):
    ported = port(
        'if CUDA_HOME:\n    flags = ["-G", "-O3", "-std=c++14"]\n    sources += ["b.cu"]\n'
    )
    assert places(ported.done) == [("cuda-gate", 6), ("nvcc-flags", 7), ("pinned-standard", 7)]
    again = port(text_of(ported))
    assert (again.done, again.left) == ([], [])


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["nvcc-flags", "nvcc-flag"])
def test_a_comment_silences_a_rule_by_its_name_or_its_code(port, name):
    ported = port(f'flags = ["-G", "-std=c++14"]  # kernelwright: ignore[{name}]\n')
    assert (places(ported.done), ported.left) == ([("pinned-standard", 6)], [])


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("pin", "torch", "breaks"),
    [("14", (2, 8), True), ("17", (2, 13), False), ("17", (2, 14), True)],
)
def test_a_pinned_standard_breaks_the_build_only_if_it_is_too_old(port, pin, torch, breaks):
    (problem,) = port(f'flags = ["-std=c++{pin}"]\n', torch).done
    assert problem.breaks_build == breaks


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("from torch.x import load\n", "import torch\nfrom torch.x import load\n"),
        ("import torch as t\n", "import torch\nimport torch as t\n"),
        ("import torch.utils.cpp_extension\n", None),
        ("try:\n\timport torch\nexcept ImportError:\n\traise\n", None),
        ("import torch\nname = 'Zoë \udce9'; ", None),
        ("# coding: latin-1\nimport torch\nname = 'Zoë'; ", None),
        ("\ufeffimport torch  # 速い\r\n", None),
    ],
)
def test_torch_is_imported_only_if_it_is_missing_and_other_bytes_stay(project, before, after):
    ported = port_files(project, {"ops.py": (before + FAST).encode(errors="surrogateescape")})
    (edited,) = ported.tree.changed.values()
    assert edited == ((after or before) + FIXED).encode(errors="surrogateescape")


@pytest.mark.parametrize(
    "text",
    [
        f"try:\n    import torch\nexcept ImportError:\n    pass\n{FAST}",
        'import torch\ndef get():\n    own = ["-G"]\n    import torch\n    return own\n'
        f"flags = get()\n{WRAPPED}",
        f'import torch\nflags = ["-G"]\nif quiet:\n    flags.remove("-G")\n{WRAPPED}',
        f'import torch\nflags = ["-O3", (  # why\n"-G")]\n{WRAPPED}',
        f"import torch.fx\nimport other as torch\n{FAST}",
        f'import torch\ndef get(torch):\n    return ["-G"]\nflags = get(2)\n{WRAPPED}',
        f'def get():\n    return ["-G"]\nflags = get()\nimport torch\n{WRAPPED}',
        f'import torch\nflags = ["=".join(["-arch", "sm_80"])]\n{WRAPPED}',
        f'import torch\nflags = [["-G", "-O3"][level]]\n{WRAPPED}',
        f'import torch\nflags = [f for f, on in [["-G", debug]] if on]\n{WRAPPED}',
        f'import torch\nflags = ["-G", "-O3"]\nfirst, second = flags\n{WRAPPED}',
    ],
    ids=[
        *("optional-torch", "hidden-torch", "removed-later", "would-not-parse", "another-torch"),
        *("parameter", "called-before-import", "joined", "indexed", "pairs", "unpacked"),
    ],
)
def test_an_edit_that_could_break_the_module_is_left_for_a_manual_fix(project, text):
    ported = port_files(project, {"ops.py": text})
    assert ported.tree.changed == {}
    assert {each.rule for each in ported.left} == {"nvcc-flags"}


@pytest.mark.heavy
@pytest.mark.parametrize(
    "lines",
    [
        'flags = ["-G"]\nif torch.version.hip:\n    flags.remove("-G")',
        'flags = {"cuda": ["-G"], "rocm": []}["rocm" if torch.version.hip else "cuda"]',
        'def get(amd):\n    return [] if amd else ["-G"]\nflags = get(torch.version.hip)',
        'def get():\n    if not CUDA_HOME:\n        return []\n    return ["-G"]\nflags = get()',
        'def get():\n    return [], ["-G"]\nflags, others = get()',
        'def get():\n    return []\nothers = get()\nothers.append("-G")\nflags = get()',
        'flags = [] if getattr(torch.version, "hip", None) else ["-G"]',
        'flags = [] if "rocm" in torch.__version__ else ["-G"]',
        'flags = ["-G"] if torch.version.cuda else []',
        'for_nvcc = ["-G"]\nif not torch.version.hip:\n    flags += for_nvcc',
        'flags = ["-G"] if torch.__version__ < "1.7" else []',
        'flags = ["-G"] if sys.platform.startswith("win") else []',
        'flags = ["-G"] if os.getenv("DEBUG") and not torch.version.hip else []',
        'only = ["-G"]\nflags = [f for f in ["-G"] if not (torch.version.hip and f in only)]',
    ],
)
def test_a_flag_that_the_script_keeps_from_rocm_is_not_reported(port, lines):
    ported = port(f"{lines}\n")
    assert (ported.done, ported.left) == ([], [])


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            'def threaded(own):\n    return own + ["--threads", "4"]\nflags = threaded(["-O3"])\n'
            'for_host = {"cxx": ["-arch", "arm64"]}\n',
            {'["--threads", "4"]': '([] if torch.version.hip else ["--threads", "4"])'},
        ),
        (
            'flags = [\n    "-O3", "-std=c++11",\n    "-std=c++17",\n] if torch.version.hip else []\n',
            {' "-std=c++11",\n    "-std=c++17",': ""},
        ),
        (
            'flags = ["-O3", ("-G")]\n',
            {'("-G")': '*([] if torch.version.hip else [("-G")])'},
        ),
        (
            'libraries.append("cuda")\nsources += [os.path.join(f, "b.cu") for f in ["cuda"]]\n',
            {'("cuda")': '("amdhip64" if torch.version.hip else "cuda")'},
        ),
    ],
    ids=["through-a-function", "whole-lines", "parentheses", "same-word-elsewhere"],
)
def test_an_edit_touches_only_what_reaches_the_build(port, before, after):
    ((old, new),) = after.items()
    assert text_of(port(before)) == before.replace(old, new)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "lines",
    [
        'for_debug = ["-G", "-g"]\nif os.getenv("DEBUG"):\n    flags += for_debug',
        'os.getenv("DEBUG") and flags.append("-G")',
        'flags = [f"-arch=sm_{each}" for each in os.getenv("ARCHS", "").split()]',
        'flags = """\n  -O3\n  -G\n""".split()',
        'def add(own):\n    if os.getenv("DEBUG"):\n        own.append("-G")\nadd(flags)',
        'def later(options):\n    options["extra_cuda_cflags"] = ["-G"]',
    ],
)
def test_a_flag_is_found_on_its_other_ways_to_the_build(port, lines):
    ported = port(f"{lines}\n")
    assert [each.rule for each in (*ported.done, *ported.left)] == ["nvcc-flags"]


@pytest.mark.parametrize(
    "lines",
    [
        'for v in torch.version.cuda:\n    print(v)\nif os.getenv("X"):\n    flags.append(f"-D{v}")',
        'assert (v := float(torch.version.cuda))\nif os.getenv("X"):\n    flags.append(f"-D{v}")',
        'added = sources.insert(0, "b" + torch.version.cuda + ".cu")',
        'made = shutil.copy("a.cu", "b" + torch.version.cuda + ".cu")',
    ],
)
def test_a_failing_statement_is_not_skipped_if_the_build_may_need_it(port, lines):
    ported = port(f"{lines}\n")
    assert (ported.tree.changed, [each.rule for each in ported.left]) == ({}, ["cuda-toolkit"])


def test_an_options_value_stays_if_the_option_is_in_the_statement_before(project):
    text = f'import torch\nflags.append("-Xcompiler")\nflags.append("-std=c++14")\n{WRAPPED}'
    ported = port_files(project, {"ops.py": text})
    assert (ported.tree.changed, places(ported.left)) == ({}, [("pinned-standard", 3)])


def test_the_run_decides_and_not_a_variables_name(port):
    ported = port('is_rocm = len(sources) > 1\nflags = [] if is_rocm else ["-G"]\n')
    assert places(ported.done) == [("nvcc-flags", 7)]


def test_in_a_module_that_is_not_run_flags_are_edited_and_tests_are_reported(project):
    text = """\
import subprocess, torch
from torch.utils import cpp_extension as builder
def plugin(debug):
    assert builder.CUDA_HOME
    subprocess.run(["cmake", "-G", "Ninja"])
    flags = ["-O3", "--use_fast_math"]
    if not torch.version.hip:
        flags.append("-G")
    return builder.load("m", ["a.cu"], None, flags)
def for_cuda():
    if torch.version.hip:
        return None
    return builder.load(torch.version.cuda, ["a.cu"], None, ["-G"])
"""
    ported = port_files(project, {"ops.py": text})
    assert places(ported.done) == [("nvcc-flags", 6)]
    assert places(ported.left) == [("unchecked-cuda-use", 4)]
    assert "could not be checked" in ported.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "print 'old'",
        "a = '\0'",
        "a = " + "[" * 5000 + "]" * 5000,
        "a = 1" + " + 1" * 50_000,
        "if a: pass\n" + "elif a: pass\n" * 5000,
    ],
    ids=lambda text: ascii(text[:12]),
)
def test_a_file_that_cannot_be_read_gives_one_warning(project, text):
    (problem,) = port_files(project, {"ops.py": text}).left
    assert (problem.finding.code, problem.breaks_build) == ("script-failed", False)


@pytest.mark.heavy
def test_the_work_grows_in_step_with_the_branches_and_calls(project):
    def calls_made(size):
        chain = "".join(f"def f{n}():\n    return f{n + 1}() + f{n + 1}()\n" for n in range(size))
        branches = 'if wanted:\n    flags = flags + ["-G"]\n' * size
        text = f"import torch\n{chain}flags = f0()\n{branches}{WRAPPED}"
        with cProfile.Profile() as profile:
            assert len(port_files(project, {"ops.py": text}).done) == size
        return pstats.Stats(profile).total_calls

    assert calls_made(120) < 5 * calls_made(30)
