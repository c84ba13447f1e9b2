"""Options and calls as they are typed at a shell."""

import shlex
from collections.abc import Sequence

from regdiag.mentions import Call, Option, Setting, given


class Flags:
    def option(self, option: Option) -> str:
        if option.value is None:
            return f"{flag(option.name)} {option.placeholder}".rstrip()
        return shlex.join(_words(option.name, option.value))

    def call(self, call: Call) -> str:
        positional = [word for word in (call.data, call.formula) if word is not None]
        words = [word for name, value in given(call.options).items() for word in _words(name, value)]
        if any(word.startswith("-") and word != "-" for word in positional):
            return shlex.join(["regdiag", call.command, *words, "--", *positional])
        return shlex.join(["regdiag", call.command, *positional, *words])


def flag(name: str) -> str:
    return f"--{name.rstrip('_').replace('_', '-')}"


def _words(name: str, value: Setting) -> list[str]:
    if value is True:
        return [flag(name)]
    values = value if isinstance(value, Sequence) and not isinstance(value, str) else [str(value)]
    return [word for each in values for word in (flag(name), each)]
