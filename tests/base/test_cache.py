"""Cached values and folders are reused while they hold, and never after."""

import os
from itertools import count

import pytest

from kernelwright.base.cache import cached, cached_folder, read_record, write_record
from kernelwright.base.stamps import stamp

DAMAGE = [
    lambda data: data[:-1],
    lambda data: data.replace(b"7", b"8"),
    lambda data: b"[1]",
    lambda data: b"\xff" + data,
]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_record_reads_as_none(tmp_path, damage):
    path, value = tmp_path / "record", {"name\n\udcff": [7]}
    write_record(path, value)
    assert read_record(path) == value
    path.write_bytes(damage(path.read_bytes()))
    assert read_record(path) is None


def test_a_value_is_computed_again_when_its_key_or_an_input_changes(tmp_path):
    runs, file = count(1), tmp_path / "input"

    def run_number(key, **options):
        def compute():
            return [next(runs), str(file)]

        return cached(tmp_path / "entry", key, compute, lambda v: stamp(v[1]), **options)[0]

    assert [run_number(key) for key in "aabb"] == [1, 1, 2, 2]
    file.touch()
    assert [run_number("b"), run_number("b"), run_number("b", refresh=True)] == [3, 3, 4]
    assert [run_number("c", keep=lambda _: False) for _ in range(2)] == [5, 6]


def test_a_cache_that_cannot_be_written_still_gives_the_value(tmp_path):
    (tmp_path / "file").touch()
    assert cached(tmp_path / "file/entry", "key", lambda: 1) == 1


def test_a_folder_is_filled_again_after_damage_or_an_interrupted_fill(tmp_path):
    runs = count(1)

    def fill(folder):
        folder.mkdir()
        (folder / "a").write_text(str(run := next(runs)))
        if run == 1:
            raise KeyboardInterrupt

    def file():
        return cached_folder(tmp_path / "entry", fill, 1, "a test") / "a"

    with pytest.raises(KeyboardInterrupt):
        file()
    assert [file().read_text() for _ in range(2)] == ["2", "2"]
    os.link(file(), tmp_path / "backup")
    assert file().read_text() == "2"
    file().write_text("damaged")
    assert file().read_text() == "3"
