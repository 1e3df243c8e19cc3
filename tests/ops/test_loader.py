"""Which library `_ops.py` picks. It runs as a script here, so that nothing is really loaded."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

LOADER = Path(__file__).parents[2] / "torch-ext" / "megablocks_ops" / "_ops.py"


@pytest.fixture(autouse=True)
def cuda_torch_and_empty_build_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.version, "hip", None)
    monkeypatch.setenv("KERNELWRIGHT_BUILD_DIR", str(tmp_path))
    monkeypatch.delenv("KERNELWRIGHT_LIBRARY", raising=False)


def add_build(folder, backend, age=0, **changes):
    folder.mkdir(parents=True)
    library, manifest = folder / "megablocks_ops.so", folder / "megablocks_ops.json"
    library.write_text("not a library")
    fields = {
        "schema": 1,
        "name": "megablocks_ops",
        "library": library.name,
        "backend": backend,
        "archs": [],
        "cross": False,
        "torch": str(torch.__version__),
        "torch_git": torch.version.git_version,
    }
    manifest.write_text(json.dumps(fields | changes))
    os.utime(manifest, (1000 - age, 1000 - age))
    return library


def chosen_library(loader=LOADER):
    loaded = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(torch.ops), "load_library", lambda _, path: loaded.append(Path(path)))
        runpy.run_path(str(loader))
    (library,) = loaded
    return library


@pytest.mark.parametrize(
    ("hip", "cuda", "backend"), [("7.2", None, "rocm"), (None, "13.0", "cuda"), (None, None, "cpu")]
)
def test_prefers_the_backend_of_torch(monkeypatch, tmp_path, hip, cuda, backend):
    monkeypatch.setattr(torch.version, "hip", hip)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    for age, name in enumerate(["cpu", "cuda", "rocm"]):
        add_build(tmp_path / name, name, age)
    assert chosen_library().parent.name == backend


def test_prefers_the_newest(tmp_path):
    for name, age in [("a", 9), ("b", 1), ("c", 5)]:
        add_build(tmp_path / name, "cuda", age)
    assert chosen_library().parent.name == "b"


def test_falls_back_to_the_cpu(tmp_path):
    add_build(tmp_path / "cuda", "cuda", torch="1.0")
    library = add_build(tmp_path / "cpu", "cpu", age=9)
    assert chosen_library() == library


@pytest.mark.parametrize("text", [b"", b"{", b"[]", b"\xff", b'{"schema": 1}'])
def test_ignores_unreadable_manifests_and_other_schemas(tmp_path, text):
    add_build(tmp_path / "broken", "cuda").with_suffix(".json").write_bytes(text)
    add_build(tmp_path / "later", "cuda", schema=2)
    library = add_build(tmp_path / "cpu", "cpu")
    assert chosen_library() == library


def test_looks_in_the_repository_by_default(monkeypatch, tmp_path):
    monkeypatch.delenv("KERNELWRIGHT_BUILD_DIR")
    package = tmp_path / "torch-ext" / "megablocks_ops"
    package.mkdir(parents=True)
    library = add_build(tmp_path / "build" / "kernelwright" / "cpu", "cpu")
    assert chosen_library(shutil.copy(LOADER, package)) == library.resolve()


def test_variable_wins_only_when_it_names_this_library(monkeypatch, tmp_path):
    built = add_build(tmp_path / "cuda", "cuda")
    monkeypatch.setenv("KERNELWRIGHT_LIBRARY", str(tmp_path / "megablocks_ops.so"))
    assert chosen_library() == tmp_path / "megablocks_ops.so"
    monkeypatch.setenv("KERNELWRIGHT_LIBRARY", str(tmp_path / "other.so"))
    assert chosen_library() == built


def test_without_builds_names_the_command(tmp_path):
    with pytest.raises(ImportError, match=r"invoke build\.full --backend cuda") as raised:
        chosen_library()
    assert str(tmp_path) in str(raised.value)


def test_says_why_each_build_does_not_fit(tmp_path):
    reasons = {
        add_build(tmp_path / "a", "rocm", cross=True): "a cross build for rocm",
        add_build(tmp_path / "b", "cpu", torch="1.0"): "built for torch 1.0",
        add_build(tmp_path / "c", "cpu", torch_git="0"): "built for another commit",
        add_build(tmp_path / "d", "rocm"): "built for rocm",
        (deleted := add_build(tmp_path / "e", "cpu")): "the file is missing",
    }
    deleted.unlink()
    with pytest.raises(ImportError) as raised:
        chosen_library()
    for library, reason in reasons.items():
        assert f"{library}: {reason}" in str(raised.value)


def test_a_damaged_library_is_an_import_error(tmp_path):
    add_build(tmp_path / "cpu", "cpu")
    with pytest.raises(ImportError, match=r"(?s)Cannot load .*invoke build\.full"):
        runpy.run_path(str(LOADER))


@pytest.mark.compiles
def test_a_library_that_lacks_an_op_asks_to_be_rebuilt(tmp_path):
    library = add_build(tmp_path / "cpu", "cpu")
    subprocess.run(["c++", "-shared", "-x", "c++", "/dev/null", "-o", library], check=True)
    command = [sys.executable, "-B", "-c", "import megablocks_ops"]
    said = subprocess.run(command, cwd=LOADER.parents[1], capture_output=True, text=True).stderr
    assert "ImportError: The library has no op" in said
    assert "invoke build.full" in said
