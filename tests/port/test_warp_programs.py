"""Programs made at random give on gfx942, once ported, what NVIDIA's manual says. Or they are reported.

For more of them: `WARP_PROGRAMS=500 pytest tests/port/test_warp_programs.py`.
"""

import json
import os
import re
import shlex
import sys

import pytest

from support.files import REPOSITORY
from support.warp_programs.generate import program, source
from support.warp_programs.run import on_the_reference

SEEDS = range(int(os.environ.get("WARP_PROGRAMS", "50")))
BATCHES = [SEEDS[first : first + 100] for first in SEEDS[::100]]


def seeds_at(text, findings):
    lines = text.split("\n")
    above = ("\n".join(lines[: finding["line"]]) for finding in findings)
    return {int(re.findall(r"namespace program_(\d+)", each)[-1]) for each in above}


@pytest.mark.slow
@pytest.mark.parametrize("seeds", BATCHES, ids=str)
def test_each_is_equal_or_was_reported(project, rocm, tmp_path, seeds):
    project.write({"csrc/programs.cu": source(seeds)})
    fixed = project.run("port.fix", "--apply")
    assert set(fixed.codes) <= {"warp-divergence"}, fixed
    reported = seeds_at((project.root / "csrc/programs.cu").read_text(), fixed.findings)
    assert reported == {seed for seed in seeds if program(seed).has_hazard}

    kept = [index for index, seed in enumerate(seeds) if seed not in reported]
    results = tmp_path / "results.json"
    script = f"from support.warp_programs.run import write_results; write_results({str(results)!r}, {kept})"
    command = shlex.join([sys.executable, "-c", script])
    options = ("--backend", "rocm", "--emulate", "always", "--command", command)
    run = project.run("test.run", *options, PYTHONPATH=REPOSITORY / "tests")
    assert run.code == 0, run
    expected = on_the_reference(seeds, tmp_path)
    got = zip(kept, json.loads(results.read_text()), strict=True)
    assert [seeds[index] for index, digest in got if digest != expected[index]] == []
