"""Edits of a build script are judged by running it for both vendors."""

import pytest

from kernelwright.knowledge.backends import CUDA, ROCM
from support.files import script
from support.scripts import port_files, run_script

HEAD = """\
import os, sys, time, torch
from setuptools import setup
from torch.utils.cpp_extension import CUDA_HOME, CppExtension, CUDAExtension
flags, sources, ext_modules = ["-O3"], ["a.cu"], []
"""
TAIL = 'setup(ext_modules=[CUDAExtension("m", sources, extra_compile_args={"nvcc": flags}), *ext_modules])\n'
GATE = "assert CUDA_HOME\n"
LOADER = """\
from torch.utils.cpp_extension import load
module = load("k", ["a.cu"], extra_cuda_cflags=["-G"])
"""


@pytest.fixture
def port(project, small_torch):
    return lambda body, others=(): port_files(
        project, {"setup.py": HEAD + body + TAIL, **dict(others)}
    )


def text_of(ported, name="setup.py"):
    return ported.tree.text(ported.tree.root / name).removeprefix(HEAD).removesuffix(TAIL)


@pytest.mark.parametrize(
    ("backend", "arch", "capability"),
    [
        (ROCM, "gfx942:xnack-", "9.4"),
        (ROCM, "gfx90a", "9.0"),
        (ROCM, "gfx950", "9.5"),
        (ROCM, "gfx1100", "11.0"),
        (CUDA, "sm_90a", "9.0"),
        (CUDA, "sm_120", "12.0"),
    ],
)
def test_torch_reports_the_capability_of_the_target(
    project, small_torch, backend, arch, capability
):
    body = 'flags = ["%d.%d" % torch.cuda.get_device_capability()]\n'
    project.write({"setup.py": HEAD + body + TAIL})
    (declared,) = run_script(project.root / "setup.py", backend, archs=[arch]).declared
    assert declared["extra_compile_args"] == {"nvcc": [capability]}


@pytest.mark.heavy
def test_a_script_sees_the_target_that_the_option_names(project):
    project.write({"setup.py": HEAD + "sys.exit(str(torch.cuda.get_device_capability()))\n"})
    run = project.run("build.sources", "--backend", "rocm", "--arch", "gfx950")
    assert "(9, 5)" in run.findings[0]["cause"]


def test_only_branches_that_rocm_may_take_are_edited(port):
    never = """\
def for_apple():
    flags.append("--threads=1")
def unless_linux():
    if os.uname().sysname == "Linux":
        return
    flags.append("--threads=2")
unless_linux()
is_apple = torch.backends.mps.is_available()
if is_apple:
    for_apple()
    flags.append("-std=c++17")
if os.getenv("WITH_SYCL"):
    flags += ["-fsycl", "-std=c++17"]
flags += ["-std=c++17"] if is_apple else []
"""
    switch = 'debug = os.getenv("DEBUG")\nif debug:\n    flags += ["-g", "-G"]\n'
    ported = port(never + switch)
    assert text_of(ported) == never + switch.replace(
        '"-G"', '*([] if torch.version.hip else ["-G"])'
    )
    assert (len(ported.done), ported.left) == (1, [])


@pytest.mark.heavy
def test_an_edit_that_changes_cudas_build_is_withdrawn_and_the_others_are_made(port):
    body = """\
flags += ["-g", "-G"]
flags.append("-DLENGTH=%d" % len(open(__file__).readlines()[4]))
flags += ["-g", "--use_fast_math"]
"""
    ported = port(body)
    assert [each.finding.line for each in ported.done] == [7]
    (withdrawn,) = ported.left
    assert (withdrawn.finding.line, withdrawn.edits) == (5, ())
    assert "it would change `extra_compile_args` of m for CUDA" in withdrawn.finding.fix


@pytest.mark.heavy
def test_a_flag_that_differs_in_each_run_stops_no_edit(port):
    ported = port('flags += ["-G", f"-DBUILT={time.time_ns()}"]\n')
    assert (len(ported.done), ported.left) == (1, [])


