"""Shell completion: the scripts, and the words that they offer. It reads no project.

Invoke's scripts do not say which word is being typed, so they offer tasks as an option's value.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from invoke.collection import Collection
from invoke.exceptions import ParseError

from kernelwright.knowledge.backends import BACKENDS
from kernelwright.toolchain import archs

# Each passes the words up to the cursor, and offers files if it gets no answer.
_SCRIPTS = {
    "bash": r"""# Add to ~/.bashrc: eval "$(kernelwright --print-completion-script bash)"
_complete_kernelwright() {
    local -a before=("${COMP_WORDS[@]:1:COMP_CWORD-1}")
    local IFS=$'\n'
    COMPREPLY=($("${1/#\~/$HOME}" --complete-words -- "${before[@]}" "$2" 2>/dev/null))
}
complete -F _complete_kernelwright -o default kernelwright
""",
    "zsh": r"""# Add to ~/.zshrc: eval "$(kernelwright --print-completion-script zsh)"
_complete_kernelwright() {
    local -a before found
    before=("${(@)words[2,CURRENT-1]}")
    compset -P 1 '--*=' && before+=("${IPREFIX%=}")
    found=(${(f)"$(${~words[1]} --complete-words -- "${before[@]}" "$PREFIX" 2>/dev/null)"})
    if (( $#found )); then compadd -a found; else _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i }
compdef _complete_kernelwright kernelwright
""",
    "fish": r"""# Add to config.fish: kernelwright --print-completion-script fish | source
function __complete_kernelwright
    set -l words (commandline -opc)
    set -l word (commandline -ct | string unescape)
    set -l option (string match -r -- '^--[^=]*=' "$word")
    set word (string replace -r -- '^--[^=]*=' '' "$word")
    set -l program (string replace -r -- '^~' $HOME $words[1])
    set -e words[1]
    set -l found ($program --complete-words -- $words $option "$word" 2>/dev/null)
    set -q found[1]; or set found (__fish_complete_path "$word")
    string join \n -- "$option"$found
end
complete --command kernelwright --no-files --arguments '(__complete_kernelwright)'
""",
}
VALUES: Mapping[str, Sequence[str]] = {
    "--arch": archs.SUGGESTED,
    "--backend": ("auto", *BACKENDS),
    "--emulate": ("auto", "always", "never"),
    "--loader": ("ninja", "torch"),
    "--policy": ("single", "all"),
    "--query": ("all", "unique"),
    "--print-completion-script": tuple(_SCRIPTS),
}
# The flags that go before a task, and whether each takes a value.
_GLOBAL = {
    **dict.fromkeys(("--dry", "--help", "--list", "--version"), False),
    "--print-completion-script": True,
}


def script_for(shell: str) -> str:
    if shell not in _SCRIPTS:
        raise ParseError(
            f"There is no completion for '{shell}'. Choose from: {', '.join(_SCRIPTS)}."
        )
    return _SCRIPTS[shell]


def candidates(tasks: Collection, words: Sequence[str]) -> list[str]:
    """What the last of the words, which may be empty, could become."""
    *before, typed = words or [""]
    flags, awaiting = _GLOBAL, None
    # bash makes a word of the `=` in `--arch=gfx942`.
    for word in (word.removesuffix("=") for word in before if word not in ("", "=")):
        if awaiting:
            awaiting = None
        elif flags.get(word):
            awaiting = word
        elif word in tasks.task_names:
            flags = _flags_of(tasks, word)
    if awaiting:
        listed = typed[: typed.rfind(",") + 1] if awaiting == "--arch" else ""
        choices = [listed + value for value in VALUES.get(awaiting, ())]
    elif typed.startswith("-"):
        choices = list(flags)
    elif before and before[-1] in ("-l", "--list"):
        choices = list(tasks.collections)
    else:
        choices = list(tasks.task_names)
    return sorted(choice for choice in choices if choice.startswith(typed))


def _flags_of(tasks: Collection, name: str) -> dict[str, bool]:
    arguments = tasks[name].get_arguments()
    return {"--help": False} | {f"--{each.names[0]}": each.takes_value for each in arguments}
