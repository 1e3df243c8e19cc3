"""`load_inline`, and scripts that --script names."""

from contextlib import nullcontext
from pathlib import Path

import pytest
from torch.utils import cpp_extension

from kernelwright.project.script.inline import inline_files
from kernelwright.project.script.origins import index_of, origins_of
from support.sources import MODULE, kernel
from support.stand_ins import stop_torchs_load_after_hipify

CALLS = [
    {"cpp_sources": "a"},
    {"cpp_sources": ["a", "b\n"], "cuda_sources": ["c", "d"], "functions": ["f", "g", "f"]},
    {"cpp_sources": [], "cuda_sources": "c", "functions": "f", "no_implicit_headers": True},
    {"cpp_sources": "", "functions": {"f": "Does it"}, "with_pytorch_error_handling": False},
]


@pytest.mark.parametrize("call", CALLS)
def test_the_files_are_those_that_torch_writes(call, tmp_path, monkeypatch):
    ours = {name: "\n".join(pieces) for name, pieces in inline_files(call).items()}
    monkeypatch.setattr(cpp_extension, "_jit_compile", lambda *_, **__: None)
    cpp_extension.load_inline("demo", build_directory=str(tmp_path), **call)
    assert ours == {path.name: path.read_text() for path in tmp_path.iterdir()}


# In each script the line with HERE is the one to find in `source`.
SCRIPTS = {
    "plain": 'x = 1\nsource = """\nint first();\n\nint HERE;\n"""\n',
    "opening line": 'x = 1\nsource = r"""int HERE;\nint second();"""\n',
    "one line": 'x = 1\nsource = "int first();\\nint HERE;\\nint last();"\n',
    "joined": 'source = (\n  "int first();\\n"\n  # why\n  "int HERE;\\n"\n)\n',
    "reordered": 'b = """\nint HERE;\n"""\na = """\nint first();\n"""\nsource = a + b\n',
    "formatted": 'n = 2\nsource = f"""\nvoid f() {{\n  int a[{n}];\n  int HERE[{n}];\n}}\n"""\n',
    "dedented": 'import textwrap\nsource = textwrap.dedent("""\\\n  int first();\n  int HERE;\n""")\n',
    "continued": 'source = """\nint first();\n#define A \\\n 1 \\\n + 2\nint HERE;\n"""\n',
    "quotes": 'source = """\nint first();\nputs("a\\\\n"); HERE\n"""\n',
    "twice": 'old = """\nvoid f() {\n  same();\n  before();\n}"""\n'
    'source = """\nvoid f() {\n  same(); // HERE\n  after();\n}"""\n',
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_line_is_found_however_the_string_was_made(name, newline, tmp_path):
    script, variables = tmp_path / "run.py", {}
    script.write_text(SCRIPTS[name], newline=newline)
    exec(SCRIPTS[name], variables)

    def line_in(text):
        return next(n for n, line in enumerate(text.split("\n"), 1) if "HERE" in line)

    origins = origins_of(
        ["#include <torch>", variables["source"]], index_of([script]), (script, 99)
    )
    assert origins[0] == (script, 99)
    assert origins[line_in(variables["source"])] == (script, line_in(SCRIPTS[name]))


INLINE = """\
import pathlib, torch
from torch.utils.cpp_extension import load_inline
from sources import DEVICE

data = torch.ones(2, device="cuda").cuda().to("cuda:0")
host = pathlib.Path("tools/host.cpp").read_text()
load_inline("demo", host, DEVICE, no_implicit_headers=True)
"""
DEVICE = """\
# The kernel.
DEVICE = \"\"\"
#include <cuda_runtime.h>
__global__ void k(int* x) {
  x[0] = __shfl_down_sync(0xffffffff, x[0], 1);
}\"\"\"
"""


@pytest.mark.slow
def test_findings_are_in_the_files_that_hold_the_strings(project, rocm):
    files = {"run.py": INLINE, "sources.py": DEVICE, "host.cpp": "\nint one() { return two; }\n"}
    project.write({f"tools/{name}": text for name, text in files.items()})
    run = project.run("build.each", "--script", "tools/run.py")
    assert sorted(run.places) == [
        ("build-error", "tools/host.cpp", 2),
        ("wave-mask", "tools/sources.py", 5),
    ]
    assert "tools/sources.py:5" in str(run.check("build.each:porting-list")["data"])
    run = project.configure('script = "tools/run.py"').run("port.scan")
    assert run.places == [("wave-mask", "tools/sources.py", 5)]


@pytest.mark.compiles
def test_the_script_is_its_own_test_and_gets_the_built_module(project):
    script = (
        "from kernelwright import load_inline\n"
        f"module = load_inline('demo', {MODULE!r}, no_implicit_headers=True)\n"
        "print('from', module.__file__)\n"
    )
    run = project.write({"run.py": script}).run("test.run", "--script=run.py")
    assert f"from {run.library}\n" in run.output


def test_where_nothing_describes_the_project_it_names_what_would(project):
    load = "from torch.utils.cpp_extension import load\nload('demo', ['k.cu'])\n"
    files = {
        "my run.py": load,
        "json_user.py": "from json import load\nload(None)\n",
        "env/pyvenv.cfg": "",
        "env/lib.py": load,
        "deep/ops/setup.py": "CUDAExtension()",
        "plain/setup.py": "setup()",
        "k.cu": kernel(),
    }
    run = project.write(files).run("build.each")
    assert run.code == 2
    assert "add `--script 'my run.py'`." in run.output
    assert "add `--project deep/ops`." in run.output


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        (None, 2, "is not a regular file"),
        ("x = 1", 2, "without calling `load`"),
        ("\n1 / 0", 1, "sub/run.py:2"),
        ("import kernelwright as k\nk.load_inline('demo', [1])", 1, "cpp_sources is neither"),
    ],
)
def test_a_script_that_describes_nothing_says_why(project, text, status, words):
    project.write({} if text is None else {"sub/run.py": text})
    run = project.run("build.sources", "--backend=cpu", "--script", Path("sub/run.py"))
    assert (run.code, words in run.output) == (status, True), run


