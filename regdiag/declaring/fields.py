"""An option is one field, made by `declare`. Its flag, keyword, limits, help and completion all follow from that."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, NamedTuple, TypeVar, dataclass_transform

from regdiag.declaring.values import Switch, Value

T = TypeVar("T")

OWN = "Options"
MANY = "Many models"
BACKTEST = "Backtest"
ROWS = "Rows"
ESTIMATOR = "Estimator"
NONLINEAR = "Nonlinear models"
INFERENCE = "Inference"
READING = "Reading"
RUNNING = "Running"
OUTPUT = "Output"
GROUPS = (OWN, ROWS, INFERENCE, ESTIMATOR, OUTPUT, MANY, BACKTEST, NONLINEAR, READING, RUNNING)
"""In the order of the help."""


class Declaration(NamedTuple):
    value: Value
    help: str
    """In it, {choices} stands for those of a Choice."""
    group: str = OWN
    repeats: bool = False
    short: str = ""

    def read(self, keyword: str, given: Any) -> Any:
        """From Python, where an option that repeats takes one value or several."""
        if not self.repeats:
            return self.value.read(keyword, given)
        is_single = isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable)
        return tuple(self.value.read(keyword, item) for item in ([given] if is_single else given))

    def parse(self, keyword: str, typed: Any) -> Any:
        """From the command line."""
        if self.repeats:
            return tuple(self.value.parse(keyword, word) for word in typed)
        return self.value.parse(keyword, typed)

    @property
    def hint(self) -> str:
        """The keyword's type, as source text."""
        single = self.value.hint
        return single if single == "bool" else f"{single}{f' | Iterable[{single}]' if self.repeats else ''} | None"


def declare(
    value: Value, help: str, group: str = OWN, *, repeats: bool = False, short: str = "", default: Any = None
) -> Any:
    """A field of a dataclass of options. One that is not given is None, False or empty."""
    default = () if repeats else False if isinstance(value, Switch) else default
    return field(default=default, metadata={"declaration": Declaration(value, help, group, repeats, short)})


@dataclass_transform(kw_only_default=True, frozen_default=True)
def options_class(options: type[T]) -> type[T]:
    """A frozen dataclass that inherits its methods. Compiling them for each, with 60 fields, would slow every start."""
    options.__doc__ = options.__doc__ or options.__name__  # or one is written from the signature
    return dataclass(frozen=True, kw_only=True, init=False, eq=False, repr=False)(options)


def _declarations(options: type) -> dict[str, Declaration]:
    """By keyword."""
    return {member.name: member.metadata["declaration"] for member in fields(options) if member.metadata}


declarations: Callable[[type], dict[str, Declaration]] = cache(_declarations)
