"""`port.fix --apply` writes all files or none, keeps their owners, and survives being killed."""

import json
import os
import signal
import sys
from itertools import count
from pathlib import Path

import pytest

from kernelwright.base.errors import Failure
from kernelwright.base.locks import lock_file
from kernelwright.port import journal
from kernelwright.port.apply import complete_killed_run, write_all
from kernelwright.port.model import Edit
from kernelwright.port.tree import Tree

OLD = {"a": b"old", "b": b"old"}
NEW = {"a": b"edited old", "new": b"edited ", "b": b"edited old"}
TRAP = "__global__ void k() { __trap(); }\n"
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")
# The tool, killed when it is about to rename its second file.
KILLED_TOOL = """
import os, runpy, sys
renames = []
def audit(event, arguments):
    if event == "os.rename" and "csrc" in str(arguments[1]):
        renames.append(event)
        if len(renames) == 2:
            os.kill(os.getpid(), 9)
sys.addaudithook(audit)
runpy.run_module("kernelwright", run_name="__main__", alter_sys=True)
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def edited(folder):
    folder.mkdir(exist_ok=True)
    tree = Tree(folder)
    for name, content in OLD.items():
        (folder / name).write_bytes(content)
    for name in NEW:
        tree.edit(folder / name, [Edit(0, 0, "edited ")])
    return tree


def in_child(work, *arguments, kill_at=None):
    """Whether the work ended. With `kill_at`, SIGKILL comes before that many calls of the system."""
    child = os.fork()
    if child == 0:
        steps, status = count(), 1

        def before_call(frame, event, function):
            is_system = getattr(function, "__module__", None) in ("posix", "io", "_io")
            is_step = event == "c_call" and (is_system or function.__name__ in ("write", "flush"))
            if is_step and function.__name__ not in ("fspath", "stat") and next(steps) == kill_at:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.setprofile(before_call)
            work(*arguments)
            status = 0
        finally:
            sys.setprofile(None)
            os._exit(status)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code == 0


def half_applied(folder):
    """A folder in which a run was killed after its first rename."""
    for step in count():
        tree = edited(folder / str(step))
        assert not in_child(write_all, tree, kill_at=step)
        if (tree.root / "a").read_bytes() == NEW["a"]:
            break
    return tree.root


@pytest.mark.heavy
def test_a_run_killed_at_any_step_is_completed_or_never_began(tmp_path):
    outcomes = []
    for step in count():
        tree = edited(tmp_path / str(step))
        if in_child(write_all, tree, kill_at=step):
            break
        if journal.is_pending(tree.root):
            complete_killed_run(tree.root)
        outcomes.append(contents(tree.root))
    assert outcomes == [OLD] * outcomes.count(OLD) + [NEW] * outcomes.count(NEW)
    assert outcomes.count(OLD) > 1
    assert outcomes.count(NEW) > 10


@pytest.mark.heavy
def test_the_run_that_completes_another_may_be_killed_too(tmp_path):
    root = half_applied(tmp_path)
    for step in count():
        if in_child(complete_killed_run, root, kill_at=step):
            break
    assert step > 5
    assert contents(root) == NEW


@pytest.mark.heavy
@pytest.mark.parametrize("name", NEW)
def test_what_the_user_wrote_after_the_kill_is_kept(tmp_path, name):
    root = half_applied(tmp_path)
    (root / name).write_bytes(b"mine")
    assert complete_killed_run(root).kept == [root / name]
    assert contents(root) == {**NEW, name: b"mine"}


@pytest.mark.heavy
def test_a_scan_warns_of_a_killed_run_and_the_next_fix_completes_it(project):
    project.write({"csrc/a.cu": TRAP, "csrc/b.cu": TRAP})
    killed = project.run("port.fix", "--apply", program=[sys.executable, "-c", KILLED_TOOL])
    assert killed.code == -signal.SIGKILL
    assert project.run("port.scan").statuses["port.scan:journal"] == "warn"
    run = project.run("port.fix", "--apply")
    assert "wrote 2 files" in run.check("port.fix:journal")["summary"]
    assert run.check("port.fix")["data"]["files"] == []
    assert sorted(contents(project.root / "csrc")) == ["a.cu", "b.cu", "rocm_compat.h"]
    assert not journal.is_pending(project.root)


@pytest.mark.parametrize("entries", [[{"file": "../x", "old": None, "new": "x"}], {"a": 1}, [{}]])
def test_a_journal_that_is_not_ours_is_refused(tmp_path, entries):
    root = edited(tmp_path / "project").root
    (root / journal.NAME).write_text(json.dumps(entries))
    with pytest.raises(Failure, match="is not a journal"):
        complete_killed_run(root)
    assert not (tmp_path / "x").exists()


@pytest.mark.heavy
def test_a_second_run_waits_for_the_first(project):
    project.write({"csrc/a.cu": TRAP})
    with lock_file(project.root, 1, "this test"):
        assert project.run("port.fix", "--apply", "--timeout", "1").codes == ["timeout"]
    assert contents(project.root / "csrc") == {"a.cu": TRAP.encode()}


def attributes(path):
    status = path.stat()
    return status.st_uid, status.st_gid, status.st_mode & 0o7777


@as_root
def test_root_keeps_owners_and_modes_and_gives_a_new_file_to_the_folders_owner(tmp_path):
    tree = edited(tmp_path)
    os.chown(tmp_path, 1001, 1002)
    os.chown(tmp_path / "a", 1003, 1004)
    (tmp_path / "a").chmod(0o2750)
    os.utime(tmp_path / "a", (0, 0))
    write_all(tree)
    assert attributes(tmp_path / "a") == (1003, 1004, 0o2750)
    assert attributes(tmp_path / "new")[:2] == (1001, 1002)
    assert (tmp_path / "a").stat().st_mtime > 0


@pytest.mark.heavy
@as_root
def test_a_colleagues_file_stays_theirs_wherever_the_run_is_killed(tmp_path):
    def as_user(work, folder, argument):
        # The folders above are private to root.
        os.chdir(folder)
        os.chroot(".")
        os.setgid(1002)
        os.setuid(1001)
        work(argument)

    top = Path("/")
    tree = Tree(top, originals={top / "a": b"old"}, changed={top / "a": b"new text"})
    for step in count():
        folder = tmp_path / str(step)
        folder.mkdir()
        (folder / "a").write_bytes(b"old")
        for path, mode in ((folder, 0o775), (folder / "a", 0o664)):
            os.chown(path, 1003, 1002)
            path.chmod(mode)
        has_ended = in_child(as_user, write_all, folder, tree, kill_at=step)
        if journal.is_pending(folder):
            assert in_child(as_user, complete_killed_run, folder, top)
        assert contents(folder) in ({"a": b"old"}, {"a": b"new text"})
        assert attributes(folder / "a") == (1003, 1002, 0o664)
        if has_ended:
            break
    assert contents(folder) == {"a": b"new text"}


def test_nothing_is_written_if_a_file_has_changed_meanwhile(tmp_path):
    tree = edited(tmp_path)
    (tmp_path / "b").write_text("newer")
    with pytest.raises(Failure, match="b changed while"):
        write_all(tree)
    assert contents(tmp_path) == {**OLD, "b": b"newer"}


@pytest.mark.parametrize(
    ("error", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (PermissionError, Failure)]
)
def test_what_was_written_is_undone_if_the_last_file_fails(tmp_path, monkeypatch, error, raised):
    tree, replace = edited(tmp_path), Path.replace

    def failing(draft, path):
        if path.name == "b":
            raise error
        return replace(draft, path)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(raised):
        write_all(tree)
    assert contents(tmp_path) == OLD
