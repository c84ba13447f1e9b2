"""Plans that bring back rows: all of a small set, the top few, or those at given ranks."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regdiag.engine.plans import Plan, scan, total
from regdiag.numerics.arrays import Floats, Ints

_SKETCH_SIZE = 200_000


def gather(values: Callable[[Any], NDArray[Any]]) -> Plan[NDArray[Any]]:
    """The blocks' arrays end to end. The caller sees to it that they are few."""
    return np.concatenate((yield from scan(lambda block: [values(block)], operator.iadd)))


def top(rows: Callable[[Any], Floats], count: int) -> Plan[Floats]:
    """The `count` rows that are largest in their first column, in falling order; the earlier row wins a tie."""

    def best(candidates: list[Floats]) -> Floats:
        joined = np.concatenate(candidates)
        return joined[leading(joined[:, 0], count)]

    def merge(earlier: list[Floats], later: list[Floats]) -> list[Floats]:
        earlier += later
        return [best(earlier)] if sum(map(len, earlier)) > 2 * count else earlier

    return best((yield from scan(lambda block: [best([rows(block)])], merge)))


def leading(keys: Floats, count: int) -> Ints:
    """The places of the `count` largest keys, in falling order; the earlier place wins a tie."""
    places = (
        np.flatnonzero(keys >= np.partition(keys, -count)[-count]) if 0 < count < len(keys) else np.arange(len(keys))
    )
    return places[np.argsort(-keys[places], kind="stable")[:count]]


def order_statistics(
    values: Callable[[Any], Floats], ranks: Sequence[int], n: int, sketch_size: int = _SKETCH_SIZE
) -> Plan[Floats]:
    """The exact values at `ranks` (from 0) among `n`, without holding the whole column.

    Every m-th value of each sorted block brackets a rank to within m places a block. A second pass looks inside.
    """
    step = max(1, n // sketch_size)
    pieces = yield from scan(lambda block: [np.sort(values(block))[step - 1 :: step].copy()], operator.iadd)
    sketch = np.sort(np.concatenate(pieces))
    if step == 1:
        return np.asarray(sketch[list(ranks)])
    padded = np.concatenate([[-np.inf], sketch, [np.inf]])
    wanted = np.asarray(ranks)
    lows = padded[np.clip((wanted - len(pieces) * (step - 1)) // step + 1, 0, len(sketch))]
    highs = padded[np.clip(wanted // step + 1, 0, len(sketch) + 1)]

    def inside(block: Any) -> list[tuple[Ints, list[Floats]]]:
        ordered = np.sort(values(block))
        starts, stops = np.searchsorted(ordered, lows, "right"), np.searchsorted(ordered, highs, "left")
        return [(starts, [ordered[start:stop].copy() for start, stop in zip(starts, stops, strict=True)])]

    looks = yield from total(inside)
    places = wanted - sum(starts for starts, _ in looks)
    found = np.empty(len(ranks))
    for i, place in enumerate(places):
        between = np.sort(np.concatenate([stretches[i] for _, stretches in looks]))
        found[i] = lows[i] if place < 0 else between[place] if place < len(between) else highs[i]
    return found


def quantiles(values: Callable[[Any], Floats], shares: Floats, n: int) -> Plan[Floats]:
    """Exact quantiles that interpolate between order statistics, as R's and numpy's do by default."""
    places = (n - 1) * shares
    below = np.floor(places).astype(int)
    ends = yield from order_statistics(values, [*below, *np.minimum(below + 1, n - 1)], n)
    lower, upper = np.split(ends, 2)
    return np.asarray(lower + (places - below) * (upper - lower))
