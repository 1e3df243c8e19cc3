"""Precompiled headers (PCH). Most of a compile is torch's headers, so they are compiled once.

A source's preamble is its directives up to its first code. Before Ninja runs:

    syntax.py, walk.py  read the preamble, through the project's own headers
    preambles.py        splits it after its heaviest include
    wrapper.py          writes a request for each source that could use a PCH
    schedule.py         starts the files that will make a PCH first

Ninja, or ccache on a miss, then runs each compiler through the wrapper in child/compiling/.
Its policy.py alone decides whether a PCH is worth making.

stages/toolchain/fetch/pch.py makes the usual ones ahead of time.
"""
