"""click's types for the values that options may take."""

import math
from typing import Any

import click

from regdiag.allowed import Allowed, Integers, Reals, Sizes


def click_type(allowed: Allowed) -> "click.ParamType[Any]":
    """The type that lets only these values through."""
    match allowed:
        case Integers(least, most):
            return _WholeNumber(least, most)
        case Reals(low, high, low_open, high_open):
            return _FiniteNumber(low, high, min_open=low_open, max_open=high_open)
        case Sizes():
            return _Size()
        case choices:
            return click.Choice(choices, case_sensitive=False)


class _Size(click.types.IntParamType):
    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        return Sizes().in_bytes(value) or self.fail(f"{value!r} is not {Sizes.wanted}.", param, ctx)


class _FiniteNumber(click.FloatRange):
    """click's own range lets NaN through."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value!r} is not a finite number.", param, ctx)
        return number


class _WholeNumber(click.IntRange):
    name = "whole number"
