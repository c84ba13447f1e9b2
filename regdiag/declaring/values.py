"""The kinds of value that an option takes. Each reads a Python value or a word of the command line to the same form."""

import datetime
import math
import numbers
import os
import re
import reprlib
import sys
from collections.abc import Callable, Collection, Mapping
from typing import Any

from regdiag.errors import UserError, did_you_mean
from regdiag.mentions import option

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}


class KeywordError(UserError, TypeError):
    """An unknown keyword, or a value of the wrong type."""


class Value:
    hint = "str"
    """Its type in Python, as source text."""
    wanted = "a string"

    def __init__(self, metavar: str = "") -> None:
        self.metavar = metavar

    def read(self, keyword: str, value: Any) -> Any:
        """Raise UserError unless the option may have this value."""
        self.require(isinstance(value, str), keyword, value)
        return str(value)

    def parse(self, keyword: str, word: str) -> Any:
        return self.read(keyword, word)

    def require(self, is_met: bool, keyword: str, value: Any, error: type[UserError] = KeywordError) -> None:
        if not is_met:
            raise error(f"{option(keyword)} takes {self.wanted}, not {reprlib.repr(value)}.")


class Switch(Value):
    hint, wanted = "bool", "True or False"

    def read(self, keyword: str, value: Any) -> bool:
        self.require(_is_truth(value), keyword, value)
        return bool(value)


class Text(Value):
    def __init__(self, metavar: str = "", joint: str = "") -> None:
        """`joint` makes one value of two, for a user who gives the option twice."""
        super().__init__(metavar)
        self.joint = joint


class Terms(Text):
    """Text that names columns."""

    def __init__(self, metavar: str = "TERMS", joint: str = "") -> None:
        super().__init__(metavar, "+" if metavar == "TERMS" else joint)

    def read(self, keyword: str, value: Any) -> Any:
        if not (text := super().read(keyword, value)):
            raise UserError(f"{option(keyword)} is empty.")
        return text


class Column(Terms):
    def __init__(self) -> None:
        super().__init__("COLUMN")


class Label(Text):
    hint, wanted = "str | float | datetime.date", "a string, a number or a date"

    def read(self, keyword: str, value: Any) -> str:
        self.require(isinstance(value, str | datetime.date) or _is_number(value, numbers.Real), keyword, value)
        return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime.date) else str(value)


class Assignments(Text):
    hint, wanted = f"str | Mapping[str, {Label.hint} | None]", "a dict or a string such as 'a=1,b=2'"

    def read(self, keyword: str, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return super().read(keyword, value)
        pairs = []
        for key, item in value.items():
            name = Text().read(keyword, key)
            text = "" if item is None else str(item) if _is_truth(item) else Label().read(keyword, item)
            name = name if name.replace(".", "_").isidentifier() else f"`{name.replace('`', '``')}`"
            pairs.append(f'{name}="{text}"' if "," in text else f"{name}={text}")
        return ",".join(pairs)


class File(Text):
    hint, wanted = "str | os.PathLike[str]", "a path"

    def __init__(self) -> None:
        super().__init__("FILE")

    def read(self, keyword: str, value: Any) -> str:
        """With ~ expanded, as a shell would have done."""
        self.require(isinstance(value, str | os.PathLike), keyword, value)
        path: str = os.path.expanduser(os.fsdecode(value))
        self.require("\0" not in path, keyword, value, UserError)
        return path

    def parse(self, keyword: str, word: str) -> str:
        return word


class Choice(Value):
    def __init__(self, choices: Collection[str] | Callable[[], Collection[str]], metavar: str = "") -> None:
        """A function, which may import a registry, is called only when the choices are needed."""
        self._choices = choices
        super().__init__(metavar or f"[{'|'.join(self.choices)}]")

    @property
    def choices(self) -> Collection[str]:
        return self._choices() if callable(self._choices) else self._choices

    def read(self, keyword: str, value: Any) -> Any:
        if (chosen := super().read(keyword, value).lower()) not in (choices := self.choices):
            raise UserError(f"{option(keyword, value)} is not a choice.{did_you_mean(value, choices)}")
        return chosen


class Real(Value):
    """A finite number."""

    hint = "float"
    _abstract: type = numbers.Real
    _concrete: Callable[[Any], float] = float

    def __init__(
        self,
        metavar: str = "X",
        *,
        above: float | None = None,
        least: float | None = None,
        below: float | None = None,
        most: float | None = None,
    ) -> None:
        super().__init__(metavar)
        limits = {"above": above, "of at least": least, "below": below, "at most": most}
        words = " and ".join(f"{word} {limit:,}" for word, limit in limits.items() if limit is not None)
        self.wanted = f"a {'whole ' if self.hint == 'int' else ''}number {words}".rstrip()
        self._open = (-math.inf if above is None else above, math.inf if below is None else below)
        self._closed = (-sys.float_info.max if least is None else least, sys.float_info.max if most is None else most)

    def read(self, keyword: str, value: Any) -> float:
        self.require(_is_number(value, self._abstract), keyword, value)
        (above, below), (least, most) = self._open, self._closed
        self.require(above < value < below and least <= value <= most, keyword, value, UserError)
        return self._concrete(value)

    def parse(self, keyword: str, word: str) -> float:
        try:
            number: float | str = self._concrete(word)
        except ValueError:
            number = word
        return self.read(keyword, number)


class Integer(Real):
    hint, _abstract, _concrete = "int", numbers.Integral, int

    def __init__(self, least: int, most: int | None = None, metavar: str = "N") -> None:
        super().__init__(metavar, least=least, most=most)


class Size(Value):
    """An amount of memory, read as bytes."""

    hint, wanted = "str | int", "a size of at least 1M, such as 256M or 4G"

    def read(self, keyword: str, value: Any) -> int:
        match = re.fullmatch(r"(\d{1,15}\.?\d*) *([kmgt]?)(?:i?b)?", str(value).strip().lower())
        size = math.floor(float(match[1]) * _UNITS[match[2]]) if match else 0
        self.require(size >= _UNITS["m"], keyword, value, UserError)
        return size


SHARE = Real("SHARE", above=0, below=1)


def _is_number(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _is_truth(value: Any) -> bool:
    return type(value).__name__ == "bool"  # numpy's too, which help must not wait for
