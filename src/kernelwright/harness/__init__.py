"""Runs a user's command against the freshly built project, for test.run and test.shell.

`prepare` builds the libraries and chooses the device. `command` starts the command, with the packages
that `packages` lays out, while `loads` builds whatever it loads. child/ enters its Python.
"""
