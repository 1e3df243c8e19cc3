"""hipRTC on the emulator. The toolchain's own library compiles, in a process of its own.

The stand-in in native/hiprtc/ keeps a program's parts, and starts `compiling`. That has child/ call
the real library, with line tables. `lines` then finds the source's text in the project's files.
"""
