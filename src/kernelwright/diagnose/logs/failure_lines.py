"""Recognises the lines that show that a build or a test failed, whatever the cause."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

# "error", in the languages that GCC and make are translated to.
_TRANSLATED = (
    *("Fehler", "erreur", "Erreur", "errore", "Errore", "erro", "Erro", "fout", "fel", "fejl"),
    *("virhe", "błąd", "chyba", "hiba", "hata", "greška", "ошибка", "Ошибка", "помилка"),
    *("σφάλμα", "lỗi", "错误", "錯誤", "エラー", "오류"),
)
_COLON = "[:\uff1a]"
# Lines that state an error.
_ERROR = re.compile(
    rf"\b(?:error|Error|fatal|{'|'.join(_TRANSLATED)})(?: fatale?| [A-Z]{{1,3}}\d{{3,4}})?"
    rf" {{0,3}}{_COLON}(?!:)|(?:错误|錯誤|エラー){_COLON}|^[\w.]{{1,200}}(?:Error|Exception)(?:: |$)"
)
# Lines that only say that something failed, or that pass on another command's failure.
_FAILED = re.compile(
    r"^(?:ERROR|FAIL(?:ED)?|FATAL|Killed|Aborted|Terminated|KeyboardInterrupt)\b"
    r"|\[(?:ERROR|FAILED)\]|LLVM ERROR:|^E: |^TIMEOUT \S|sh: (?:line )?\d+: \S{1,200}: not found"
    r"|build stopped|make(?:\[\d+\])?: \*\*\*|CMake Error|[Ss]egmentation fault|core dumped"
    r"|dumped core|^The following tests FAILED"
    r"|Traceback \(most recent|[Ff]ailed (?:to build|building)|(?:[Bb]uild|Job|Command) failed"
    r"|(?:BUILD|Build) FAILED|Finished: FAILURE|compilation terminated|treated as errors"
    r"|non-zero (?:exit|status|code|return)"
    r"|\bexit(?:ed)?(?: with)?(?: exit)? (?:code|status):? -?[1-9]|: command not found"
    r"|(?<![\w.])[1-9]\d{0,8} (?:failed|errors? (?:generated|detected))\b"
)
_RELAYED = re.compile(r"subprocess-exited|CalledProcessError|ld returned|linker command failed")
# Lines that may look like failures: quoted source, numbered or from grep; a command that Docker or a
# shell echoes; git finding no version for a setup.py; pip's resolver note; a test that did not fail.
_HARMLESS = re.compile(
    r"\d+ \| |\S+\.\w{1,3}:\d+:(?:\t|  )|case \w+:"
    r"|(?:Step \d+/\d+ :|STEP \d+/\d+:|#\d+ \[[^]]*\]) RUN |[+$]+ grep "
    r"|fatal: (not a git repos|No names found|no tag exactly|No tags)"
    r"|ERROR: pip's dependency resolver"
    r"|(?:\[gw\d+\] \[ *\d+%\] )?(?:PASSED|SKIPPED|XFAIL) (?! *\[ *\d+%\])"
    r"|\[ +(?:RUN|OK) +\] "
)
# What pytest and unittest echo from a test: its name if it passed, its parameters, and the text
# that it expected. Only that part is cut: a process that crashes prints on the same line.
_ECHOED_BY_TEST = re.compile(
    r"^\S+::.* (?:PASSED|SKIPPED|XFAIL)(?: \(.*\))?(?: *\[ *\d+%\])?"
    r"|^.* \.\.\. (?:ok|expected failure|skipped '.*')$"
    r"|(?<=::)\w+\[.{0,300}?\](?= |$)|^_+ \S+\[.*\] _+$"
    r"""|(?<=assert )(['"]).{0,300}?\1(?= in )|^E +(?:Expected regex|Regex): .*"""
    r"""|(?<=AssertionError: )(['"]).{0,300}?\2(?= not found in | does not match )"""
    r"""|^\w+ = ['"].*['"]$"""
)
_LEVEL = re.compile(
    r"(?P<warning>WARN|[Ww]arning ?:|DEPRECATION)|ERROR|FAIL|[Ee]rror {0,3}:|fault by GPU"
)
# Text that has none of these has no failure line.
KEYWORDS = (
    *("rror", "ERROR", "fatal", "FATAL", "Exception", "FAIL", "ailed", "build stopped", ": ***"),
    *("Killed", "Aborted", "Terminated", "KeyboardInterrupt", "egmentation fault", "dumped"),
    *("Traceback", "terminated", "non-zero", "exit", "not found", "E: ", "TIMEOUT"),
    *_TRANSLATED,
)
_MAX_SHOWN = 8


def evidence_in(line: str) -> str:
    """The line without the parts that only quote an error, such as source or a test's name."""
    return "" if _HARMLESS.match(line) else _ECHOED_BY_TEST.sub("", line).strip()


def is_warning(line: str) -> bool:
    """Whether a line is a warning, which may quote an error that the program recovered from."""
    level = _LEVEL.search(line)
    return bool(level and level["warning"])


def states_error(line: str) -> bool:
    return bool(_ERROR.search(line)) and not _RELAYED.search(line)


def shows_failure(line: str) -> bool:
    return bool(_ERROR.search(line) or _FAILED.search(line))


@dataclass
class FailureExcerpt:
    """The first lines that show a failure. If they state no error, also the lines before them."""

    lines: list[str] = field(default_factory=list)
    _before: deque[str] = field(default_factory=lambda: deque(maxlen=5))

    def watch(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            if line and len(self.lines) < _MAX_SHOWN:
                if (
                    shows_failure(line)
                    and shows_failure(evidence_in(line))
                    and not is_warning(line)
                ):
                    if not (self.lines or states_error(line)):
                        self.lines += self._before
                    self.lines.append(line[:400])
                self._before.append(line[:400])
            yield line
