"""The resolver tries the folders that a compiler tries, in its order."""

from kernelwright.cpp.resolver import FileTree, Resolver
from support.files import write_files


def test_a_quoted_name_is_looked_for_beside_its_file_first(tmp_path):
    write_files(tmp_path, {f"{folder}/a.h": "" for folder in ("src", "one", "two")})
    resolver = Resolver.of(FileTree(), str(tmp_path), ["missing", "two", "one"])
    found = [f"{tmp_path}/{folder}/a.h" for folder in ("src", "two", "one")]
    assert resolver.find_all("a.h", f"{tmp_path}/src") == found
    assert [resolver.find(name) for name in ("a.h", found[0], "b.h")] == [found[1], found[0], None]


def test_dot_dot_leaves_the_folder_that_a_link_leads_to(tmp_path):
    write_files(tmp_path, {"far/inner/a.h": "", "far/b.h": "", "b.h": ""})
    (tmp_path / "link").symlink_to("far/inner")
    (tmp_path / "loop").symlink_to("loop")
    resolver = Resolver(FileTree(), [str(tmp_path)])
    assert resolver.find("link/../b.h") == f"{tmp_path}/far/b.h"
    assert [resolver.find(name) for name in ("loop/b.h", "missing/../b.h", "far")] == [None] * 3


def test_generated_files_exist_and_unlisted_ones_do_not(tmp_path):
    write_files(tmp_path, {"listed.h": "", "other.h": ""})
    tree = FileTree({f"{tmp_path}/new/inner/a.h": ""}, frozenset({f"{tmp_path}/listed.h"}))
    resolver = Resolver(tree, [str(tmp_path)])
    names = ("new/inner/a.h", "listed.h", "other.h")
    assert [bool(resolver.find(name)) for name in names] == [True, True, False]