@pytest.mark.heavy
def test_a_gate_stays_shut_if_rocm_would_fail_behind_it(port):
    body = """\
if CUDA_HOME:
    sources.append({True: "b.cu"}["cu" in torch.__version__.lower()])
"""
    ported = port(body)
    assert ported.tree.changed == {}
    gate, loss = (each.finding for each in ported.left)
    assert "with it setup.py fails on ROCm (KeyError: False)" in gate.fix
    assert (loss.line, "lacks b.cu" in loss.cause) == (5, True)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("body", "line", "says"),
    [
        (
            "major, minor = torch.cuda.get_device_capability()\nif (major, minor) == (9, 0):\n"
            '    ext_modules.append(CUDAExtension("hopper", ["h.cu"]))\n',
            7,
            "the extension hopper, which CUDA's has. The test `(major, minor) == (9, 0)` decides "
            "that. The script goes by NVIDIA's compute capabilities",
        ),
        (
            "release = float(torch.version.cuda or 0)\ndef add():\n    if release < 11:\n"
            '        return\n    sources.append("src/bf16.cu")\nadd()\n',
            8,
            "src/bf16.cu, which CUDA's has. The test `release < 11` decides that.",
        ),
        (
            'new = str(torch.version.cuda)[0] == "1"\nsources += ["n.cu"] if new else []\n',
            7,
            "n.cu, which CUDA's has. The test `new` decides that.",
        ),
        (
            'sources.append("r.cu")\nflags += ["-g", "--expt-extended-lambda"]\n'
            "if float(torch.version.cuda or 0) < 11:\n    del sources[-1]\n",
            8,
            "r.cu, which CUDA's has. The test `float(torch.version.cuda or 0) < 11` decides that.",
        ),
    ],
    ids=["capability", "early-return", "expression", "removal"],
)
def test_what_rocm_lacks_is_reported_at_the_test_that_decides_it(port, body, line, says):
    ported = port(GATE + body)
    (loss,) = (each.finding for each in ported.left)
    assert (loss.code, loss.line) == ("no-kernels", line)
    assert says in loss.cause


@pytest.mark.heavy
def test_a_loss_is_not_taken_for_intended_because_of_an_edit(port):
    body = """\
def kernels():
    if CUDA_HOME is None or float(torch.version.cuda or 0) < 11:
        return []
    return ["new.cu"]
ext_modules.append(CUDAExtension("e", ["a.cu", *kernels()], extra_compile_args=["-G"]))
"""
    ported = port(body)
    assert (len(ported.done), ported.notes) == (2, [])
    assert [(each.finding.code, each.finding.line) for each in ported.left] == [("no-kernels", 6)]


def test_what_the_author_keeps_from_rocm_is_no_finding(port):
    body = """\
vendor = "amd" if torch.version.hip else "nvidia"
use_tensor_cores = vendor == "nvidia"
sources.append("hip/b.hip" if os.getenv("X", torch.version.hip) else "cuda/b.cu")
if use_tensor_cores:
    sources.append("tensor_cores.cu")
if torch.cuda.get_device_capability()[0] == 8:  # kernelwright: ignore[no-kernels]
    sources.append("ampere.cu")
"""
    ported = port(body)
    assert ported.left == []
    assert [note.partition(",")[0] for note in ported.notes] == [
        "setup.py:8: ROCm's build lacks tensor_cores.cu"
    ]


@pytest.mark.heavy
def test_a_gate_opens_if_the_call_of_nvcc_behind_it_can_be_skipped(port):
    body = """\
import subprocess
def check(home):
    assert "release" in subprocess.check_output([home + "/bin/nvcc", "-V"], text=True)
if CUDA_HOME:
    check(CUDA_HOME)
    sources.append("b.cu")
"""
    ported = port(body)
    skipped = body.replace("    check(", "    if not torch.version.hip:\n        check(")
    assert text_of(ported) == skipped.replace("if CUDA_HOME", "if CUDA_HOME or torch.version.hip")
    assert ported.left == []


