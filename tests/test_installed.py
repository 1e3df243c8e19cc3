"""The package as users get it, used outside this checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from support.files import REPOSITORY
from support.sources import kernel

TASKS = "from kernelwright.tasks import namespace\n"
NOXFILE = "from kernelwright.matrix import add_sessions\n\nadd_sessions(__file__)\n"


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
    # While compilers run, the build folder holds such links to the checkout's own folders.
    (checkout / "build").mkdir()
    for name in ("kernels", "src"):
        (checkout / "build" / name).symlink_to(checkout / name)
    # By way of the source distribution, so that a file missing from either is noticed.
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "-o", folder, checkout], check=True
    )
    return next(folder.glob("*.whl"))


@pytest.mark.heavy
def test_the_wheel_holds_the_tool_its_probes_and_the_emulator_and_no_torch(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        metadata = archive.read(next(n for n in names if n.endswith("/METADATA"))).decode()
    assert {name.partition("/")[0].partition("-")[0] for name in names} == {"kernelwright"}
    assert {
        f"kernelwright/kernels/{path.name}" for path in (REPOSITORY / "kernels").iterdir()
    } <= set(names)
    sources = [
        path for end in ("py", "h", "cpp", "cmake") for path in REPOSITORY.glob(f"src/**/*.{end}")
    ]
    assert set() < {str(path.relative_to(REPOSITORY / "src")) for path in sources} <= set(names)
    assert "Requires-Dist: torch" not in metadata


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
