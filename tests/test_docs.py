"""The docs against the source, and against each other."""

import re
import runpy

import msgspec
import pytest

from kernelwright.base.checks import Code
from kernelwright.knowledge.backends import BACKENDS
from kernelwright.project.config import Config
from support.files import REPOSITORY

PAGES = sorted(
    page
    for pattern in ("*.md", "docs/**/*.md", "benchmarks/*.md")
    for page in REPOSITORY.glob(pattern)
)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda p: str(p.relative_to(REPOSITORY)))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_generated_pages_are_up_to_date():
    for path, text in runpy.run_path(f"{REPOSITORY}/docs/generate.py")["pages"]().items():
        assert path.read_text() == text, "run `./dev python docs/generate.py`"


def test_troubleshooting_has_a_fix_for_exactly_our_finding_codes():
    page = (REPOSITORY / "docs/how-to/troubleshoot.md").read_text()
    cells = re.findall(r"^\| (`.*?) \|", page, re.MULTILINE)
    assert {code for cell in cells for code in re.findall(r"`([\w.-]+)", cell)} == set(Code)


def test_every_setting_and_every_variable_of_ours_is_documented():
    page = (REPOSITORY / "docs/reference/settings.md").read_text()
    source = "".join(path.read_text() for path in (REPOSITORY / "src").rglob("*.py"))
    # Those that start with `_` are private. CMake's variables are given as a dictionary's keys.
    variables = set(re.findall(r'(?<!variables\[")\bKERNELWRIGHT_[A-Z_]+', source))
    overridden = re.findall(r'\.text\("([\w-]+)"\)', source)
    variables |= {"KERNELWRIGHT_" + key.upper().replace("-", "_") for key in overridden}
    assert set(re.findall(r"KERNELWRIGHT_[A-Z_]+", page)) >= variables
    keys = {field.encode_name for field in msgspec.structs.fields(Config)} - set(BACKENDS)
    assert keys <= set(re.findall(r"^\| `([\w-]+)`", page, re.MULTILINE))


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


@each_page
def test_the_source_paths_that_a_page_names_exist(page):
    tops = (REPOSITORY, REPOSITORY / "src/kernelwright")
    for name in re.findall(r"`(\w[\w/]*/\w+\.(?:py|cpp|h))`", prose(page)):
        # Paths in a user's project are examples.
        if any((top / name.partition("/")[0]).is_dir() for top in tops) and "tasks/" not in name:
            assert any((top / name).exists() for top in tops), name


def test_the_readme_leads_to_every_page():
    readme = (REPOSITORY / "README.md").read_text()
    names = (str(page.relative_to(REPOSITORY)) for page in PAGES)
    assert [name for name in names if f"({name}" not in readme] == ["README.md"]
