"""Real pushes to a bare repository, through the installed hook."""

import pytest

from support.files import script
from support.git import Clone
from support.sources import kernel

WAVE_MASK = kernel() + "__global__ void k(int* x) { x[0] = __shfl_sync(0xffffffff, x[1], 0); }\n"
FILES = {
    "csrc/a.cu": '#include "a.h"\n' + kernel("a"),
    "csrc/a.h": "",
    "csrc/b.cu": kernel("b"),
    "pyproject.toml": '[tool.kernelwright]\nbackends = ["rocm"]\n',
}


@pytest.fixture
def clone(project, tmp_path, rocm):
    return Clone.create(project, tmp_path / "remote", FILES)


def test_a_commit_that_breaks_only_rocm_is_refused_whatever_the_working_tree_holds(clone, nvcc):
    clone.commit(
        {
            "csrc/b.cu": WAVE_MASK,
            "pyproject.toml": '[tool.kernelwright]\nbackends = ["cuda", "rocm"]',
        }
    )
    clone.project.write({"csrc/b.cu": kernel("fixed")})
    refused = clone.push(check=False)
    assert refused.returncode
    assert "PASS    check.prepush:main:cuda:csrc/b.cu" in refused.stdout
    assert "csrc/b.cu:3: [wave-mask]" in refused.stdout
    assert "fix: " in refused.stdout
    assert clone.git("status", "--porcelain").stdout == " M csrc/b.cu\n"

    clone.commit({})
    clone.project.write({"csrc/b.cu": "broken, but not committed"})
    clone.push()


@pytest.mark.slow
def test_only_what_changed_since_the_last_push_is_compiled(clone):
    clone.commit({"README.md": "words"})
    clone.push()
    clone.commit({"csrc/a.h": "// changed\n"})
    said = clone.push().stdout
    assert "csrc/a.cu" in said
    assert "csrc/b.cu" not in said
    (clone.project.root / "csrc/a.h").unlink()
    clone.commit({})
    assert "csrc/a.cu:1: [missing-header]" in clone.push(check=False).stdout


@pytest.mark.slow
def test_new_branches_tags_and_deletions(clone):
    assert "PASS    check.prepush:topic:rocm " in clone.push("main:topic").stdout
    assert "a deletion" in clone.push(":topic").stdout
    clone.git("tag", "of-a-file", "HEAD:csrc/a.h")
    assert "not checked: this ref does not point to a commit" in clone.push("of-a-file").stdout
    clone.commit({"csrc/b.cu": WAVE_MASK})
    clone.commit({"README.md": "a harmless commit on top"})
    clone.git("tag", "-a", "v1", "-m", "release")
    clone.git("branch", "bad")
    clone.git("reset", "-q", "--hard", "origin/main")
    for ref in ("v1", "bad"):
        refused = clone.push("main", ref, check=False)
        assert refused.returncode
        assert f"check.prepush:{ref}:rocm:csrc/b.cu" in refused.stdout


def test_what_cannot_be_checked_is_said_and_let_through(clone, tmp_path):
    clone.commit({"csrc/b.cu": WAVE_MASK})
    bare = {
        "KERNELWRIGHT_CACHE_DIR": str(tmp_path / "empty"),
        "_KERNELWRIGHT_SYSTEM_ROOT": str(tmp_path),
    }
    assert "not checked: No ROCm toolchain" in clone.push(**bare).stdout


def test_a_hook_that_was_there_is_kept_under_hookspath_and_in_a_worktree(clone, tmp_path):
    clone.git("config", "core.hooksPath", tmp_path / "my hooks")
    script(
        tmp_path / "my hooks/pre-push",
        'echo "$(basename "$0") saw $(cut -d" " -f3)"; exit "${CODE:-0}"',
    )
    for _ in range(2):
        assert clone.project.run("hooks.install").code == 0
    clone.git("worktree", "add", "-q", "-b", "side", tmp_path / "side")
    assert clone.push("side", cwd=tmp_path / "side", check=False, CODE="1").returncode
    (tmp_path / "side/csrc/b.cu").write_text(WAVE_MASK)
    clone.git("commit", "-qam", "break", cwd=tmp_path / "side")
    said = clone.push("side", cwd=tmp_path / "side", check=False).stdout
    assert said.count("pre-push saw refs/heads/side") == 1
    assert "[wave-mask]" in said


