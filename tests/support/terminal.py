"""A command on a terminal of its own, with a user who types."""

import os
import pty
import re
import select
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass

_LIMIT = 600


@dataclass
class Terminal:
    process: subprocess.Popen
    descriptor: int
    unread: str = ""

    def type(self, text):
        os.write(self.descriptor, text.encode())

    def wait_for(self, pattern):
        """All that is shown up to the next match, without colours."""
        while not (match := re.search(pattern, self.unread)):
            assert select.select([self.descriptor], [], [], _LIMIT)[0], self.unread
            chunk = b""
            # Reading fails once the other end is closed.
            with suppress(OSError):
                chunk = os.read(self.descriptor, 4096)
            assert chunk, f"{pattern!r} never came:\n{self.unread}"
            self.unread = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", self.unread + chunk.decode("latin1"))
        shown, self.unread = self.unread[: match.end()], self.unread[match.end() :]
        return shown

    def status(self):
        return self.process.wait(_LIMIT)


@contextmanager
def on_a_terminal(argv, cwd, **env):
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    variables = {**os.environ, "TERM": "xterm", "COLUMNS": "400", **env}
    # As its controlling terminal, so that Ctrl-C sends a signal.
    words = ["setsid", "--ctty", *map(str, argv)]
    with subprocess.Popen(words, cwd=cwd, env=variables, **streams) as process:
        os.close(theirs)
        try:
            yield Terminal(process, ours)
        finally:
            process.kill()
            os.close(ours)