@pytest.mark.slow_after(2)
@pytest.mark.compiles
@pytest.mark.parametrize(
    ("body", "lines"),
    [
        ("for name in 'ab':\n    load_inline(name, '').f()", [3]),
        ("modules = [load_inline(name, '') for name in 'ab']\nfor m in modules:\n    m.f()", []),
        ("build('a').f()\nimport helper\nhelper.later()", [5]),
        ("build('a')\nimport a\nbuild('b')", []),
        ("build('a')\nopen('absent')\nbuild('b')", [5]),
        ("import threading\nthreading.Thread(target=load_inline, args=('a', '')).start()", []),
    ],
)
def test_a_load_that_was_not_checked_gets_a_warning(project, body, lines):
    head = "from torch.utils.cpp_extension import load_inline\n"
    helper = f"{head}def build(name):\n    return load_inline(name, '')\n"
    helper += "def later():\n    return build('later')\n"
    project.write({"run.py": f"{head}from helper import build\n{body}\n", "helper.py": helper})
    run = project.run("build.sources", "--backend=cpu", "--script=run.py")
    assert (run.code, run.places) == (0, [("unsupported", "run.py", line) for line in lines]), run


@pytest.mark.heavy
def test_different_loads_of_one_name_are_each_read_under_torchs_name_for_them(project):
    calls = "".join(f"load_inline('a', 'int {name};')\n" for name in "xxy")
    project.write({"run.py": f"from torch.utils.cpp_extension import load_inline\n{calls}"})
    run = project.run("build.sources", "--backend=cpu", "--script=run.py")
    assert run.statuses == {"build.sources:a": "pass", "build.sources:a_v1": "pass"}


@pytest.mark.heavy
@pytest.mark.parametrize(("folder", "fails"), [("./out", True), (".", False), ("{}/out", False)])
def test_a_build_directory_gets_the_verdict_of_torchs_hipify(project, monkeypatch, folder, fails):
    call = f"load_inline('a', '', 'int x;', build_directory={folder.format(project.root)!r})"
    project.write({"out/.keep": "", "run.py": f"from torch.utils.cpp_extension import *\n{call}"})
    run = project.run("build.sources", "--backend=rocm", "--script=run.py")
    assert run.places == [("hipify-miss", "run.py", 2)] * fails

    monkeypatch.chdir(project.root)
    stop_torchs_load_after_hipify(monkeypatch)
    with pytest.raises(FileNotFoundError) if fails else nullcontext():
        exec(call, {"load_inline": cpp_extension.load_inline})
