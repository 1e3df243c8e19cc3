"""A folder of the user's is never taken for output, and so never cleaned."""

import pytest

from kernelwright.base.cache import cache_of
from kernelwright.base.errors import UsageError
from kernelwright.builder import caches, folders
from support.files import write_files


def test_a_folder_with_other_files_is_refused_and_so_is_a_link_to_one(tmp_path):
    write_files(tmp_path, {"nox-reports/.gitignore": "mine", "logs-0123abcd/old.log": ""})
    (tmp_path / "demo-cpu-0123abcd").symlink_to("nox-reports")
    for name in ("nox-reports", "demo-cpu-0123abcd"):
        with pytest.raises(UsageError, match="did not write"):
            folders.claim(tmp_path / name, tmp_path)
    assert [path.read_text() for path in (tmp_path / "nox-reports").iterdir()] == ["mine"]
    assert folders.is_ours(folders.claim(tmp_path / "logs-0123abcd", tmp_path), tmp_path)


def test_no_cache_is_trimmed_or_emptied_through_a_link(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
    write_files(tmp_path, {"scratch/notes.txt": "mine"})
    cache_of("headers").parent.mkdir(parents=True)
    cache_of("headers").symlink_to(tmp_path / "scratch")
    caches.trim(0)
    caches.empty()
    assert (tmp_path / "scratch/notes.txt").exists()
