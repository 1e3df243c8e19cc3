"""A library can be imported, through its manifest, only while no check of its build has failed."""

import json
import signal

import pytest

from support.files import script
from support.processes import eventually
from support.project import finish, without_root

pytestmark = pytest.mark.compiles

FINDS_ITS_MANIFEST = """\
import os, pathlib
assert pathlib.Path(os.environ["KERNELWRIGHT_LIBRARY"]).with_suffix(".json").exists()
"""


def importable(project):
    return list(project.root.glob("build/kernelwright/*/demo.json"))


@pytest.fixture
def built(project):
    project.write(
        {"csrc/a.cpp": "int one() { return 1; }", "csrc/b.cpp": "", "check.py": FINDS_ITS_MANIFEST}
    )
    project.configure('sources = ["csrc/a.cpp", "csrc/b.cpp"]\nverify = "check.py"')
    assert project.run("build.full", "--no-verify").code == 0
    assert importable(project)
    return project


def test_verify_finds_the_manifest_and_its_failure_withdraws_it(built):
    assert (
        built.write({"check.py": FINDS_ITS_MANIFEST + "exit('wrong')"}).run("build.full").code == 1
    )
    assert not importable(built)
    inspected = built.run("build.inspect").check("build.inspect:demo:cpu")
    assert inspected["details"][0].startswith("withdrawn")
    assert built.write({"check.py": FINDS_ITS_MANIFEST}).run("build.full").code == 0
    assert importable(built)


@pytest.mark.parametrize(
    ("task", "name", "text"),
    [
        ("build.full", "csrc/b.cpp", "int lost(); int f() { return lost(); }"),
        ("build.full", "csrc/b.cpp", None),
        ("build.each", "csrc/b.cpp", "broken"),
        ("build.full", "pyproject.toml", "[tool.kernelwright]\nsources = []"),
        (
            "build.full",
            "pyproject.toml",
            "[tool.kernelwright]\nsources = ['csrc']\ncxx-flags = ['@a.rsp']",
        ),
    ],
)
def test_any_failure_withdraws_it(built, task, name, text):
    built.write({name: text or "", "a.rsp": "'"})
    if text is None:
        (built.root / name).unlink()
    assert built.run(task).code == 1
    assert not importable(built)


def test_a_failure_with_another_compiler_withdraws_what_would_be_loaded_instead(built, tmp_path):
    other = script(tmp_path / "c++", 'exec c++ "$@"')
    assert built.write({"csrc/b.cpp": "broken"}).run("build.full", CXX=other).code == 1
    assert not importable(built)


def test_compiling_newer_sources_withdraws_it_and_a_mistyped_option_does_not(built):
    assert built.run("build.each").code == 0
    assert built.run("build.full", "--loader=nothing").code == 2
    assert importable(built)
    assert built.write({"csrc/b.cpp": "int newer;"}).run("build.each").code == 0
    assert not importable(built)


def test_a_time_limit_or_an_interruption_withdraws_it(built):
    built.write({"check.py": "import time; open('started', 'w'); time.sleep(999)"})
    build = built.start("build.full")
    eventually((built.root / "started").exists)
    build.send_signal(signal.SIGINT)
    assert finish(build).code == 130
    assert not importable(built)
    assert built.run("build.full", "--timeout=2").code == 124
    assert not importable(built)


def test_a_build_that_moves_to_the_cache_leaves_no_old_library_importable(built, tmp_path):
    (manifest,) = importable(built)
    folders = (manifest.parent, manifest.parents[1])
    for folder in folders:
        folder.chmod(0o555)
    assert built.run("build.full", "--no-verify", program=without_root()).codes == ["file-system"]
    manifest.parent.chmod(0o755)
    assert built.run("build.full", "--no-verify", program=without_root()).code == 0
    folders[1].chmod(0o755)
    assert not importable(built)


@pytest.mark.parametrize("damage", [{"archs": None}, {"backend": "other"}])
def test_a_damaged_manifest_is_written_again(built, damage):
    (manifest,) = importable(built)
    whole = json.loads(manifest.read_text())
    manifest.write_text(json.dumps(whole | damage))
    assert built.run("env.skew", "--backend=cpu").code == 0
    assert built.run("build.full", "--no-verify").compiled == []
    assert json.loads(manifest.read_text()) == whole
