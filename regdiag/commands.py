"""Command lines to suggest: the user's own, with something changed."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

Setting: TypeAlias = str | bool | Sequence[str] | None
"""A value, a flag, the values of a repeated option, or None to leave the option out."""


@dataclass(frozen=True)
class CommandLine:
    data: str
    formula: str
    options: Mapping[str, Setting]
    """Those that say which rows, model and inference are meant, by name without the dashes and with '_' for '-'."""

    def suggest(self, command: str, formula: str | None = None, **changes: Setting) -> str:
        positional = [self.data, formula or self.formula]
        words = []
        for name, setting in {**self.options, **changes}.items():
            option = f"--{name.replace('_', '-')}"
            if isinstance(setting, bool | None):
                words += [option] * bool(setting)
            else:
                words += [
                    word for value in ([setting] if isinstance(setting, str) else setting) for word in (option, value)
                ]
        if any(word.startswith("-") and word != "-" for word in positional):
            return shlex.join(["regdiag", command, *words, "--", *positional])
        return shlex.join(["regdiag", command, *positional, *words])
