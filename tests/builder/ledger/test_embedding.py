"""Data that `.incbin`, `.include` and `#embed` take in is never stale."""

import pytest

from support.files import script
from support.libraries import value_in

pytestmark = pytest.mark.compiles

# Each source has the assembler read one digit of the value, in its own way.
DIRECTIVES = {
    "plain": r'".incbin \"plain.json\""',
    "linked": 'R"(.INCBIN "linked.json")"',
    "macro": r'".incbin \"" NAME(macro) "\""',
    "nested": r'"\t.include \"nested.s\""',
    "outside": 'FROM_OUTSIDE("outside.json")',
}
SOURCE = """\
#define NAME(stem) #stem ".json"
{include}
// A remark on .incbin changes nothing.
asm(".pushsection .rodata\\n.global {name}\\n{name}:\\n" {directive} "\\n.popsection");
"""
TOTAL = (
    f'extern "C" const char {", ".join(DIRECTIVES)};\n'
    f"extern \"C\" int value() {{ return {' + '.join(DIRECTIVES)} - 5 * '0'; }}\n"
)
FIRST_BYTE = 'extern "C" const char plain; extern "C" int value() { return plain; }'


def build(project):
    run = project.run("build.full", "--no-verify")
    return value_in(run.library), [name[5:-4] for name in run.compiled]


def test_what_the_assembler_reads_is_tracked_or_else_compiled_each_time(
    project, tmp_path, monkeypatch
):
    def write_digits(digit, folder="data"):
        names = (name for name in DIRECTIVES if name != "linked")
        project.write({f"{folder}/{name}.json": digit for name in names} | {"far/digit": digit})

    monkeypatch.delenv("CCACHE_DISABLE")
    project.env = {"CCACHE_DIR": str(tmp_path / "objects"), "CPATH": str(tmp_path / "system")}
    for name, directive in DIRECTIVES.items():
        include = "#include <data.h>" if name == "outside" else ""
        text = SOURCE.format(name=name, directive=directive, include=include)
        project.write({f"csrc/{name}.cpp": text})
    files = {
        "csrc/total.cpp": TOTAL,
        "data/nested.s": '.incbin "nested.json"',
        "../system/data.h": r'#define FROM_OUTSIDE(name) ".incbin \"" name "\""',
    }
    project.write(files).configure('include = ["first", "data"]')
    (project.root / "data/linked.json").symlink_to("../far/digit")
    write_digits("1")
    assert build(project)[0] == 5
    assert build(project) == (5, ["macro", "nested", "outside"])
    write_digits("2")
    assert build(project) == (10, sorted(DIRECTIVES))
    write_digits("3", "first")
    assert build(project)[0] == 15
    assert project.run("build.clean").code == 0
    write_digits("4", "first")
    assert build(project)[0] == 20


def test_data_counts_in_a_header_that_the_scan_misses(project):
    header = SOURCE.format(name="plain", directive=DIRECTIVES["plain"], include="")
    source = f"#define TEXT(x) #x\n#include TEXT(data.h)\n{FIRST_BYTE}"
    project.write({"csrc/a.cpp": source, "csrc/data.h": header})
    for data in "12":
        assert build(project.write({"csrc/plain.json": data}))[0] == ord(data)


def test_another_launcher_does_not_supply_old_data(project, tmp_path):
    kept = tmp_path / "kept"
    cache = f'[ -e {kept} ] && exec cp -r {kept}/. obj; "$@" && cp -r obj {kept}'
    project.env["KERNELWRIGHT_LAUNCHER"] = str(script(tmp_path / "cache", cache))
    source = SOURCE.format(name="plain", directive=DIRECTIVES["plain"], include="")
    for data in "12":
        project.write({"csrc/a.cpp": source + FIRST_BYTE, "csrc/plain.json": data})
        assert build(project)[0] == ord(data)


@pytest.mark.slow
def test_data_in_device_code_is_read_as_it_is_and_tracked(project, rocm):
    def source(name):
        return (
            '#define DATA "../data/text.bin"\n#define TEXT(x) #x\n#ifdef __HIP_DEVICE_COMPILE__\n'
            f"constexpr char text[] = {{\n#embed {name}\n}};\n"
            "static_assert(sizeof text == 12);\n#endif\n"
        )

    files = {
        "csrc/a.cu": source('"../data/text.bin"'),
        "csrc/b.cu": source("DATA"),
        "csrc/c.cu": source("TEXT(../more/text.bin)").replace("ifdef __HIP_DEVICE", "ifndef NO"),
        "csrc/d.cu": r'__global__ void k() { asm volatile(".incbin \"code.bin\""); }',
        "csrc/code.bin": b"\0\0\x80\xbf",
    }
    data = ("data/text.bin", "more/text.bin")
    project.write(files | dict.fromkeys(data, b"cudaMalloc\r\n"))
    assert project.run("build.each", "--backend=rocm").code == 0
    project.write(dict.fromkeys(data, b"cudaMalloc\n") | {"csrc/code.bin": b"\1\0\x80\xbf"})
    run = project.run("build.each", "--backend=rocm")
    assert [run.statuses[f"build.each:csrc/{n}.cu"] for n in "abcd"] == [*["fail"] * 3, "pass"]
    assert "up to date" not in run.output
