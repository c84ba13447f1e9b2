"""Options and calls that a sentence refers to, held as data until a client spells them.

The shell writes `option("cov", "hac")` as a flag and Python as a keyword. A mention is set off by two noncharacters,
which Unicode reserves for a program's own use, so it survives formatting, joining and pickling.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Protocol, TypeAlias

from msgspec import Struct, field
from msgspec.structs import asdict

Setting: TypeAlias = str | float | bool | Sequence[str] | None
"""A value, a switch, the values of a repeated option, or None to leave the option out."""

_MENTION = re.compile("\ufdd0([ -~]*)\ufdd1")


class Option(Struct, frozen=True):
    name: str
    """As a keyword: 'hac_lags'."""
    value: Setting = None
    placeholder: str = ""
    """Stands for a value that the user must supply: 'COLUMN'."""


class CommandCall(Struct, frozen=True):
    """One of the five commands. Without data it is only the command's name."""

    command: str
    data: str | None = None
    formula: str | None = None
    options: Mapping[str, Setting] = field(default_factory=dict)
    other_formulas: Sequence[str] = ()


class Spelling(Protocol):
    def option(self, option: Option) -> str: ...
    def call(self, call: CommandCall) -> str: ...


class Keywords:
    """Python's spelling."""

    def __init__(self, variables: Sequence[str] = ()) -> None:
        """`variables` name data that are objects in memory, not paths."""
        self._variables = variables

    def option(self, option: Option) -> str:
        value = option.placeholder if option.value is None else _literal(option.value)
        if option.name == "new" and option.value in self._variables:
            value = str(option.value)
        return f"{'lambda_' if option.name == 'lambda' else option.name}={value}"

    def call(self, call: CommandCall) -> str:
        data = call.data if call.data in self._variables else call.data and _literal(call.data)
        keywords = [self.option(Option(*item)) for item in given(call.options).items()]
        arguments = filter(None, [data, call.formula and _literal([call.formula, *call.other_formulas]), *keywords])
        return f"regdiag.{call.command}({', '.join(arguments)})"


def option(name: str, value: Setting = None, *, placeholder: str = "") -> str:
    """An option, for use inside a sentence."""
    return mention(Option(name, value, placeholder))


def mention(subject: Option | CommandCall) -> str:
    return f"\ufdd0{json.dumps(asdict(subject))}\ufdd1"


def mentioned(text: str) -> list[Option | CommandCall]:
    return [subject for match in _MENTION.finditer(text) if (subject := _subject(match))]


def has_mentions(text: str) -> bool:
    """A quick test, which may also pass for text that has none."""
    return "\ufdd0" in text


def spell(text: str, spelling: Spelling) -> str:
    def spelt(match: re.Match[str]) -> str:
        subject = _subject(match)
        if subject is None:
            return match[0]
        return spelling.option(subject) if isinstance(subject, Option) else spelling.call(subject)

    return _MENTION.sub(spelt, text) if has_mentions(text) else text


def given(options: Mapping[str, Setting]) -> dict[str, Setting]:
    """Those that are set."""
    return {name: value for name, value in options.items() if value is not False and value not in (None, (), [])}


def _subject(match: re.Match[str]) -> Option | CommandCall | None:
    """None where the user's own text happens to hold the two characters."""
    try:
        fields = json.loads(match[1])
        return CommandCall(**fields) if "command" in fields else Option(**fields)
    except (ValueError, TypeError):
        return None


def _literal(value: Setting) -> str:
    if isinstance(value, str):
        return repr(value) if '"' in value or not value.isprintable() else json.dumps(value, ensure_ascii=False)
    if isinstance(value, Sequence):
        return _literal(value[0]) if len(value) == 1 else f"[{', '.join(map(_literal, value))}]"
    return repr(value)
