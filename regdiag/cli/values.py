"""The types of options' values."""

import math
import re
from typing import Any

import click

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
