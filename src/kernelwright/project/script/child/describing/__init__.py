"""Runs a build script as if on a machine of the chosen backend, and notes what it builds.

`run` is the program. `fake_backend` sets what torch reports, and `intercept` and `cmake_call` take
the place of whatever would compile. `watch` and `footprint` note what the script looks at.
For port.fix, `overlay` shows the script its edits, `coverage` notes what runs, and `confine` stops
side effects.
"""
