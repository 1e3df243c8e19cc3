import shutil
import socket
import subprocess

import pytest

from support.files import script
from support.processes import eventually
from support.project import Project
from support.sources import kernel
from support.tools import unavailable

pytestmark = pytest.mark.compiles

FILES = {
    "csrc/a.cu": '#include "a.h"\n' + kernel(),
    "csrc/a.h": "",
    "csrc/b.cpp": "#include <vector>\n",
}


@pytest.fixture
def clone(tmp_path, rocm, ccache):
    def hits(name, backend="rocm", files=FILES, **env):
        project = Project(
            tmp_path / name / "demo", {"CCACHE_DIR": str(tmp_path / "objects")}
        ).write(files)
        run = project.run("build.full", "--backend", backend, "--verbose", "--no-verify", **env)
        assert run.code == 0, run
        return run.output.count("taken from ccache")

    return hits


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(("backend", "toolchain"), [("rocm", "rocm"), ("cuda", "nvcc")])
def test_another_clone_compiles_nothing_and_still_tracks_headers(
    clone, request, backend, toolchain
):
    request.getfixturevalue(toolchain)
    assert clone("one", backend) == 0
    assert clone("deeper/two $x", backend) == 2
    assert clone("deeper/two $x", backend, {"csrc/a.h": "// changed"}) == 0
    assert clone("three", backend, {**FILES, "csrc/a.h": "// changed"}) == 2


def test_a_new_header_that_shadows_another_is_no_hit(clone):
    files = {
        "csrc/a.cpp": '#include "config.h"',
        "inc/config.h": "",
        "pyproject.toml": '[tool.kernelwright]\ninclude = ["inc"]',
    }
    assert [clone(name, "cpu", files) for name in ("one", "two")] == [0, 1]
    assert clone("three", "cpu", {**files, "csrc/config.h": "int other;"}) == 0


@pytest.mark.slow
def test_a_team_compiles_each_file_once_and_a_dead_server_fails_nothing(clone, tmp_path, rocm):
    if not shutil.which("redis-server"):
        unavailable("redis-server is not installed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def machine(name):
        remote = {"KERNELWRIGHT_REMOTE_CACHE": f"redis://127.0.0.1:{port}", "ROCM_PATH": rocm}
        return clone(
            name,
            CCACHE_DIR=tmp_path / name / "ccache",
            KERNELWRIGHT_CACHE_DIR=tmp_path / name,
            **remote,
        )

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as server:
        try:
            eventually(is_listening)
            assert machine("first") == 0
            assert machine("second") == 2
        finally:
            server.kill()
    assert machine("third") == 0


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("version", "is_used"), [("3.7.7", 0), ("4.4.2", 0), ("4.5.1", 1), ("4.14", 1)]
)
def test_a_ccache_without_namespaces_is_passed_over(
    project, tmp_path, monkeypatch, version, is_used
):
    seen = tmp_path / "seen"
    script(
        tmp_path / "ccache",
        f'[ "$1" = --version ] && exec echo ccache version {version}\n'
        f'echo "$CCACHE_SECONDARY_STORAGE" > {seen}; exec $CCACHE_PREFIX "$@"',
    )
    monkeypatch.delenv("CCACHE_DISABLE")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    project.write({"csrc/a.cpp": ""}).configure(f'remote-cache = "file:{tmp_path}/remote"')
    assert project.run("build.each").code == 0
    assert (seen.exists() and seen.read_text().startswith(f"file:{tmp_path}/remote")) == is_used
    assert ("ignored-variable" in project.run("env.check", "--backend=cpu").codes) != is_used
    named = project.run("build.each", KERNELWRIGHT_LAUNCHER="ccache")
    assert (named.code, "4.5 or later" in named.output) == ((0, False) if is_used else (2, True))


def test_another_launcher_is_a_setting(project, tmp_path):
    launcher = script(tmp_path / "my cache", f'echo "$1" >> {tmp_path}/seen; exec "$@"')
    project.write({"csrc/a.cpp": ""}).configure(f"""launcher = '"{launcher}"'""")
    assert project.run("build.each").code == 0
    assert (tmp_path / "seen").read_text().endswith("++\n")
    assert project.run("build.each", KERNELWRIGHT_LAUNCHER="no-such-cache").code == 2


def test_the_longest_file_starts_first_and_verbose_says_why_each_was_rebuilt(project, tmp_path):
    compiler = script(tmp_path / "c++", 'case "$*" in *slow.cpp*) sleep 1;; esac; exec c++ "$@"')
    project.write(
        {"csrc/a.cpp": '#include "a.h"', "csrc/a.h": "", "csrc/slow.cpp": '#include "a.h"'}
    )
    project.run("build.each", CXX=compiler)
    said = (
        project.write({"csrc/a.h": "// changed"})
        .run("build.each", "--jobs=1", "--verbose", CXX=compiler)
        .output
    )
    assert said.index("slow.cpp: done") < said.index("a.cpp: done")
    assert said.count("csrc/a.h changed") == 2
    assert (
        "its flags changed"
        in project.configure('cxx-flags = ["-g"]')
        .run("build.each", "--verbose", CXX=compiler)
        .output
    )
