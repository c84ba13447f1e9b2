"""Columns that are exact functions of others in the model, as expersq is of exper."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np

from regdiag.language.syntax import Call, ColumnRef, Node, Number, Operation
from regdiag.numerics.arrays import Floats, lengths, side_by_side
from regdiag.numerics.ols import Ols

_ROUNDING = 1e-3  # of a column's departure from a straight line, as when logs are saved to four decimals
_MOST_COLUMNS = 30
_ROWS_TRIED_FIRST = 100


def derived_columns(columns: Mapping[ColumnRef, Floats]) -> dict[ColumnRef, Node]:
    """For each one that is a power, a log or a product of others, its expression in those."""
    refs = list(columns)[:_MOST_COLUMNS]
    if len(refs) < 2:
        return {}
    matrix = side_by_side(*(columns[ref] for ref in refs))
    some = matrix[:: 1 + len(matrix) // _ROWS_TRIED_FIRST]
    found: dict[ColumnRef, Node] = {}
    for base, ref in enumerate(refs):
        for target in {target for target, _ in _curves(ref, some[:, base], some)} if ref not in found else ():
            for _, curve in _curves(ref, matrix[:, base], matrix[:, [target]]):
                found.setdefault(refs[target], curve)
    pairs = np.array(list(combinations([j for j, ref in enumerate(refs) if ref not in found], 2))).reshape(-1, 2)
    products = some[:, pairs[:, 0].astype(int)] * some[:, pairs[:, 1].astype(int)]
    for target, ref in enumerate(refs):
        for first, second in pairs[lengths(products - some[:, [target]]) <= 1e-6 * np.linalg.norm(some[:, target])]:
            parts = refs[first], refs[second]
            is_product = np.allclose(matrix[:, first] * matrix[:, second], matrix[:, target], rtol=1e-6, atol=0)
            if is_product and ref not in parts and not found.keys() & parts and matrix[:, target].any():
                found.setdefault(ref, Operation("", ("*",), parts))
    return found


def _curves(ref: ColumnRef, x: Floats, targets: Floats) -> Iterator[tuple[int, Node]]:
    """The targets that are a curve in x, and not a straight line."""
    distinct = len(np.unique(x))
    if distinct < 4:
        return
    centre, spread = float(x.mean()), float(x.std())
    z = (x - centre) / spread
    scaled = Operation("", ("/",), (Operation("", ("-",), (ref, Number("", centre))), Number("", spread)))
    powers: list[tuple[Floats, Node]] = [(z**k, Operation("", ("^",), (scaled, Number("", k)))) for k in (1, 2, 3)]
    shapes = [powers[:2], *([powers] if distinct > 5 else [])]
    if x.min() > 0:
        shapes.append([(np.log(x), Call("", "log", (ref,), ("x",)))])
        shapes.append([(x.min() / x, Operation("", ("/",), (Number("", float(x.min())), ref)))])
    centred = targets - targets.mean(axis=0)
    bends = lengths(Ols.of(z[:, None], z).partial_out(centred))
    for shape in shapes:
        basis = side_by_side(np.ones(len(x)), *(values for values, _ in shape))
        coefficients = np.linalg.lstsq(basis, targets)[0]
        is_exact = lengths(targets - basis @ coefficients) < _ROUNDING * bends
        for target in np.flatnonzero(is_exact & (bends > 1e-6 * lengths(centred))).tolist():
            constant, *slopes = (Number("", value) for value in coefficients[:, target].tolist())
            parts = [Operation("", ("*",), (slope, node)) for slope, (_, node) in zip(slopes, shape, strict=True)]
            yield target, Operation("", ("+",) * len(parts), (constant, *parts))
