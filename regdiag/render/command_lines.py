"""Options and calls as they are typed at a shell."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence

from regdiag.mentions import CommandCall, Option, Setting, given
from regdiag.render.text import printable

_QUOTED_OR_BREAK = re.compile(r"""(`[^`]*`|"[^"]*"|'[^']*')| *[\t\r\n][ \t\r\n]*""")
# Quotes and ! are spelt too, so that no shell reads anything into them.
_SPELT_FOR_PRINTF = re.compile(r"""^-|[%\\'"!]|[^ -~]""")


class Flags:
    def option(self, option: Option) -> str:
        if option.value is None:
            return f"{flag(option.name)} {option.placeholder}".rstrip()
        return command_line(_words(option.name, option.value))

    def call(self, call: CommandCall) -> str:
        positional = [call.data] if call.data is not None else []
        positional += map(_on_one_line, filter(None, [call.formula, *call.other_formulas]))
        words = [word for name, value in given(call.options).items() for word in _words(name, value)]
        if any(word.startswith("-") and word != "-" for word in positional):
            return command_line(["regdiag", call.command, *words, "--", *positional])
        return command_line(["regdiag", call.command, *positional, *words])


def flag(name: str) -> str:
    return f"--{name.rstrip('_').replace('_', '-')}"


def command_line(words: Iterable[str]) -> str:
    """One printable line that a POSIX shell reads as these words."""
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    """A tab or a stray byte cannot be shown or pasted, so printf makes it. Not every sh knows $'...'."""
    if printable(word) == word:
        return shlex.quote(word)
    escaped = _SPELT_FOR_PRINTF.sub(lambda found: "".join(f"\\{byte:03o}" for byte in os.fsencode(found[0])), word)
    return f"\"$(printf '{escaped}')\""


def _on_one_line(formula: str) -> str:
    return _QUOTED_OR_BREAK.sub(lambda found: found[1] or " ", formula)


def _words(name: str, value: Setting) -> list[str]:
    if value is True:
        return [flag(name)]
    values = value if isinstance(value, Sequence) and not isinstance(value, str) else [str(value)]
    return [word for item in values for word in (flag(name), item)]
