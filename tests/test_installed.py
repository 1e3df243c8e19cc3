"""The package as users get it, used outside this checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import zipfile

import pytest

from kernelwright import __version__
from support.files import REPOSITORY, write_files
from support.sources import NOXFILE, kernel

TASKS = "from kernelwright.tasks import namespace\n"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    checkout = folder / "checkout"
    checkout.mkdir()
    for path in REPOSITORY.iterdir():
        if path.is_file():
            shutil.copy(path, checkout)
        elif path.name != "build" and not path.name.startswith("."):
            shutil.copytree(path, checkout / path.name)
    write_files(checkout, dict.fromkeys(("notes.txt", "src/kernelwright/__pycache__/a.pyc"), ""))
    # While compilers run, the build folder holds such links to the checkout's own folders.
    (checkout / "build").mkdir()
    for name in ("kernels", "src"):
        (checkout / "build" / name).symlink_to(checkout / name)
    # By way of the source distribution, so that a file missing from either is noticed.
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "-o", folder, checkout], check=True
    )
    return next(folder.glob("*.whl"))


def files_in(folder):
    """By their paths in the repository."""
    paths = (path for path in (REPOSITORY / folder).rglob("*") if "__pycache__" not in path.parts)
    return {str(path.relative_to(REPOSITORY)) for path in paths if path.is_file()}


@pytest.mark.heavy
def test_the_sdist_holds_the_source_and_the_docs_and_nothing_else(wheel):
    with tarfile.open(wheel.with_name(f"kernelwright-{__version__}.tar.gz")) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    top = {".gitignore", "CHANGELOG.md", "LICENSE", "PKG-INFO", "README.md", "pyproject.toml"}
    assert names == top | files_in("src") | files_in("kernels") | files_in("docs")


@pytest.mark.heavy
def test_the_wheel_holds_the_package_and_the_probes_and_nothing_else(wheel):
    info = f"kernelwright-{__version__}.dist-info"
    with zipfile.ZipFile(wheel) as archive:
        names, metadata = set(archive.namelist()), archive.read(f"{info}/METADATA").decode()
    records = ("METADATA", "RECORD", "WHEEL", "entry_points.txt", "licenses/LICENSE")
    assert names == {
        *(name.removeprefix("src/") for name in files_in("src")),
        *(f"kernelwright/{name}" for name in files_in("kernels")),
        *(f"{info}/{name}" for name in records),
    }
    assert not re.search(r"Requires-Dist: (torch|triton)", metadata)


def test_the_command_prints_its_version(project):
    run = project.python("-m", "kernelwright", "--version")
    assert (run.code, run.stdout) == (0, f"kernelwright {__version__}\n")


@pytest.mark.slow
def test_another_repository_adopts_it_in_three_lines(wheel, project, tmp_path, rocm):
    venv = tmp_path / "venv"
    subprocess.run(
        [sys.executable, "-m", "virtualenv", "-q", "--no-periodic-update", venv], check=True
    )
    subprocess.run(
        [venv / "bin/pip", "install", "-q", "--no-deps", "--no-index", wheel], check=True
    )
    # The dependencies are borrowed; the checkout, which a .pth file there leads to, is not.
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    files = {
        "tasks.py": TASKS,
        "noxfile.py": NOXFILE,
        "csrc/a.cu": kernel(),
    }
    project.write(files)
    for command in (
        [venv / "bin/kernelwright", "hip.compile", "--backend=rocm"],
        [venv / "bin/python", "-m", "invoke", "build.full", "--backend=rocm"],
        [venv / "bin/python", "-m", "nox", "-s", "current", "--", "build.each"],
    ):
        result = subprocess.run(
            command, cwd=project.root, env=os.environ, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
    guard = next(project.root.glob("build/kernelwright/demo-*/guard"))
    assert str(REPOSITORY / "src") not in guard.read_text()
