"""The types of keywords. Each carries the function that turns a Python value into what the command line would give."""

import datetime
import numbers
import os
import reprlib
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, TypeAlias

import numpy as np

from regdiag.allowed import Allowed, Integers, Reals, Sizes
from regdiag.errors import UserError, did_you_mean
from regdiag.mentions import option

Reader: TypeAlias = Callable[[str, Any], Any]
"""Takes the keyword and its value."""


class KeywordError(UserError, TypeError):
    """An unknown keyword, or a value of the wrong type."""


def within(allowed: Allowed, keyword: str, value: Any) -> Any:
    """`value`, if it is among those allowed."""
    match allowed:
        case Integers(least, most):
            wanted = f"a whole number of at least {least}" if most is None else f"a whole number from {least} to {most}"
            _require(_is_number(value, numbers.Integral), keyword, wanted, value)
            _require(least <= value and (most is None or value <= most), keyword, wanted, value, UserError)
            return int(value)
        case Reals(low, high, low_open, high_open):
            wanted = f"a number {'above' if low_open else 'of at least'} {low}"
            wanted += "" if high is None else f" and {'below' if high_open else 'at most'} {high}"
            _require(_is_number(value, numbers.Real), keyword, wanted, value)
            is_inside = low <= value <= (np.finfo(float).max if high is None else high)
            is_open_end = (low_open and value == low) or (high_open and value == high)
            _require(is_inside and not is_open_end, keyword, wanted, value, UserError)
            return float(value)
        case Sizes():
            _require(allowed.in_bytes(value) is not None, keyword, allowed.wanted, value, UserError)
            return allowed.in_bytes(value)
        case choices:
            if (chosen := read_text(keyword, value).lower()) not in choices:
                raise UserError(f"{option(keyword, value)} is not a choice.{did_you_mean(value, choices)}")
            return chosen


def read_text(keyword: str, value: Any) -> str:
    """`value`, if it is a string."""
    _require(isinstance(value, str), keyword, "a string", value)
    return str(value)


def read_path(keyword: str, value: Any) -> str:
    """With ~ expanded, as a shell would have done."""
    _require(isinstance(value, str | os.PathLike), keyword, "a path", value)
    path = os.path.expanduser(os.fsdecode(value))
    _require("\0" not in path, keyword, "a path", value, UserError)
    return path


def _switch(keyword: str, value: Any) -> bool:
    _require(isinstance(value, bool | np.bool_), keyword, "True or False", value)
    return bool(value)


def _label(keyword: str, value: Any) -> str:
    is_label = isinstance(value, str | datetime.date) or _is_number(value, numbers.Real)
    _require(is_label, keyword, "a string, a number or a date", value)
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime.date) else str(value)


def _assignments(keyword: str, value: Any) -> str:
    if not isinstance(value, Mapping):
        _require(isinstance(value, str), keyword, "a dict or a string such as 'a=1,b=2'", value)
        return str(value)
    pairs = []
    for key, each in value.items():
        name = read_text(keyword, key)
        text = "" if each is None else str(each) if isinstance(each, bool | np.bool_) else _label(keyword, each)
        name = name if name.replace(".", "_").isidentifier() else f"`{name.replace('`', '``')}`"
        pairs.append(f'{name}="{text}"' if "," in text else f"{name}={text}")
    return ",".join(pairs)


def _repeated(read: Reader) -> Reader:
    def read_all(keyword: str, value: Any) -> tuple[Any, ...]:
        is_single = isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable)
        return tuple(read(keyword, each) for each in ([value] if is_single else value))

    return read_all


def _is_number(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _require(is_met: bool, keyword: str, wanted: str, value: Any, error: type[UserError] = KeywordError) -> None:
    if not is_met:
        raise error(f"{option(keyword)} takes {wanted}, not {reprlib.repr(value)}.")


AnyPath: TypeAlias = str | os.PathLike[str]
_Label: TypeAlias = str | float | datetime.date
_Assignments: TypeAlias = str | Mapping[str, _Label | None]

Text: TypeAlias = Annotated[str | None, read_text]
Texts: TypeAlias = Annotated[str | Iterable[str] | None, _repeated(read_text)]
Switch: TypeAlias = Annotated[bool, _switch]
Label: TypeAlias = Annotated[_Label | None, _label]
Labels: TypeAlias = Annotated[_Label | Iterable[_Label] | None, _repeated(_label)]
Assignments: TypeAlias = Annotated[_Assignments | None, _assignments]
RowsOfAssignments: TypeAlias = Annotated[_Assignments | Iterable[_Assignments] | None, _repeated(_assignments)]
File: TypeAlias = Annotated[AnyPath | None, read_path]
Files: TypeAlias = Annotated[AnyPath | Iterable[AnyPath] | None, _repeated(read_path)]
