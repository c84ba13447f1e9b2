"""The types of options' values, and their completion in a shell."""

import math
import os
import re
from contextlib import ExitStack
from typing import Any

import click
from click.shell_completion import CompletionItem

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_LEAST_MEMORY = 1 << 20


class Size(click.types.IntParamType):
    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        match = re.fullmatch(r"(\d{1,15}\.?\d*) *([kmgt]?)(?:i?b)?", str(value).strip().lower())
        size = int(float(match[1]) * _UNITS[match[2]]) if match else 0
        if size < _LEAST_MEMORY:
            self.fail(f"{value!r} is not a size of at least 1M, such as 256M or 4G.", param, ctx)
        return size


class Real(click.FloatRange):
    """click's own range lets NaN through."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value!r} is not a finite number.", param, ctx)
        return number


class Count(click.IntRange):
    name = "whole number"


SHARE = Real(0, 1, min_open=True, max_open=True)


def comma_list(texts: tuple[str, ...]) -> list[str]:
    """The items of an option that takes a comma list and may be repeated."""
    return list(dict.fromkeys(item.strip() for text in texts for item in text.split(",") if item.strip()))


def complete_list(choices: list[str], incomplete: str) -> list[CompletionItem]:
    """Complete the last item of a comma list."""
    done, comma, last = incomplete.rpartition(",")
    return [CompletionItem(done + comma + choice) for choice in choices if choice.startswith(last)]


def complete_column(context: click.Context, _: click.Parameter, incomplete: str) -> list[str]:
    return [column for column in _columns(context) if column.startswith(incomplete)]


def complete_terms(context: click.Context, _: click.Parameter, incomplete: str) -> list[str]:
    """Complete the last name of a formula."""
    from regdiag.language.parser import spell_name

    last = re.split(r"[^\w.]", incomplete)[-1]
    names = map(spell_name, _columns(context))
    return [incomplete.removesuffix(last) + name for name in names if name.startswith(last)]


def _columns(context: click.Context) -> list[str]:
    from regdiag.cli.requests import read_options
    from regdiag.errors import UserError
    from regdiag.sources.opening import open_source

    # While an option still lacks its value, click leaves the arguments unparsed.
    location = os.path.expanduser(context.params.get("data") or next(iter(context.args), ""))
    if not (os.path.isfile(location) or os.path.isdir(location)):
        return []
    try:
        with ExitStack() as cleanup:
            return open_source(location, [], read_options(context.params), cleanup).columns
    except UserError:
        return []
