"""Scans of a series in which each row is seen together with the rows before it."""

import operator
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from msgspec import Struct

from regdiag.engine.plans import Plan, scan
from regdiag.numerics.arrays import Floats
from regdiag.numerics.r_factors import merge_r_factors, r_factor, r_factor_from_gram

S = TypeVar("S")


class _Stretch(Struct, Generic[S], frozen=True):
    head: Floats
    tail: Floats
    inside: S | None
    """The summary of the windows that lie wholly in this stretch of rows."""


def windows(
    series: Callable[[Any], Floats],
    lags: int,
    summarise: Callable[[Floats], S],
    merge: Callable[[S, S], S] = operator.add,
    *,
    zeros_before: bool = False,
    zeros_after: bool = False,
) -> Plan[S]:
    """Summarise every window of `lags` + 1 consecutive rows exactly once.

    `summarise` is given more than `lags` consecutive rows, and covers all the whole windows in them. With zeros before
    or after the series, the windows that overhang that end count too.
    """

    def last(rows: Floats) -> Floats:
        return rows[max(0, len(rows) - lags) :].copy()

    def stretch(rows: Floats) -> _Stretch[S]:
        return _Stretch(rows[:lags].copy(), last(rows), summarise(rows) if len(rows) > lags else None)

    def join(earlier: _Stretch[S], later: _Stretch[S]) -> _Stretch[S]:
        inside = earlier.inside
        for more in (stretch(np.concatenate([earlier.tail, later.head])).inside, later.inside):
            inside = inside if more is None else more if inside is None else merge(inside, more)
        head = np.concatenate([earlier.head, later.head])[:lags]
        return _Stretch(head, last(np.concatenate([earlier.tail, later.tail])), inside)

    whole = yield from scan(lambda block: stretch(series(block)), join)
    zeros = stretch(np.zeros((lags, *whole.head.shape[1:])))
    whole = join(zeros, whole) if zeros_before else whole
    whole = join(whole, zeros) if zeros_after else whole
    assert whole.inside is not None, "the series is longer than its lags"
    return whole.inside


def factor_windows(
    series: Callable[[Any], Floats], lags: int, arrange: Callable[[Floats], Floats], *, zeros_before: bool = False
) -> Plan[Floats]:
    """`factor_quickly` for columns that `arrange` makes from consecutive rows, with one row for each window."""

    def product(rows: Floats) -> Floats:
        matrix = arrange(rows)
        return matrix.T @ matrix

    quick = r_factor_from_gram((yield from windows(series, lags, product, zeros_before=zeros_before)))
    slowly = windows(series, lags, lambda rows: r_factor(arrange(rows)), merge_r_factors, zeros_before=zeros_before)
    return quick if quick is not None else (yield from slowly)


def lagged(values: Floats, lags: int) -> Floats:
    """For each window of a vector, its values 1 to `lags` rows back."""
    return np.lib.stride_tricks.sliding_window_view(values[:-1], len(values) - lags)[::-1].T
