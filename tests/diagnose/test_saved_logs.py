"""`explain` takes a log in any form, and never calls a failed build sound."""

import bz2
import gzip
import io
import lzma
import os
import zipfile

import pytest
import zstandard

from kernelwright.base.errors import UsageError
from kernelwright.context.model import Context
from kernelwright.context.settings import Settings
from kernelwright.stages.explain import explain, saved_logs
from support.project import TOOL, finish

FAILED = b"building\nk.cpp:3:10: fatal error: mine.h: No such file or directory\n"


def check_of(root, content):
    (root / "log").write_bytes(content if isinstance(content, bytes) else content.encode())
    (check,) = explain.stage.function(Context(Settings(root)), log=root / "log")
    return check


def zipped(data):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("build/1_Set up job.txt", "\ufefffine")
        archive.writestr("build/", "")
        archive.writestr("build/2_Build.txt", data)
    return packed.getvalue()


PACKERS = [zipped, gzip.compress, bz2.compress, lzma.compress, zstandard.compress]


@pytest.mark.parametrize("pack", PACKERS)
def test_a_packed_log_is_read_and_a_damaged_or_huge_one_refused(tmp_path, monkeypatch, pack):
    assert [f.code for f in check_of(tmp_path, pack(FAILED)).findings] == ["missing-header"]
    assert check_of(tmp_path, pack(b"fine\n")).status == "pass"
    with pytest.raises(UsageError, match="cannot be unpacked"):
        check_of(tmp_path, pack(FAILED)[:-12])
    monkeypatch.setattr(saved_logs, "MAX_BYTES", 10_000)
    with pytest.raises(UsageError, match="the limit"):
        check_of(tmp_path, pack(FAILED + bytes(10_000)))
    assert check_of(tmp_path, FAILED + bytes(10_000)).status == "fail"


@pytest.mark.heavy
@pytest.mark.parametrize("shell", ['cat log | "$@" --log -', '"$@" --log <(cat log)'])
def test_it_reads_standard_input_and_pipes(project, shell):
    project.write({"log": zipped(FAILED)})
    run = finish(project.start("explain", program=["bash", "-c", shell, "bash", *TOOL]))
    assert (run.code, "[missing-header]" in run.output) == (1, True)


@pytest.mark.heavy
def test_a_pipe_that_nobody_writes_to_is_a_timeout(project):
    os.mkfifo(project.root / "pipe")
    assert project.run("explain", "--log=pipe", "--timeout=0.5").code == 124


@pytest.mark.parametrize(
    "line",
    [
        "2026-01-05T10:11:12.123Z ##[error]Process completed with exit code 1.",
        "##[error]The operation was canceled.",
        r"C:\work\a.cpp(12,5): error C2065: 'x': undeclared identifier",
        "LINK : fatal error LNK1181: cannot open input file 'c10.lib'",
        "a.cpp:3:5: Fehler: »x« wurde in diesem Gültigkeitsbereich nicht definiert",
        "a.cpp:3:5: 错误\uff1a'x'在此作用域中尚未声明",
        "make[2]: *** [Makefile:3: all] Fehler 1",
        "collect2: error: ld returned 1 exit status",
        "subprocess.CalledProcessError: Command '['ninja']' returned non-zero exit status 1.",
        "Traceback (most recent call last):",
        "=== 3 failed, 9 passed in 2 s ===",
        "c++ " + "-Ipath " * 900 + "a.cpp:3:5: error: expected ';'",
        "x" * 200_000 + " error: no rule for this",
        "nvcc fatal   : Something new",
        "ptxas error   : Something new",
        "LLVM ERROR: Cannot select",
        "FAIL    build.full:cpu  does not compile for the host",
        "/bin/sh: 1: patchelf: not found",
        "E: Unable to locate package hipcc",
        "a.cpp:2:1: warning: odd\na.cpp:3:1: error: expected '}'\n\n^",
    ],
    ids=range(20),
)
def test_a_failure_that_is_not_recognised_fails_and_is_shown(tmp_path, line):
    check = check_of(tmp_path, f"building\n{line}\ndone\n")
    assert (check.status, [f.code for f in check.findings]) == ("fail", ["build-error"])
    assert check.details


def test_the_lines_before_a_bare_failure_are_shown(tmp_path):
    check = check_of(tmp_path, "the last words\n##[error]Process completed with exit code 1.\n")
    assert check.details == ("the last words", "ERROR: Process completed with exit code 1.")


@pytest.mark.parametrize(
    "line",
    [
        "WARNING: Retrying after error: timeout",
        "x.py:3: UserWarning: Found no NVIDIA driver on your system",
        "##[warning]Restoring the cache failed with exit code 2",
        "ERROR: pip's dependency resolver does not currently take into account all the packages",
        "Process completed with exit code 0.",
        "-- Performing Test HAS_AVX - Failed",
        "compiling c10::Error::what()",
        "counted 12 non-zero elements",
        'a.cu(3): warning #177-D: unused\n  int a = puts("error: none");\n      ^',
        '2026-01-05T10:11:12.123Z ##[group]Run make || echo "error: failed to build"',
        "2026-01-05T10:11:12.123Z \x1b[36;1mtest -f a.so || exit code 1\x1b[0m",
        "0 failed, 2 xfailed, 0 errors generated",
    ],
)
def test_a_clean_log_passes(tmp_path, line):
    assert check_of(tmp_path, f"building\n{line}\ndone\n").status == "pass"


@pytest.mark.parametrize("content", [b"", b" \r\n", b"\xef\xbb\xbf\n", gzip.compress(b"", mtime=0)])
def test_an_empty_log_is_a_skip(tmp_path, content):
    assert check_of(tmp_path, content).status == "skip"


@pytest.mark.parametrize(
    "content",
    [b"7z" + bytes(range(256)) * 9, b"fine\n" * 20_000 + FAILED.decode().encode("utf-16-le")],
    ids=["7z", "utf-16 without a bom"],
)
def test_what_cannot_be_read_as_text_is_refused(tmp_path, content):
    with pytest.raises(UsageError, match="not text"):
        check_of(tmp_path, content)


def test_a_source_is_read_once_however_many_errors_it_has(project, monkeypatch):
    project.write({"a.cu": "int x;\n" * 1000})
    reads = []
    monkeypatch.setattr(
        "kernelwright.diagnose.logs.locate.read_text", lambda path: reads.append(path) or ""
    )
    check = check_of(project.root, "".join(f"/ci/a.hip:{n}:1: error: no\n" for n in range(2, 900)))
    assert (check.findings[0].file, len(reads)) == ("a.cu", 1)
