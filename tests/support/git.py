"""A real clone, with a remote to push to."""

import os
import subprocess


class Clone:
    def __init__(self, project):
        self.project = project

    @classmethod
    def create(cls, project, remote, files):
        """A clone of a bare repository that holds `files`, with the hook installed."""
        clone = cls(project)
        clone.git("init", "-q", "--bare", remote)
        clone.git("init", "-q", "-b", "main")
        clone.git("remote", "add", "origin", remote)
        clone.commit(files)
        clone.push()
        assert project.run("hooks.install", GIT_CONFIG_GLOBAL="/dev/null").code == 0
        return clone

    def git(self, *words, check=True, cwd=None, **env):
        # No venv is active for the hook.
        variables = {**os.environ, "PATH": "/usr/bin:/bin", "GIT_CONFIG_GLOBAL": "/dev/null", **env}
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@localhost", *map(str, words)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        result = subprocess.run(command, cwd=cwd or self.project.root, env=variables, **pipes)
        assert not (check and result.returncode), result.stdout
        return result

    def commit(self, files):
        self.project.write(files)
        self.git("add", "-A")
        self.git("commit", "-qm", "change")

    def push(self, *refs, **options):
        return self.git("push", "origin", *(refs or ["main"]), **options)
