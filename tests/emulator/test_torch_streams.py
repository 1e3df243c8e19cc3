"""Races between torch's streams, and with the host, in a process of the real torch."""

import os
import re
import subprocess
import sys
from pathlib import Path

from kernelwright.emulator.build import HostBuild
from kernelwright.emulator.run_folder import run_folder
from kernelwright.emulator.torch_setup import prepare_torch
from kernelwright.machine.torch import find_torch
from kernelwright.toolchain.host import find_host
from support.hip_programs import runtime_for

SCRIPT = Path(__file__).parent / "on_torch_device/stream_use.py"


def test_just_the_marked_lines_get_their_findings(rocm):
    runtime, torch = runtime_for(rocm), find_torch(Path(sys.executable), 120)
    device = prepare_torch(torch, runtime, HostBuild(find_host(60), jobs=2, limit=900))
    with run_folder(runtime, "gfx942", device) as folder:
        env = folder.environment(os.environ)
        subprocess.run([sys.executable, SCRIPT], env=env, check=True, timeout=600)
        faults = folder.records().faults
    marks = (re.search(r"# (\S+-race)$", line) for line in SCRIPT.read_text().splitlines())
    marked = [(number, mark[1]) for number, mark in enumerate(marks, 1) if mark]
    assert [(fault.places[0].line, fault.code) for fault in faults] == marked
    assert {place.script for fault in faults for place in fault.places} == {str(SCRIPT)}
    assert [fault.code for fault in faults if fault.is_warning] == ["freed-tensor-race"]
