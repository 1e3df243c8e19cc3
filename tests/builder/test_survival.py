"""Faults in mid-build, each with real processes."""

import os
import shlex
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from support.processes import eventually, processes_in
from support.project import TOOL, Project, finish
from support.sources import kernel
from support.stand_ins import faulty_compiler

pytestmark = [pytest.mark.compiles, pytest.mark.no_ccache]

HOST = {"csrc/a.cpp": "int one() { return 1; }\n"}
# Keeps a real compiler computing for hours.
ENDLESS = (
    "constexpr long f() { long s = 0; for (long i = 0; i < 1L << 60; ++i) s ^= i; return s; }\n"
)
ENDLESS += "constexpr long value = f();\n"
DAMAGE = [lambda data: data[: len(data) // 2], lambda data: b"[1]"]


def compilers(project):
    # One may end between the listing and the question. The caller asks again.
    with suppress(psutil.Error):
        return [process for process in processes_in(project.root) if "-cc1" in process.cmdline()]


def in_namespace(project, options, shell, **env):
    if subprocess.run(["unshare", *options, "true"], capture_output=True).returncode:
        pytest.skip("user namespaces are not allowed here")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = ["unshare", *options, "sh", "-c", shell.replace("TOOL", shlex.join(TOOL))]
    return finish(subprocess.Popen(command, cwd=project.root, env={**os.environ, **env}, **pipes))


@pytest.fixture
def endless(project, rocm):
    return project.write({"csrc/a.cu": ENDLESS}).configure(
        'device-flags = ["-fconstexpr-steps=4000000000"]'
    )


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_compiler_outlives_a_stopped_build_and_the_next_succeeds(endless, tmp_path, stop):
    build = endless.start("build.full", "--backend=rocm", "--report", tmp_path / "r.json")
    eventually(lambda: compilers(endless))
    build.send_signal(stop)
    run = finish(build, tmp_path / "r.json")
    if stop != signal.SIGKILL:
        assert (run.code, run.report["status"]) == (130, "fail")
    eventually(lambda: not processes_in(endless.root), seconds=15)
    assert endless.write({"csrc/a.cu": kernel()}).run("build.full", "--backend=rocm").code == 0


def test_a_time_limit_names_the_file_and_pass_and_that_it_was_computing(endless):
    endless.run("env.gpus")
    run = endless.run("build.each", "--backend=rocm", "--timeout", "7")
    assert (run.code, run.places) == (124, [("timeout", "csrc/a.cu", None)])
    assert "the device pass for gfx942, still computing" in run.findings[0]["cause"]
    assert not processes_in(endless.root)


def test_a_blocked_compiler_is_told_from_a_busy_one_and_overrides_a_failure(project, tmp_path):
    os.mkfifo(tmp_path / "pipe.h")
    project.write({"csrc/a.cpp": f'#include "{tmp_path}/pipe.h"\n', "csrc/b.cpp": "broken"})
    project.run("env.gpus")
    run = project.run("build.each", "--timeout", "3")
    assert run.code == 124
    assert "the host compile, blocked on a pipe" in run.findings[0]["cause"]


@pytest.mark.parametrize(
    ("flood", "limit", "code"),
    [("yes warning", 3, 124), ("printf '%020000000d' 0; exit 1", 60, 1)],
)
def test_a_compiler_that_floods_its_output_leaves_a_small_log(
    project, tmp_path, flood, limit, code
):
    project.write(HOST).run("env.gpus")
    compiler = faulty_compiler(tmp_path / "c++", flood)
    run = project.run("build.full", "--timeout", limit, CXX=compiler)
    assert run.code == code
    assert os.stat(run.report["checks"][-1]["log"]).st_size < 5e6  # noqa: PTH116
    assert len(run.output) < 5000


def test_a_killed_compiler_is_out_of_memory(project, tmp_path):
    run = project.write(HOST).run("build.full", CXX=faulty_compiler(tmp_path / "c++", "kill -9 $$"))
    assert run.codes == ["out-of-memory"]


def test_eight_builds_at_once_compile_once(project, tmp_path):
    counting = faulty_compiler(tmp_path / "c++", f"echo >> {tmp_path}/count; sleep 1")
    builds = [project.write(HOST).start("build.full", "--no-verify", CXX=counting)]
    builds += [project.start("build.full", "--no-verify", CXX=counting) for _ in range(7)]
    assert [finish(build).code for build in builds] == [0] * 8
    assert (tmp_path / "count").read_text() == "\n"


@pytest.mark.parametrize("size", ["16k", "64k", "1m"])
def test_a_full_disk_is_named_and_more_space_fixes_it(project, size):
    project.write({"csrc/a.cpp": "char table[2000000] = {1};\n", "build/x": ""})
    shell = (
        f"mount -t tmpfs -o size={size} none build && ! TOOL build.full && "
        "mount -o remount,size=50m build && TOOL build.full --no-verify"
    )
    run = in_namespace(project, ["-rm"], shell)
    assert run.code == 0, run
    assert "[disk-full]" in run.output


def test_a_nameless_homeless_user_builds_a_read_only_tree(project, tmp_path, rocm):
    project.write({"csrc/a.cu": kernel()}).root.chmod(0o555)
    env = {"HOME": "/proc/none", "TMPDIR": str(tmp_path), "ROCM_PATH": str(rocm)}
    shell = "unset USER LOGNAME XDG_CACHE_HOME KERNELWRIGHT_CACHE_DIR; TOOL env.check build.full"
    run = in_namespace(project, ["--map-user=54321"], shell, **env)
    assert run.code == 0, run
    assert not (project.root / "build").exists()
    assert list(tmp_path.glob("kernelwright-54321/*/builds/*/*/demo.so"))


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_corrupt_cache_and_build_folder_are_rebuilt(project, tmp_path, rocm, damage):
    project.env = {"KERNELWRIGHT_CACHE_DIR": str(tmp_path / "cache"), "ROCM_PATH": str(rocm)}
    project.write({"csrc/a.cu": "#include <c10/cuda/CUDAMacros.h>\n" + kernel()})
    library = project.run("build.full", "--backend=rocm").library
    for top in (tmp_path / "cache", library.parent):
        for path in (
            path for folder, _, names in os.walk(top) for n in names for path in [top / folder / n]
        ):
            if not path.is_symlink():
                path.write_bytes(damage(path.read_bytes()))
    run = project.run("build.full", "--backend=rocm")
    assert run.compiled == ["csrc/a.cu"]
    assert run.report["artifacts"][0]["archs"] == ["gfx942"]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_corrupt_library_is_linked_again(project, rocm, damage):
    library = project.write({"csrc/a.cu": kernel()}).run("build.full", "--backend=rocm").library
    whole = library.read_bytes()
    library.write_bytes(damage(whole))
    assert project.run("build.full", "--backend=rocm").compiled == []
    assert library.read_bytes() == whole


@pytest.mark.parametrize(("backend", "toolchain"), [("rocm", "rocm"), ("cuda", "nvcc")])
def test_odd_characters_in_paths_stay_text(tmp_path, request, backend, toolchain):
    request.getfixturevalue(toolchain)
    odd = "a b$HOME 'q' \"d\" [x] (é) `id`;#"
    header, source = "csrc/ü $x [1]'s.h", f"csrc/in side$/{odd}.cu"
    project = Project(tmp_path / odd).write(
        {source: f'#include "{header[5:]}"\n{kernel()}', header: "", f"csrc/{odd}.cpp": ""}
    )

    def build():
        return project.run("build.full", "--backend", backend, "--no-verify")

    assert len(build().compiled) == 2
    assert build().compiled == []
    project.write({header: "// changed\n"})
    assert build().compiled == [source]
    project.write({source: "\nbroken"})
    assert build().places == [("build-error", source, 2)]


def test_a_step_that_never_finished_is_no_pass_beside_one_that_failed(project, tmp_path):
    # The compiler's grandparent is the step's guard, unless that has ended already.
    kill_guard = (
        "above=$(cut -d' ' -f4 /proc/$PPID/stat); "
        "grep -aq 'guard.py.obj/a-' /proc/$above/cmdline && "
        f"touch {tmp_path}/killed && kill -9 $above"
    )
    killer = faulty_compiler(tmp_path / "c++", f'case "$*" in *a.cpp*) {kill_guard}; exit;; esac')
    run = project.write({**HOST, "csrc/b.cpp": "broken"}).run("build.each", CXX=killer)
    assert (run.code, set(run.statuses.values())) == (1, {"fail"})
    assert (tmp_path / "killed").exists()
