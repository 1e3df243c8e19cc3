"""The commands of the how-to pages that have an example, as they are printed there."""

import os
import re
import sys
from pathlib import Path

import pytest

from support.files import REPOSITORY
from support.terminal import on_a_terminal

PROMPT = "(Pdb) "


@pytest.mark.slow
@pytest.mark.parametrize("name", ["wrong-number", "triton"])
def test_each_command_prints_what_the_page_shows(project, rocm, name):
    page = (REPOSITORY / f"docs/how-to/{name}.md").read_text()
    session = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    env = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "CLONE": str(REPOSITORY),
        # An AMD GPU would run the test, and have nothing to explain.
        "KERNELWRIGHT_EMULATE": "always",
        # So that no line is wrapped.
        "COLUMNS": "1000",
    }
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", session, re.MULTILINE)
    assert len(steps) == session.count("\n$ ") + 1
    for command, shown in steps:
        with on_a_terminal(["sh", "-c", command], project.root, **env) as terminal:
            for line in shown.splitlines():
                if line.startswith(PROMPT):
                    terminal.wait_for(re.escape(PROMPT))
                    terminal.type(line.removeprefix(PROMPT) + "\n")
                else:
                    terminal.wait_for(".*".join(re.escape(p.strip()) for p in line.split("…")))
            assert bool(terminal.status()) == (bool(shown) and not shown.startswith("PASS"))
