import os
import shlex
import subprocess
import sys

import pytest

from kernelwright.context.settings import read_settings
from kernelwright.devices.torch_loader import uses_torch_loader
from kernelwright.knowledge.backends import ROCM
from kernelwright.tasks import namespace
from kernelwright.tasks.completion import VALUES, candidates
from kernelwright.toolchain import archs
from support.files import script
from support.project import finish


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("build.in", ["build.incremental", "build.inspect"]),
        ("--dry doc", ["doctor"]),
        ("--help exp", ["explain"]),
        ("--list to", ["toolchain"]),
        ("build.full --no-", ["--no-pch", "--no-verify"]),
        ("build.full --strict", ["--strict"]),
        ("build.full --strict test", ["test.run", "test.shell"]),
        ("build.full --jobs 2 explain --l", ["--log"]),
        ("build.full --project explain --l", ["--loader"]),
        ("build.full --backend= c", ["cpu", "cuda"]),
        ("build.full --arch gfx942,gfx95", ["gfx942,gfx950"]),
        # No answer, so that the shell offers files.
        ("build.inspect --library bu", []),
    ],
)
def test_what_is_offered(line, expected):
    assert candidates(namespace, line.split()) == expected


def test_every_suggested_value_is_accepted(project):
    for name in ("backend", "emulate", "policy", "query"):
        for value in VALUES[f"--{name}"]:
            read_settings({"project": str(project.root), name: value})
    assert [uses_torch_loader(value) for value in VALUES["--loader"]] == [False, True]
    for name in set(VALUES["--arch"]) - {"native"}:
        assert archs.canonical(archs.backend_of(name) or ROCM, [name], "--arch")


@pytest.mark.heavy
def test_tab_in_bash_completes_and_runs_nothing_of_the_project(project, tmp_path):
    trap = "open('ran', 'w')"
    project.write({"tasks.py": trap, "setup.py": trap, "built.so": ""})
    tool = script(
        tmp_path / "bin/kernelwright", f'exec {shlex.quote(sys.executable)} -m kernelwright "$@"'
    )
    typed = {
        "build.ins\t--library bu\t": "build.inspect --library built.so",
        "build.full --emulate=n\t--req\t": "build.full --emulate=never --require-gpu",
        "doctor --command 'a b' --bun\t": "doctor --command a b --bundle",
    }
    # Ctrl-A goes to the start of the line, so that it is echoed and not run.
    keys = "".join(f"kernelwright {line}\x01echo \n" for line in typed)
    done = subprocess.run(
        ["bash", "--norc", "-i"],
        input=f'eval "$(kernelwright --print-completion-script bash)"\n{keys}',
        cwd=project.root,
        env={
            **os.environ,
            "PATH": f"{tool.parent}:{os.environ['PATH']}",
            "INPUTRC": os.devnull,
            "HISTFILE": os.devnull,
        },
        capture_output=True,
        text=True,
        start_new_session=True,
        timeout=120,
    )
    assert done.stdout.splitlines() == [f"kernelwright {line}" for line in typed.values()]
    assert {path.name for path in project.root.iterdir()} == {"tasks.py", "setup.py", "built.so"}


def test_an_unknown_shell_is_told_the_known_ones(project):
    run = finish(project.start("--print-completion-script", "csh"))
    assert (run.code, run.stdout) == (2, "")
    assert "bash, zsh, fish" in run.stderr
