"""What of a text or a command may be shared. Whatever is not known to be safe is masked."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from kernelwright.report.message_words import MESSAGE_WORDS

MASK = "***"

_FILE = r"[\w./+-]+\.(?:c|cc|cpp|cxx|cu|cuh|h|hpp|hip|inl|py|sh|cmake|toml|txt|ninja|o|d|a|so(?:\.\d+)*)"
# Names from ROCm, CUDA, torch and C++, which are safe anywhere.
_PUBLIC = re.compile(
    r"(?:hip|cuda|miopen|roc)[a-z]*(?:[A-Z][a-z]+)+|(?:HIP|HSA|CUDA|ROCM)[A-Z]*(?:_[A-Z]+)+"
    r"|(?:at|c10|torch|std|hipcub|rocprim|thrust)(?:::\w+)+|__[a-z][a-z0-9_]+|gfx[\da-f]{3,4}"
    r"|SIG(?:ABRT|BUS|FPE|ILL|KILL|SEGV)|GPUs?|CPU|AMD|HIP|CUDA|ROCm|CMake|warpSize"
    r"|const|unsigned|void|bool|char|short|int|long|float|double"
)
# Words of a sentence, which are safe where no value is to be expected.
_PLAIN = re.compile(
    r"[A-Za-z][a-z]{0,14}(?:[-.][a-z]{1,14}|'s|n't)?|\d{1,3}(?:,\d{3})?|ERROR|FAILED"
    rf"|(?:[A-Z][a-z]*)*(?:Error|Exception)|{_FILE}(?::\d+)?"
)
# What a compiler, a linker, torch or one of our summaries puts before a message.
_MESSAGE_PREFIX = re.compile(
    rf"(?:{_FILE}(?::\d+){{1,2}}|ld\.lld|lld|clang\+\+|[cg]\+\+): (?:fatal )?error: "
    r"|(?:RuntimeError|torch\.AcceleratorError): (?:HIP|CUDA) error: |(?:compiled, |loaded, )?not run: "
)
_WORD = re.compile(r"""(?P<quote>['"`])(?P<quoted>[^'"`\\\n]*)(?P=quote)(?![\w'"`])|[^\s(\[]\S*""")
_STARTS_VALUE = re.compile(r"""[:\uff1a="`#]|'(?![st]$)""")

_SAFE_ARGUMENT = re.compile(
    rf"{_FILE}|(?:src|sys|obj)/[\w./+-]+|-[IL][\w./+-]+|-l[a-z][\w+]*|-[DU][A-Za-z_]\w*"
    r"|-[A-Za-z]|-O\w|-M[A-Z]{1,2}|-[fW][a-z][a-z+-]*|-fPIC|-m[a-z]+-[a-z-]+|--[a-z][a-z-]*"
    r"|-(?:shared|pthread|isystem|include|mllvm|rpath)|hip|c\+\+|ccache|clang\+*|g\+\+|gcc"
)
# The options and definitions whose values we know.
_KNOWN_VALUE = re.compile(
    r"(?:--?std|--offload-arch|-m?arch|-gencode|-fvisibility|-ferror-limit|--rocm-path"
    r"|-D(?:TORCH_EXTENSION_NAME|CMAKE_BUILD_TYPE|CMAKE_(?:HIP|CUDA)_ARCHITECTURES))=[\w./:;,=+-]+"
    r"|-D(?:USE_ROCM|_GLIBCXX_USE_CXX11_ABI|CUDA_HAS_FP16|(?:__)?HIP_[A-Z_]+)=[01]"
)
_OPTION_NAME = re.compile(r"-D[A-Za-z_]\w*(?::[A-Z]+)?=|-[fmW-][a-z][a-z-]*=")
# The variables that env.check shows, and that can hold any flag.
_FLAG_VARIABLES = re.compile(r"CC|CXX|CCC_OVERRIDE_OPTIONS|(?:HIPCC|NVCC)_\w*FLAGS\w*|\w+_LAUNCHER")


def mask_output(text: str) -> str:
    """For a line that the project's code may have written, or a sentence that quotes one.

    Plain words stay, up to the first colon or `=`. From there on, and in quotes, only public
    names do. A message with a known prefix also keeps its standard words, up to its next colon.
    """
    for value in sorted(os.environ.values(), key=len, reverse=True):
        if len(value) > 3 and not (value.startswith("/") or _PUBLIC.fullmatch(value)):
            text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", MASK, text)
    prefix = match[0] if (match := _MESSAGE_PREFIX.match(text)) else ""
    is_prose = (lambda word: word.lower() in MESSAGE_WORDS) if prefix else _PLAIN.fullmatch
    is_value = False

    def mask_word(word: re.Match[str]) -> str:
        nonlocal is_value
        if quote := word["quote"]:
            names = filter(None, re.split(r"[\s*&<>,;()]+", word["quoted"]))
            if all(map(_PUBLIC.fullmatch, names)):
                return word[0]
            is_value = is_value or bool(re.search("[:=] *$", word["quoted"]))
            return quote + MASK + quote
        bare = word[0].rstrip(".,;:)]")
        is_public = _PUBLIC.fullmatch(bare)
        is_safe = not bare or is_public or (not is_value and is_prose(bare))
        rest = word[0][len(bare) :] if is_public else word[0]
        is_value = is_value or bool(_STARTS_VALUE.search(rest))
        return word[0] if is_safe else MASK

    masked = _WORD.sub(mask_word, text[len(prefix) :])
    return prefix + re.sub(r"\*\*\*(?:\s+\*\*\*)+", MASK, masked)


def mask_file(name: str) -> str:
    """A log can put any text where a compiler puts the name of a file."""
    return name if re.fullmatch(_FILE, name) else MASK


def mask_command(argv: Sequence[str]) -> list[str]:
    is_program = argv and re.fullmatch(r"[\w./+-]+", argv[0])
    return [word if is_program and not i else _mask_argument(word) for i, word in enumerate(argv)]


def _mask_argument(word: str) -> str:
    is_path = word.startswith("/") and os.path.exists(word)  # noqa: PTH110 (never raises)
    if is_path or _SAFE_ARGUMENT.fullmatch(word) or _KNOWN_VALUE.fullmatch(word):
        return word
    if word.startswith("-Wl,"):
        return ",".join(["-Wl", *map(_mask_argument, word.split(",")[1:])])
    return name[0] + MASK if (name := _OPTION_NAME.match(word)) else MASK


def mask_own(text: str) -> str:
    """For what our own probes print. Only URLs and the flags of variables come from the user."""
    for name, value in os.environ.items():
        if _FLAG_VARIABLES.fullmatch(name) and value.strip():
            masked = " ".join(mask_command(value.split()))
            text = text.replace(f"{name}={value}", f"{name}={masked}")
            # A compiler that fails prints its command again, quoted in its own way.
            for word in set(re.findall(r"\w{3,}", value)) - set(re.findall(r"\w+", masked)):
                text = re.sub(rf"\b{word}\b", MASK, text)
    return re.sub(r"(?<=://).*|(?<![^\s=])[^\s=:]*:\S*@.*", MASK, text)
