"""The `kernelwright` command: the same tasks as `invoke`, with no `tasks.py` needed."""

from __future__ import annotations

import sys

from invoke.program import Program

from kernelwright.tasks import namespace


def main() -> None:
    version = None
    # Look the version up only on request: that takes longer than a build with nothing to do.
    if {"--version", "-V"} & set(sys.argv):
        from importlib import metadata

        version = metadata.version("kernelwright")
    Program(namespace=namespace, version=version, name="kernelwright", binary="kernelwright").run()


if __name__ == "__main__":
    main()