def test_a_call_that_also_does_something_else_is_not_skipped(port):
    body = """\
def configure():
    print(torch.version.cuda[:2])
    sources.append("b.cu")
configure()
"""
    skipped = body.replace("    print(", "    if not torch.version.hip:\n        print(")
    assert text_of(port(body)) == skipped


def test_rocm_lacks_an_nvcc_that_is_named_by_its_full_path(port, tmp_path):
    script(tmp_path / "cuda/bin/nvcc", "echo release 12.8")
    ported = port(f'import subprocess\nsubprocess.run(["{tmp_path}/cuda/bin/nvcc", "-V"])\n')
    assert ([(each.rule, each.finding.line) for each in ported.done], ported.left) == (
        [("cuda-toolkit", 6)],
        [],
    )


def test_a_failure_that_no_rule_explains_is_reported(port):
    (problem,) = port('{True: 1}["rocm" not in torch.__version__]\n').left
    assert (problem.finding.code, problem.finding.line) == ("script-failed", 5)
    assert problem.breaks_build


def test_a_failure_in_code_for_rocm_alone_is_not_skipped(port):
    body = """\
import subprocess
def version_of(program):
    return subprocess.check_output([program, "--version"])
if torch.version.hip:
    print(version_of("/nowhere/hipcc"))
else:
    print(version_of("nvcc"))
"""
    ported = port(body)
    assert ported.tree.changed == {}
    assert [each.finding.code for each in ported.left] == ["script-failed"]


@pytest.mark.heavy
def test_a_module_that_the_script_imports_is_tried_with_it(port):
    options = """\
import torch
from torch.utils.cpp_extension import CUDAExtension
def extension():
    flags = ["-G"] if torch.backends.mps.is_available() else []
    assert torch.version.cuda
    return CUDAExtension("other", ["a.cu"], extra_compile_args=flags + ["--threads=2"])
"""
    ported = port(
        "import options\next_modules.append(options.extension())\n", {"options.py": options}
    )
    assert ([each.finding.line for each in ported.done], ported.left) == ([5, 6], [])


@pytest.mark.heavy
def test_other_scripts_run_only_as_far_as_they_change_nothing(port, project):
    others = {
        "loads.py": LOADER + 'open("trained", "w")\n',
        "writes/setup.py": f'{HEAD}open("made", "w")\nflags.append("-G")\n{TAIL}',
        "clones/setup.py": f'{HEAD}os.system("mkdir made")\nflags.append("-G")\n{TAIL}',
    }
    ported = port("", others)
    assert sorted(map(ported.tree.label, ported.tree.changed)) == sorted(others)
    assert [note.rpartition(": ")[2] for note in ported.notes] == [
        "it writes to the project",
        "it runs another program",
    ]
    assert not [*project.root.rglob("made"), *project.root.rglob("trained")]


@pytest.mark.slow
def test_one_apply_ports_the_sources_that_the_edited_script_declares(project):
    body = 'flags.append("-std=c++14")\nif CUDA_HOME:\n    sources.append("b.cu")\n'
    setup = (
        HEAD
        + body
        + TAIL.replace("CUDAExtension(", "(CUDAExtension if CUDA_HOME else CppExtension)(")
    )
    project.write({"setup.py": setup, "a.cu": "", "b.cu": "__global__ void k() { __trap(); }\n"})
    first = project.run("port.fix", "--apply")
    assert first.check("port.fix")["data"]["files"] == ["b.cu", "rocm_compat.h", "setup.py"]
    assert first.places == [("cxx-standard", "setup.py", 6)]
    second = project.run("port.fix", "--apply")
    assert (second.check("port.fix")["data"]["files"], second.findings) == ([], [])


def test_a_macro_is_for_cuda_alone_unless_a_test_for_rocm_decides(port):
    by_version = 'if (torch.version.cuda or "0") >= "11":\n    flags += ["-DTILE=4"]\n'
    on_purpose = 'if not torch.version.hip:\n    flags += ["-DWITH_PTX"]\n'
    assert port(f'flags += ["-DBOTH"]\n{by_version}{on_purpose}').cuda_only_macros == {"TILE": "4"}
