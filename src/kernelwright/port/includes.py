"""Where to add an include to a file."""

from __future__ import annotations

import re

from kernelwright.port.code.file import File
from kernelwright.port.model import Edit

_SPACE = re.compile(rb"\s*")


def include_edit(file: File, header: str, first_use: int) -> Edit | None:
    """Include a header, named with its `<>` or quotes, unless the file does so before that place.

    It goes after the includes at the top of the file, so it is in no function, namespace or `#if`.
    """
    earlier = [each for each in file.outline.includes if each.directive.end <= first_use]
    if any(each.name == header[1:-1] and not each.is_conditional for each in earlier):
        return None
    if (end := _end_of_preamble(file, first_use)) is not None:
        return Edit(end, end, f"\n#include {header}")
    # Below the comments at the top, which are often a licence.
    space = _SPACE.match(file.outline.code)
    start = file.line_start(space.end()) if space else 0
    return Edit(start, start, f"#include {header}\n")


def _end_of_preamble(file: File, first_use: int) -> int | None:
    """The end of the last include, `#pragma once` or include guard before any code."""
    outline = file.outline
    # An `#ifndef` that ends before the last directive only gives a macro its default.
    last = outline.directives[-1].start if outline.directives else 0
    guards = {
        c.branches[0].directive for c in outline.chains if c.is_guard and c.branches[0].end == last
    }
    end, depth, done, has_include, previous = None, 0, 0, False, None
    for directive in outline.directives:
        if directive.end > first_use or outline.code[done : directive.start].strip():
            break
        depth += directive.keyword.startswith("if") and directive not in guards
        depth -= directive.keyword == "endif"
        has_include |= directive.keyword == "include"
        is_once = outline.code[directive.rest : directive.end].split() == [b"once"]
        if depth == 0 and (has_include or is_once or previous in guards):
            end, has_include = directive.end, False
        done, previous = directive.end, directive
    return end
