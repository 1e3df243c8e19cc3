"""The rules that only port.scan and port.fix apply, once the sources are scanned. Builds do not.

Each has `find(subject, scanned, git)`. An edit is made once, after those of the sources.
"""
