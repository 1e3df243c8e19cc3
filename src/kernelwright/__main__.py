"""The `kernelwright` command: the same tasks as `invoke`, with no `tasks.py` needed."""

import gc
import sys


def main() -> None:
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # The reader of `--list` or `--help` has gone. Python must not flush to it at its exit.
        sys.stdout = None


def _run() -> None:
    # What is imported lives to the end, so searching it for garbage only slows every run.
    gc.disable()
    # Imported here, so that Ctrl-C meanwhile gives no traceback.
    from kernelwright.tasks import namespace
    from kernelwright.tasks.command_line import CommandLine

    gc.freeze()
    gc.enable()
    version = None
    # Look the version up only on request: that takes longer than a build with nothing to do.
    if {"--version", "-V"} & set(sys.argv):
        from importlib import metadata

        version = metadata.version("kernelwright")
    CommandLine(
        namespace=namespace, version=version, name="kernelwright", binary="kernelwright"
    ).run()


if __name__ == "__main__":
    main()
