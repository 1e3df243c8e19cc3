"""A line that ends with `# fail` or `# warn` gets such a finding, and no other line gets any."""

import re
from textwrap import dedent

import pytest

from kernelwright.port import project_rules
from kernelwright.port.model import Platform
from kernelwright.port.rule_modules import rules_in
from kernelwright.port.scan import Subject
from kernelwright.port.tree import Tree
from support.files import write_files

HEAD = "import torch\nimport triton\nimport triton.language as tl\n"
RULES = [rule for rule in rules_in(project_rules) if ".triton_" in rule.__name__]
CASES = {
    "warps of a launch": """
        WIDE = 32
        def run(n, given):
            k[(1,)](n, num_warps=16)
            k[(1,)](n, num_warps=given)
            k[(1,)](n, num_warps=32 // 2)
            k[(1,)](n, num_warps=32)  # fail
            k[(1,)](n, num_warps=32 if n > 9 else 4)  # warn
            k[(1,)](n, num_warps=32 if not is_hip() else 16)
            k[(1,)](n, num_warps=16 if torch.version.hip is not None else 32)
            k[(1,)](n, num_warps=32 if is_hip() else 16)  # fail
            k[(1,)](n, num_warps=32 if device() == "xpu" else 8)
            k[(1,)](n, num_warps=1024 // properties.warp_size)
            other(num_warps=32)
    """,
    "warps in a variable": """
        def fixed(x):
            assert x.is_cuda
            warps = 64  # fail
            k[(1,)](num_warps=warps)
        def corrected():
            warps = 32
            if torch.version.hip:
                warps = 16
            k[(1,)](num_warps=warps)
        def left_early():
            if is_rocm():
                return
            k[(1,)](num_warps=32)
        def by_a_flag():
            wide = vendor() != "amd"
            if wide:
                k[(1,)](num_warps=32)
        def settings(n):
            num_warps = 4
            if n > 9:
                num_warps = 32  # warn
            return n, num_warps
    """,
    "other guards": f"""
        def short_circuit():
            torch.version.hip or k[(1,)](num_warps=32)
            torch.version.hip and k[(1,)](num_warps=32)  # fail
        def ends():
            if is_hip():
                sys.exit("no")
            k[(1,)](num_warps=32)
        @pytest.mark.skipif(torch.version.hip is not None, reason="")
        def test_marked():
            k[(1,)](num_warps=32)
        def only_on_new_gpus():
            assert torch.cuda.get_device_capability() >= (10, 0)
            k[(1,)](num_warps=32)  # warn
        def deeply_nested():
            if {"a + " * 600} a{".b" * 1100}():
                k[(1,)](num_warps=32)  # warn
    """,
    "autotuning": """
        @triton.autotune([triton.Config({}, num_warps=w) for w in (8, 32)], key=[])
        @triton.jit
        def some_fit(x): pass
        @triton.autotune([triton.Config({}), triton.Config({}, num_warps=32)], key=[])
        @triton.jit
        def default_fits(x): pass
        GROWN = [triton.Config({}, num_warps=32)]
        GROWN.append(triton.Config({}))
        @triton.autotune(GROWN, key=[])
        @triton.jit
        def grown(x): pass
        @triton.autotune(configs=[triton.Config({"B": b}, 32) for b in (1, 2)], key=[])  # fail
        @triton.jit
        def none_fits(x): pass
    """,
    "ptx": """
        @triton.jit
        def fast(x):
            return tl.inline_asm_elementwise("ex2.approx.f32 $0, $1;", "=r,r", [x])  # fail
        @triton.jit
        def nvidias(x):
            return tl.inline_asm_elementwise(make(), "=f,f", [x])
        @triton.jit
        def unused(x):
            return tl.inline_asm_elementwise(make(), constraints="=f,f", args=[x])  # warn
        @triton.jit
        def kernel(x, FAST: tl.constexpr, IS_HIP: tl.constexpr):
            fast(x)
            tl.inline_asm_elementwise("v_mul_f32 $0, 0.5, $1", "=v,v", [x])
            tl.inline_asm_elementwise("v_mov_b32 $0, $1" if IS_HIP else "mov.b32 $0, $1;", c, [x])
            if not IS_HIP:
                nvidias(x)
            if FAST:
                tl.inline_asm_elementwise(asm="mov.b32 $0, $1;", constraints="=r,r")  # warn
    """,
    "modules": """
        from triton.language.extra.cuda import libdevice, gdc_wait
        try:
            from triton.language.extra.libdevice import tanh
        except ImportError:
            from triton.language.extra.cuda.libdevice import tanh
        @triton.jit
        def kernel(x, PDL: tl.constexpr):
            tanh(x) + tl.extra.cuda.num_warps()
            libdevice.erf(x)  # fail
            tl.extra.cuda.smid()  # fail
            if PDL:
                gdc_wait()  # warn
    """,
    "options": """
        @triton.autotune([triton.Config({}, maxnreg=r) for r in (None, 128)], key=[])  # fail
        @triton.jit
        def limited(x, launch_pdl: tl.constexpr):
            tl.dot(x, x, input_precision="tf32x3")  # fail
            tl.dot(x, x, input_precision="ieee")
        spare = triton.Config({}, num_ctas=2)  # warn
        fine = triton.Config({}, num_ctas=1, maxnreg=None if is_hip() else 64)
        def run():
            limited[(1,)](0, launch_pdl=True)
            limited[(1,)](0, maxnreg=None)  # fail
            if not is_hip():
                limited[(1,)](0, num_ctas=2)
    """,
    "negative index": """
        @triton.jit
        def helper(x):
            return tl.load(x - 1)
        @triton.jit
        def kernel(x, y, n, B: tl.constexpr):
            i = tl.program_id(0) * B + tl.arange(0, B)
            inside = i < n
            tl.load(x + i - 1, inside)  # warn
            tl.store(x + (i - 2), 0)  # warn
            tl.load(x + i - 1, mask=inside & (i > 0))
            tl.load(x + n - 1)
            tl.load(x + tl.arange(1, 9) - 1)
            y += 4
            tl.load(y - 1)
            helper(x + 1)
            if tl.program_id(0) > 0:
                tl.load(x + i - 1)
    """,
    "circles": """
        a = b
        b = a
        def again(n):
            again(n)
            k[(1,)](num_warps=a)
            k[(1,)](num_warps=32)  # fail
    """,
}


