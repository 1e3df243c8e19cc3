"""What build.each adds from the scan to the compiler's own errors."""

from support.sources import kernel

WIDE = "__global__ void k() {}\nvoid big() { k<<<1, 64, 98304>>>(); }\n"


def places(run, status):
    return [
        (finding["code"], finding["file"], finding["line"])
        for check in run.report["checks"]
        for finding in check["findings"]
        if check["status"] == status
    ]


def test_the_warnings_are_the_scan_s_and_follow_each_edit(project, rocm):
    header = "inline __device__ int g(int x) { unsigned all = __ballot(x); return all; }\n"
    source = '#include <hip/hip_runtime.h>\n#include "vote.h"\n' + WIDE
    project.write({"csrc/a.cu": source, "csrc/vote.h": header})
    expected = [("shared-memory", "csrc/a.cu", 4), ("wave-width", "csrc/vote.h", 1)]
    assert places(project.run("port.scan"), "warn") == expected
    # The second run compiles nothing, and takes the warnings from its record.
    for _ in range(2):
        run = project.run("build.each")
        assert (run.code, places(run, "warn")) == (0, expected)
    project.write({"csrc/vote.h": "// kernelwright: ignore[wave-width]\n" + header})
    assert places(project.run("build.each"), "warn") == expected[:1]


def test_a_file_that_fails_gets_the_places_that_the_compiler_did_not_reach(project, rocm):
    masks = "".join(f"__device__ int f{n}() {{ return __shfl_sync(~0u, 1, 0); }}\n" for n in "abc")
    project.write({"csrc/a.cu": kernel() + masks})
    found = places(project.run("build.each"), "fail")
    assert found == [("wave-mask", "csrc/a.cu", line) for line in (3, 4, 5)]


def test_one_run_gives_a_porting_list_and_annotations(project, rocm):
    mask = kernel() + "__device__ int f(int x) { return __shfl_sync(~0u, x, 0); }\n"
    ballot = kernel() + "__device__ int g(int x) { unsigned all = __ballot(x); return all; }\n"
    project.write({"csrc/a,1.cu": mask, "csrc/b.cu": mask, "csrc/c.cu": ballot})
    run = project.run("build.each", GITHUB_ACTIONS="true", GITHUB_WORKSPACE=project.root.parent)
    causes = run.check("build.each:porting-list")["data"]["causes"]
    assert [(cause["code"], cause["places"]) for cause in causes] == [
        ("wave-mask", ["csrc/a,1.cu:3", "csrc/b.cu:3"]),
        ("wave-width", ["csrc/c.cu:3"]),
    ]
    assert "\n::error file=demo/csrc/a%2C1.cu,line=3,title=wave-mask::A " in run.stdout
    assert "\n::warning file=demo/csrc/c.cu,line=3," in run.stdout
