"""The commands of docs/tutorial.md, as they are printed there."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.files import REPOSITORY

PAGE = (REPOSITORY / "docs/tutorial.md").read_text()
SESSION = "".join(re.findall(r"```console\n(.*?)```", PAGE, re.DOTALL))


@pytest.mark.slow
def test_each_command_prints_what_the_page_shows(project, rocm):
    env = {
        **os.environ,
        **{
            f"GIT_{who}_{part}": "t"
            for who in ("AUTHOR", "COMMITTER")
            for part in ("NAME", "EMAIL")
        },
        "GIT_CONFIG_GLOBAL": os.devnull,
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "CLONE": str(REPOSITORY),
        # An AMD GPU would run the test, and have no finding to show.
        "KERNELWRIGHT_EMULATE": "always",
    }
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", SESSION, re.MULTILINE)
    assert len(steps) == SESSION.count("\n$ ") + 1
    for command, shown in steps:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        result = subprocess.run(command, shell=True, cwd=project.root, env=env, **pipes)
        assert bool(result.returncode) == ("FAIL" in shown), result.stdout
        for line in shown.splitlines():
            pattern = ".*".join(re.escape(part.strip()) for part in line.split("…"))
            assert re.search(pattern, result.stdout), f"{command}: no {line!r} in\n{result.stdout}"