def found_in(root, files, arch="gfx942"):
    write_files(root, files)
    subject = Subject(Tree(root), Platform((arch,)), ())
    problems = (each for rule in RULES for each in rule.find(subject, None, None))
    return sorted((p.finding.location, "fail" if p.breaks_build else "warn") for p in problems)


@pytest.mark.parametrize("name", CASES)
def test_only_the_marked_lines_are_found(tmp_path, name):
    text = HEAD + dedent(CASES[name])
    marks = ((n, re.search("# (fail|warn)$", line)) for n, line in enumerate(text.split("\n"), 1))
    expected = sorted((f"ops.py:{number}", mark[1]) for number, mark in marks if mark)
    assert found_in(tmp_path, {"ops.py": text}) == expected


def test_warps_of_32_lanes_fit(tmp_path):
    assert not found_in(tmp_path, {"ops.py": HEAD + "k[(1,)](num_warps=32)"}, "gfx1100")


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        ("from .wide import run\nrun()", [("wide.py:5", "fail")]),
        ("from . import wide\nif big:\n    wide.run()", [("wide.py:5", "warn")]),
        ("if on_nvidia:\n    from .wide import run\nrun()", []),
    ],
)
def test_the_uses_of_a_function_in_other_files_count(tmp_path, user, expected):
    wide = HEAD + "def run():\n    k[(1,)](num_warps=32)"
    assert found_in(tmp_path, {"wide.py": wide, "user.py": user}) == expected


@pytest.mark.heavy
def test_port_scan_reports_them_unless_silenced_or_in_other_code(project):
    launch = "k[(1,)](num_warps=32)"
    text = f"{HEAD}@triton.jit\ndef k(): pass\n{launch}\n{launch}  # kernelwright: ignore\n"
    windows = "\ufeff" + text.replace("\n", "\r\n")
    project.write({"ops.py": windows, "tests/test_a.py": text, "third_party/b.py": text})
    run = project.run("port.scan")
    assert (run.code, run.places) == (1, [("launch-failed", "ops.py", 6)])
    assert "read 1 file of 7 lines" in run.stdout
    run = project.write({"ops.py": f"{text}def mistyped(:"}).run("port.scan")
    assert run.places == [("passed-over", "ops.py", 8)]
