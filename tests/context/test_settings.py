import pytest

from kernelwright.base.errors import UsageError
from kernelwright.base.text import without_credentials
from kernelwright.context.settings import read_settings


def test_option_beats_environment_beats_table(project, monkeypatch):
    options = {"project": str(project.configure("jobs = 3").root)}
    assert read_settings(options).jobs == 3
    monkeypatch.setenv("MAX_JOBS", "5")
    assert read_settings(options).jobs == 5
    assert read_settings({**options, "jobs": "7"}).jobs == 7


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("jobs", "0"), ("jobs", "two"), ("jobs", "²"), ("timeout", "nan"), ("timeout", "-1")),
        *(("backend", "hip"), ("rocm", "seven"), ("python", "/no/such"), ("project", "/no/such")),
        *(("project", "~no-such-user/x"), ("python", "~no-such-user/x")),
    ],
)
def test_a_bad_value_names_its_option(option, value):
    with pytest.raises(UsageError, match=f"--{option}"):
        read_settings({option: value})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("sourcs = []", "Did you mean 'sources'"),
        ("rocm.link_flags = []", "Did you mean 'link-flags'"),
        ("sources = 'a.cu'", "must be a list"),
        ("sources = [1]", "must be a string"),
        ("jobs = true", "must be a whole number"),
        ("backends = ['rcom']", "Did you mean 'rocm'"),
        ("sets = [[1]]", "each item of each item of tool.kernelwright.sets must be a string"),
        ('name = "a\\u0000"', "tool.kernelwright.name contains a NUL"),
        ("matrix.mine.torch = 2.9", "tool.kernelwright.matrix.mine.torch must be a string"),
        ("matrix.mine.rcom = '7.2'", r"matrix.mine\] has no key 'rcom'. Did you mean 'rocm'"),
        ("commands.lint = ['ruff']", "each item of tool.kernelwright.commands.lint must be a list"),
        ("rocm = '7.2'", "tool.kernelwright.rocm must be a table"),
        ("cpu.archs = []", "has no key 'archs'"),
        ("timeout = 2026-01-01", "must be a number"),
        ("jobs = ", "not valid TOML"),
    ],
)
def test_a_bad_table_says_what_is_wrong(project, table, message):
    with pytest.raises(UsageError, match=message):
        read_settings({"project": str(project.configure(table).root)})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_table_reads_the_same_however_it_was_saved(project, encoding):
    text = "# café\r\n[tool.kernelwright]\r\njobs = 3\r\n"
    project.write({"pyproject.toml": text.encode(encoding)})
    assert read_settings({"project": str(project.root)}).jobs == 3


def test_bytes_that_are_not_utf_8_stay_in_a_value_and_are_no_key(project):
    options = {"project": str(project.root)}
    project.write({"pyproject.toml": b'[tool.kernelwright]\nsources = ["caf\xe9.cu"]'})
    assert read_settings(options).config.sources == ("caf\udce9.cu",)
    project.write({"pyproject.toml": b'[tool.kernelwright]\n"caf\xe9" = 1'})
    with pytest.raises(UsageError, match="has no key"):
        read_settings(options)


def test_the_project_is_found_from_a_folder_inside_it(project, monkeypatch):
    monkeypatch.chdir(project.write({"csrc/deep/a.cpp": ""}).root / "csrc/deep")
    assert read_settings({}).root == project.root


@pytest.mark.parametrize("secret", ["me:word", "me:wo/rd", "me:w@rd", "token", ":word"])
def test_a_url_is_shown_without_its_credentials(secret):
    assert without_credentials(f"https://{secret}@host:81/a b@c") == "https://***@host:81/a b@c"
