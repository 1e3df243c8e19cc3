import pytest

from support.files import write_files
from support.scripts import SMALL_PACKAGES


@pytest.fixture
def small_torch(tmp_path, monkeypatch):
    write_files(tmp_path / "packages", SMALL_PACKAGES)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "packages"))
    monkeypatch.setenv("KERNELWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
