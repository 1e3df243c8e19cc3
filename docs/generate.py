"""Writes the reference pages that the source defines: `./dev python docs/generate.py`."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

import kernelwright.stages  # noqa: F401 (importing declares them)
from kernelwright.base.checks import Code
from kernelwright.port import rule_pages
from kernelwright.project.config import BuildConfig, Config, GpuConfig, RocmConfig
from kernelwright.registry.declare import BUILT_IN, built_in_stages
from kernelwright.registry.options import PARTIAL_BUILD, Option

REFERENCE = Path(__file__).with_name("reference")
NOTICE = "<!-- docs/generate.py writes this page from the source. Edit that, and run it. -->"
# What a task's section says beyond its `--help`, with links to other pages.
TASK_NOTES = {
    "build.develop": "See [Build in place](../how-to/develop.md#build-in-place).",
    "build.each": "Each is reported as it ends, with the warnings of `port.scan`. "
    "All problems then follow as one porting list.",
    "build.full": "Its targets and symbols are checked, and the `verify` script runs on a GPU, the "
    "[emulator](command-line.md#emulating) or the CPU. `--loader torch` works on a copy of the sources.",
    "build.incremental": "A set that fails is narrowed to a smallest one.",
    "build.inspect": "That is its targets, its C++ ABI, whether it loads here, and each AMD kernel's "
    "[registers and occupancy](../how-to/speed.md#registers-and-occupancy). It is never executed.",
    "build.package": "See [Package an extension](../how-to/package.md).",
    "build.sources": "See [Projects](projects.md).",
    "check.prepush": "See [Check each push](../how-to/pre-push.md).",
    "doctor": "It runs [your own stages](../how-to/stages.md) too, but not `port.scan` or `test.run`. "
    "See [Troubleshoot](../how-to/troubleshoot.md).",
    "env.check": "It also covers memory, disk and torch's locks, and is fit to paste into a bug report.",
    "env.exports": 'Use it as `eval "$(kernelwright env.exports)"`.',
    "env.gpus": "See [Choosing GPUs](command-line.md#choosing-gpus).",
    "env.skew": "See [Version skew](sessions.md#version-skew).",
    "explain": "The log of a run that crashed will do too. See [Troubleshoot](../how-to/troubleshoot.md).",
    "ext.headers": "See [Smaller headers](../how-to/speed.md#smaller-headers).",
    "ext.smoke": "There are three, for `load` and `load_inline`. "
    "Without a GPU they are cross-built and emulated.",
    "hip.compile": "It links with hipBLASLt, and runs on a GPU or the emulator.",
    "port.fix": "See [Port an extension](../how-to/port.md).",
    "port.scan": "It compiles nothing. See [Port an extension](../how-to/port.md).",
    "roctx.smoke": "It goes through the library, through torch, and into a trace of the `rocprofv3` that "
    "belongs to torch's ROCm. A wheel that bundles ROCm has none, and is not traced. "
    "The profiler's own failure only warns.",
    "test.run": "See [Run your tests](../how-to/test.md).",
    "test.shell": "See [Debug on the device](../how-to/test.md#debug-on-the-device).",
    "toolchain.fetch": "See [Fetching](toolchains.md#fetching).",
    "toolchain.list": "It also gives the sizes of the caches.",
}
SETTINGS_WITH_A_VARIABLE = (
    *("emulate", "host-compiler", "launcher", "remote-cache", "cache-size", "torch-index"),
    *("debian-mirror", "debian-keyring", "amd-mirror", "amd-key", "rocm-sdk-index"),
)
VARIABLES_READ = {
    "KERNELWRIGHT_BUILD_DIR": "A project's output, in the place of `build/kernelwright/`",
    "KERNELWRIGHT_CACHE_DIR": "Toolchains and caches, in the place of `~/.cache/kernelwright/`",
    "ROCM_HOME ROCM_PATH CUDA_HOME": "The [toolchain](toolchains.md)",
    "CXX": "The host compiler",
    "PYTORCH_ROCM_ARCH TORCH_CUDA_ARCH_LIST": "The default for `--arch`",
    "MAX_JOBS": "The default for `--jobs`",
    "ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES CUDA_VISIBLE_DEVICES": "The GPUs that may be used",
    "CMAKE_ARGS": "Options for [CMake](cmake.md#options)",
    "CCACHE_DIR": "ccache's folder, in the place of one in the cache",
    "TORCH_EXTENSIONS_DIR": "Where `kernelwright.load` builds",
    "NO_COLOR": "Turns colours off",
    "CXXFLAGS CFLAGS CPPFLAGS LDFLAGS": "Tasks do not pass them on, and a build warns of them",
}
VARIABLES_SET = {
    "KERNELWRIGHT_LIBRARY": "The path of the library that was built",
    "KERNELWRIGHT_DEVICE": "`cpu` or `cuda`",
    "KERNELWRIGHT_EMULATED": "`1` on the emulator",
}


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"

    return "\n".join([line(head), "|---" * len(head) + "|", *map(line, rows)])


def names(items: Iterable[str]) -> str:
    return ", ".join(f"`{item}`" for item in items)


def options_table(options: Iterable[Option]) -> str:
    return table(("Option", "Meaning"), ((f"`{each.flag}`", each.help) for each in options))


def tasks() -> Iterator[str]:
    texts = {name: inspect.getdoc(BUILT_IN[name].function) or "" for name in sorted(BUILT_IN)}
    yield "# Tasks"
    yield "[The command line](command-line.md) explains chains, exit statuses and reports."
    links = {name: f"[`{name}`](#{name.replace('.', '')})" for name in texts}
    yield table(("Task", "Does"), ((links[n], text.splitlines()[0]) for n, text in texts.items()))
    yield f"`doctor` runs {names(each.name for each in built_in_stages('doctor'))}, in that order."
    yield "## Shared options"
    yield options_table(sorted(PARTIAL_BUILD, key=lambda option: option.name))
    for name, text in texts.items():
        stage = BUILT_IN[name]
        yield from (f"## {name}", f"{text} {TASK_NOTES.get(name, '')}".strip())
        if stage.own:
            yield options_table(stage.own)
        shared = (option.flag for option in stage.shared if stage.options[option.name] is option)
        yield f"Shared options: {names(sorted(shared))}."


def settings_table(*kinds: type[msgspec.Struct]) -> str:
    """The keys that have a `#:` comment in these classes."""
    rows = []
    for kind in kinds:
        comments = {
            key: text for text, key in re.findall(r"#: (.*)\n +(\w+):", inspect.getsource(kind))
        }
        for field in (each for each in msgspec.structs.fields(kind) if each.name in comments):
            is_plain = isinstance(field.default, str | bool | float)
            default = f"`{msgspec.json.encode(field.default).decode()}`" if is_plain else ""
            key = field.encode_name
            variable = f"`KERNELWRIGHT_{field.name.upper()}`" * (key in SETTINGS_WITH_A_VARIABLE)
            rows.append((f"`{key}`", comments[field.name], default, variable))
    width = 4 if any(any(row[2:]) for row in rows) else 2
    return table(("Key", "Meaning", "Default", "Variable")[:width], (row[:width] for row in rows))


def settings() -> Iterator[str]:
    yield "# Settings and variables"
    yield (
        "Settings go under `[tool.kernelwright]` in `pyproject.toml`, and all are optional. "
        "An option overrides its variable, which overrides the setting."
    )
    yield "## What to build"
    yield settings_table(BuildConfig)
    yield (
        "Apart from `sources`, these add to a project that another file describes. Paths are "
        "relative to the project. In a folder of sources, links are followed and hipify's leftovers "
        "ignored. Each item of a list of flags is one argument, or `@FILE`, of which there may be 1,000."
    )
    yield "## For one backend"
    yield (
        "`[tool.kernelwright.rocm]`, `[tool.kernelwright.cuda]` and `[tool.kernelwright.cpu]` add more "
        "of the keys above. The first two also take `archs`, and the first `version`."
    )
    yield settings_table(GpuConfig, RocmConfig)
    yield "## Other settings"
    yield settings_table(Config)
    for title, variables in (
        ("Other variables", VARIABLES_READ),
        ("Variables that `verify` and your tests get", VARIABLES_SET),
    ):
        yield f"## {title}"
        yield table(("Variable", "Meaning"), ((names(n.split()), m) for n, m in variables.items()))


def findings() -> Iterator[str]:
    yield "# Findings"
    yield "Each finding has one of these codes. [Troubleshoot](../how-to/troubleshoot.md) has the fixes."
    yield table(("Code", "Means"), ((f"`{code}`", code.meaning) for code in sorted(Code)))


def rules() -> Iterator[str]:
    known = rule_pages.all_rules()
    yield "# Porting rules"
    yield (
        "`kernelwright port.rules --name NAME` prints a rule's section. A comment or the `ignore` "
        "setting [silences it](../how-to/port.md#silence-a-finding)."
    )
    rows = ((f"[`{name}`](#{name})", rule_pages.summary(rule)) for name, rule in known.items())
    yield table(("Rule", "Finds"), rows)
    for rule in known.values():
        yield rule_pages.page(rule, level=2)


def pages() -> dict[Path, str]:
    return {
        REFERENCE / f"{page.__name__}.md": "\n\n".join([NOTICE, *page()]) + "\n"
        for page in (tasks, settings, findings, rules)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
