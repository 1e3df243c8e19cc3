"""Runs each of $CASES in a process of its own, and exits with $STATUS whatever they do."""

import os
import subprocess
import sys

RUN = """
import ctypes, os, sys
ctypes.CDLL(os.environ["KERNELWRIGHT_LIBRARY"])["run_" + sys.argv[1]]("FIXED" in os.environ)
"""

for case in os.environ["CASES"].split():
    subprocess.run([sys.executable, "-c", RUN, case], check=False)
print("all cases were launched")
sys.exit(int(os.environ.get("STATUS", "0")))
