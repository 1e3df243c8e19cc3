"""A setup.py is run again only if something that it looked at has changed."""

import os
import sys
from pathlib import Path

import pytest

from kernelwright.base.cache import cache_of
from kernelwright.base.files import link, write_if_changed
from kernelwright.knowledge.backends import CPU
from kernelwright.project.script import cache, evaluate
from support.files import write_files

SETUP = """\
import datetime, glob, os, pathlib, platform, random
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension
import helper
seen = [
    sorted(glob.glob("csrc/*.cpp")),
    os.path.exists("csrc/a.cpp"),
    pathlib.Path("../outside").is_dir(),
    open("flags.txt").read(),
    os.path.getsize("sized.txt"),
    os.environ.get("CHOICE"),
    [entry.stat().st_size for entry in os.scandir("scanned") if entry.is_file()],
    os.path.getmtime("dated"),
    os.readlink("link"),
    platform.system(),
    helper.VALUE,
]
setup(ext_modules=[CppExtension(repr(seen), [])], cmdclass={"build_ext": BuildExtension})
"""
NAMED_BY = """\
import {0}
from setuptools import setup
from torch.utils.cpp_extension import CppExtension
setup(ext_modules=[CppExtension(str({0}.{1}), [])])
"""


def name_in(script):
    found = evaluate.evaluate_script(script, CPU, None, (), Path(sys.executable), 60, has_gpu=False)
    return found.declared[0]["name"]


@pytest.fixture
def read(project, monkeypatch):
    """Returns what the script declares, and whether it was run for that."""
    runs, run = [], evaluate.process.run
    monkeypatch.setattr(evaluate.process, "run", lambda *a, **k: runs.append(1) or run(*a, **k))
    monkeypatch.setenv("KERNELWRIGHT_CACHE_DIR", str(project.root.parent / "away/cache"))
    (project.root.parent / "away").mkdir()
    files = {"csrc/a.cpp": "", "flags.txt": "1", "sized.txt": "", "helper.py": "VALUE = 1"}
    project.write({"setup.py": SETUP, "scanned/a": "", "dated/a": "", **files})
    (project.root / "link").symlink_to("nowhere")

    def declared():
        runs.clear()
        return name_in(project.root / "setup.py"), bool(runs)

    return declared


@pytest.mark.slow
def test_each_thing_that_the_script_looked_at_has_it_run_again(read, project, monkeypatch):
    before, _ = read()
    # As an editor saves it.
    write_files(project.root, {"csrc/a.new": "int edited;", "build/kernelwright/a.o": ""})
    (project.root / "csrc/a.new").replace(project.root / "csrc/a.cpp")
    assert read() == (before, False)
    assert list(cache_of("facts").glob("script-*"))
    for change in (
        lambda: project.write({"csrc/b.cpp": ""}),
        lambda: (project.root.parent / "outside").mkdir(),
        lambda: project.write({"flags.txt": "2"}),
        lambda: project.write({"sized.txt": "longer"}),
        lambda: project.write({"scanned/a": "longer"}),
        lambda: os.utime(project.root / "dated", (1, 1)),
        lambda: link(project.root / "link", "elsewhere"),
        lambda: project.write({"helper.py": "VALUE = 2"}),
        lambda: monkeypatch.setenv("CHOICE", "other"),
    ):
        change()
        now, _ = read()
        assert now != before
        before = now
    assert read() == (before, False)


@pytest.mark.heavy
def test_a_pth_file_that_leads_elsewhere_has_the_script_run_again(project, tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELWRIGHT_CACHE_DIR", str(tmp_path / "away/cache"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    start = f"import site\nsite.addsitedir({str(tmp_path / 'site')!r})"
    libraries = {f"{name}/library.py": f"NAME = {name!r}" for name in ("one", "two")}
    write_files(tmp_path, {"site/sitecustomize.py": start, "away/file": "", **libraries})
    script = project.write({"setup.py": NAMED_BY.format("library", "NAME")}).root / "setup.py"
    for name in ("one", "one", "two"):
        write_if_changed(tmp_path / "site/library.pth", str(tmp_path / name))
        assert name_in(script) == name
    assert list(cache_of("facts").glob("script-*"))


@pytest.mark.heavy
def test_a_project_under_a_folder_of_packages_is_not_taken_for_a_library(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELWRIGHT_CACHE_DIR", str(tmp_path / "away/cache"))
    name = "python-packages/demo/setup.py"
    write_files(tmp_path, {name: NAMED_BY.format("time", "time_ns()"), "away/file": ""})
    assert name_in(tmp_path / name) != name_in(tmp_path / name)


KNOWS_MORE = [
    "os.system('true')",
    "open('../away/written', 'w')",
    "__import__('datetime').date.today()",
    "__import__('shutil').disk_usage('.')",
    "__import__('torch').rand(1)",
]


@pytest.mark.slow_after(2)
@pytest.mark.heavy
@pytest.mark.parametrize("line", KNOWS_MORE)
def test_the_answer_of_a_script_that_may_know_more_or_has_effects_is_not_kept(read, project, line):
    project.write({"helper.py": f"import os\nVALUE = 1\n{line}\n"})
    assert read()[1]
    assert list(cache_of("facts").glob("script-*")) == []


def test_an_edit_during_the_run_is_seen_where_times_count_in_seconds(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
    # A file's change time cannot be set.
    latest = cache._latest(100 * 10**9)
    monkeypatch.setattr(cache, "_latest", lambda _: latest)
    footprint = {"kind": "footprint", "read": [__file__], "listed": [], "found": [], "missing": []}

    def answer(text, at):
        monkeypatch.setattr(cache.time, "time_ns", lambda: int(at * 10**9))
        said = [{"kind": "seen", "text": text}, footprint]
        return cache.cached_or_run("key", lambda: said)[0]["text"]

    assert answer("before the edit", at=100.5) == "before the edit"
    assert answer("after the edit", at=103) == "after the edit"
    assert answer("not run", at=104) == "after the edit"