@pytest.mark.slow
def test_a_submodule_is_checked_at_the_pushed_commit(clone, tmp_path):
    clone.git("init", "-q", tmp_path / "lib")
    (tmp_path / "lib/lib.h").write_text("constexpr int one = 1;\n")
    clone.git("add", ".", cwd=tmp_path / "lib")
    clone.git("commit", "-qm", "lib", cwd=tmp_path / "lib")
    clone.git(
        "-c", "protocol.file.allow=always", "submodule", "add", "-q", tmp_path / "lib", "csrc/lib"
    )
    clone.commit({"csrc/a.h": '#include "lib/lib.h"\n'})
    (clone.project.root / "csrc/lib/lib.h").write_text("broken, but not committed")
    assert "PASS    check.prepush:main:rocm:csrc/a.cu" in clone.push().stdout


def test_a_misspelt_sdk_header_is_the_commits_fault_and_uncommitted_settings_do_not_matter(clone):
    clone.commit({"csrc/b.cu": "#include <hip/hip_fp61.h>\n"})
    clone.project.write({"pyproject.toml": "<<<<<<< half merged"})
    refused = clone.push(check=False)
    assert refused.returncode
    assert "csrc/b.cu:1: [missing-header]" in refused.stdout


@pytest.mark.slow
def test_a_project_in_a_subfolder_notices_a_change_beside_it_and_to_its_settings(clone):
    clone.commit({"ext/csrc/a.cpp": '#include "../../common/a.h"\n', "common/a.h": ""})
    assert clone.project.run("hooks.install", "--project=ext").code == 0
    clone.push()
    clone.commit({"common/a.h": "#ifndef FINE\nbroken\n#endif\n"})
    assert "../common/a.h:2" in clone.push(check=False).stdout
    clone.commit({"ext/pyproject.toml": '[tool.kernelwright]\ncxx-flags = ["-DFINE"]\n'})
    clone.push()
    clone.commit({"ext/pyproject.toml": "[tool.kernelwright]\n"})
    assert "../common/a.h:2" in clone.push(check=False).stdout


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_hook_that_was_there_finds_all_as_it_was(clone, is_linked):
    hooks = clone.project.root / ".git/hooks"
    home = clone.project.root / "tools" if is_linked else hooks
    script(home / "library.sh", "refuse() { echo refused by ${0##*/}; exit 1; }")
    (home / "pre-push").write_text(
        '#!/bin/bash\n. "$(dirname "$(readlink -f "$0")")/library.sh"\n'
        'test -f "${0%/*}/../HEAD" && touch "${0%/*}/ran"\n'
        '[[ "${BASH_SOURCE[0]}" != "$0" ]] || refuse\n'
    )
    (home / "pre-push").chmod(0o755)
    if is_linked:
        (hooks / "pre-push").unlink()
        (hooks / "pre-push").symlink_to("../../tools/pre-push")
    assert clone.project.run("hooks.install").code == 0
    refused = clone.push("main:topic", check=False)
    assert refused.returncode
    assert "refused by pre-push\n" in refused.stdout
    assert (hooks / "ran").exists()
    assert list(hooks.parent.glob("hooks*")) == [hooks]


@pytest.mark.slow
def test_a_second_project_is_added_and_no_file_of_the_tree_is_imported(clone):
    clone.commit({"ext/csrc/a.cpp": ""})
    assert clone.project.run("hooks.install", "--project", "ext").code == 0
    clone.commit({"random.py": "raise SystemExit(1)"})
    assert clone.push().stdout.count("check.prepush: pass") == 2


def test_a_tracked_hook_gets_a_warning(clone):
    clone.git("config", "core.hooksPath", "hooks")
    clone.commit({"hooks/pre-push": ""})
    assert clone.project.run("hooks.install").statuses == {"hooks.install": "warn"}


@pytest.mark.slow
def test_a_file_that_the_build_script_reads_affects_every_source(clone):
    call = 'load("demo", ["csrc/a.cu"], extra_cuda_cflags=[open("flags.txt").read()], is_python_module=False)'
    clone.commit({"build.py": f"from kernelwright import load\n{call}", "flags.txt": "-O2"})
    clone.push()
    clone.commit({"flags.txt": "-Dfloat=nothing"})
    assert clone.push(check=False).returncode
