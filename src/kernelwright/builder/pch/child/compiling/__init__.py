"""The compiler wrapper, which Ninja or ccache runs as `python -m compiling COMMAND...`.

It compiles with a PCH if it can, and plainly if not, or if that fails:

    protocol.py    the builder's request, and the files through which the two talk
    policy.py      whether a PCH is worth making
    passes.py      splits the command into its host and device passes
    chain.py       which PCHs a pass gets, and making those that are missing
    preprocess.py  what a preamble includes, and which macros that depends on
    store.py       the cache that all projects share
    parallel.py    runs passes on idle cores

commands.py and embedding.py list what a compile read, with or without a PCH.
"""
