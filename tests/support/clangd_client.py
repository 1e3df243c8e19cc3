"""Asks clangd as an editor does. `clangd --check` would show errors alone, and no warnings."""

import json
import subprocess
import threading
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from support.tools import unavailable


class Editor:
    def __init__(self, server):
        self.server = server

    def send(self, method, params, **more):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()

    def receive(self, is_wanted):
        while header := self.server.stdout.readline():
            self.server.stdout.readline()
            message = json.loads(self.server.stdout.read(int(header.split()[1])))
            if is_wanted(message):
                return message
        raise AssertionError("clangd ended without an answer")

    def ask(self, method, params):
        self.send(method, params, id=1)
        return self.receive(lambda message: message.get("id") == 1)["result"]

    def diagnostics(self, version, path):
        def is_wanted(message):
            about = message.get("params", {})
            return (about.get("uri"), about.get("version")) == (path.as_uri(), version)

        found = self.receive(is_wanted)["params"]["diagnostics"]
        return [(each["range"]["start"]["line"] + 1, each["message"]) for each in found]

    def open(self, path):
        """The file's diagnostics, each with its line."""
        file = {"uri": path.as_uri(), "languageId": "cpp", "version": 1, "text": path.read_text()}
        self.send("textDocument/didOpen", {"textDocument": file})
        return self.diagnostics(1, path)

    def edit(self, path, text):
        """The diagnostics of an open file with this text. Its includes are not read again."""
        file = {"uri": path.as_uri(), "version": 2}
        changes = [{"text": text}]
        self.send("textDocument/didChange", {"textDocument": file, "contentChanges": changes})
        return self.diagnostics(2, path)

    def definition(self, path, name):
        """The file that defines what an open file first mentions as `name`."""
        before = path.read_text().partition(name)[0].split("\n")
        position = {"line": len(before) - 1, "character": len(before[-1])}
        question = {"textDocument": {"uri": path.as_uri()}, "position": position}
        return self.ask("textDocument/definition", question)[0]["uri"]


@contextmanager
def editor(root):
    """An editor on a project that has the `.clangd` file of the manual."""
    if (package := find_spec("clangd")) is None:
        unavailable("clangd is not installed")
    # The package's own command starts this program, and could not be killed together with it.
    program = Path(package.origin).parent / "data/bin/clangd"
    (root / ".clangd").write_text("CompileFlags:\n  CompilationDatabase: build/kernelwright\n")
    command = [program, "--background-index=false", "--pch-storage=memory", "--log=error"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        limit = threading.Timer(600, server.kill)
        limit.start()
        try:
            client = Editor(server)
            client.ask("initialize", {"rootUri": root.as_uri(), "capabilities": {}})
            yield client
        finally:
            limit.cancel()
            server.kill()
