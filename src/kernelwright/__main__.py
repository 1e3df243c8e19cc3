"""The `kernelwright` command: the same tasks as `invoke`, with no `tasks.py` needed."""

import gc
import sys

from kernelwright import __version__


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
    name = "kernelwright"
    CommandLine(namespace=namespace, version=__version__, name=name, binary=name).run()


if __name__ == "__main__":
    main()
