"""Writes the reference pages that the source defines: `./dev python docs/generate.py`."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import kernelwright.stages  # noqa: F401 (importing declares them)
from kernelwright.base.checks import Code
from kernelwright.port import rule_pages
from kernelwright.registry.declare import BUILT_IN, built_in_stages
from kernelwright.registry.options import PARTIAL_BUILD, Option

REFERENCE = Path(__file__).with_name("reference")
NOTICE = "<!-- docs/generate.py writes this page from the source. Edit that, and run it. -->"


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
        yield from (f"## {name}", text)
        if stage.own:
            yield options_table(stage.own)
        shared = (option.flag for option in stage.shared if stage.options[option.name] is option)
        yield f"Shared options: {names(sorted(shared))}."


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
        for page in (tasks, findings, rules)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
