"""`fork_server.py MODULE SOCKET`: imports the tool once, and runs `python -m MODULE` in forks.

Each request on the socket has the arguments, folder, variables and output streams of one run.
The answers are the fork's process id, and then its exit status.
"""

import atexit
import gc
import json
import os
import runpy
import socket
import sys


def import_the_tool():
    """What nearly every run imports, at its start or later."""
    gc.disable()
    import elftools.elf.elffile  # noqa: F401
    import filelock  # noqa: F401
    import psutil  # noqa: F401

    import kernelwright.port.checks
    import kernelwright.tasks.command_line  # noqa: F401

    gc.freeze()
    gc.enable()


def serve(channel):
    """Returns only in a fork, with its request."""
    while True:
        request, streams, *_ = socket.recv_fds(channel, 1 << 20, 2)
        if not request:
            os._exit(0)
        if not (fork := os.fork()):
            for number, stream in enumerate(streams, 1):
                os.dup2(stream, number)
        for stream in streams:
            os.close(stream)
        if not fork:
            return json.loads(request)
        channel.send(b"%d" % fork)
        channel.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1]))


def main():
    _, module, descriptor = sys.argv
    # The tool reads the name of its program when it is imported.
    sys.argv = [module]
    del sys.path[0]
    import_the_tool()
    with socket.socket(fileno=int(descriptor)) as channel:
        request = serve(channel)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    sys.path.insert(0, request["cwd"])
    sys.argv += request["words"]
    if module == "kernelwright":
        atexit.register(lambda: "torch" in sys.modules and print("imported torch", file=sys.stderr))
    runpy.run_module(module, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
