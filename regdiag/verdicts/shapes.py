"""The curves and products that an expert might add to a formula."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, islice

import numpy as np
from msgspec import Struct

from regdiag.design.counterfactual import DataColumn, column_of
from regdiag.design.layout import CodedTerm
from regdiag.formatting import listing
from regdiag.language.syntax import ColumnRef, bare_text, walk
from regdiag.numerics.arrays import Floats, lengths, side_by_side
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change, lacking
from regdiag.verdicts.variables import Variable, can_take_log, columns_in, is_amount

_MOST_CURVED, _MOST_MULTIPLIED = 40, 12  # variables
_MOST_CELLS = 25  # of a product
_ROWS_FOR_A_KNOT = 15, 125  # of the usual spline, and of the fine one
_MOST_PIECES, _ROWS_FOR_A_PIECE = 3, 60  # on each side of a discontinuity
_KNOT_SHARES = {df: np.linspace(0, 1, df + 1) for df in range(2, 9)}


class Shape(Struct, frozen=True, eq=False):
    variables: tuple[Variable, ...]
    """One for a curve, and two for a product."""
    term: str
    columns: Floats
    """As they are: neither weighted nor within the effects."""
    replaces: Sequence[CodedTerm] = ()
    """The terms in which it takes the variable's place."""
    curve: Callable[[Floats], Floats] | None = None
    pieces: int = 0
    """On each side of a discontinuity."""

    @property
    def label(self) -> str:
        return f"a spline in {self.variables[0].text} on each side" if self.pieces > 1 else self.term

    @property
    def involves(self) -> frozenset[DataColumn]:
        return frozenset().union(*(columns_in(variable.node) for variable in self.variables))

    @property
    def is_log(self) -> bool:
        return self.curve in (np.log, np.log1p)


def shapes_of(case: Case) -> list[Shape]:
    """Of the exogenous variables; of very many, those that explain most."""
    variables, fit = case.exogenous, case.rows.fit
    if len(variables) > _MOST_MULTIPLIED and fit.is_linear:
        sizes = dict(
            zip(fit.names, np.nan_to_num(np.abs(fit.coefficients) / (lengths(fit.bread.T) + 1e-300)), strict=True)
        )
        variables.sort(key=lambda v: -max(sizes[name] for term in v.terms for name in term.names))
    curved = [*variables[:_MOST_CURVED], *_beneath_bands(case)]
    curves = [shape for variable in curved for shape in _curves(case, variable)]
    shapes = [*curves, *_products(variables[:_MOST_MULTIPLIED])]
    absent = set(lacking(case.spec.equation, [shape.term for shape in shapes]))
    return [shape for shape in shapes if shape.term in absent and case.rows.ols.df > 2 * shape.columns.shape[1]]


def _beneath_bands(case: Case) -> list[Variable]:
    """The numbers that enter only as a control's bands, such as cut(age, …), within which they may still confound."""
    bands = [v for v in case.exogenous if not (v.is_continuous or v.column) and case.question.is_control(v.node)]
    entered = {column for v in case.variables if v not in bands for column in columns_in(v.node)}
    banded = {column_of(node.field): node for v in bands for node in walk(v.node) if isinstance(node, ColumnRef)}
    cells = {node: case.rows.block.frame.columns.get(node.field) for c, node in banded.items() if c not in entered}
    numbers = {node: values for node, values in cells.items() if isinstance(values, np.ndarray)}
    return [Variable(node, (), values) for node, values in numbers.items() if np.isfinite(values).all()]


def _curves(case: Case, variable: Variable) -> Iterator[Shape]:
    if not variable.is_continuous:
        return
    x, text, inner = variable.values, variable.text, bare_text(variable.node)
    text_inside = text if variable.column else inner
    centre, size = x.mean(), np.ptp(x)

    def shape(term: str, curve: Callable[[Floats], Floats], replaces: Sequence[CodedTerm] = ()) -> Shape:
        columns = side_by_side(curve(x))
        return Shape((variable,), term, columns - columns.mean(axis=0) * case.rows.fit.is_centred, replaces, curve)

    has_line = any(term.label == text for term in variable.own_terms)
    if has_line and len(variable.own_terms) == 1:
        origin = centre if case.rows.fit.is_centred else 0
        yield shape(f"I({text if inner == text else f'({inner})'}^2)", lambda x: ((x - origin) / size) ** 2)
    # At a discontinuity a spline would take the jump for a steep stretch (Gelman and Imbens 2019).
    sides = (other for other in case.variables if other.distinct == 2 and not case.question.is_control(other.node))
    for side in sides:
        if (cut := variable.cut_between(side.values == side.values.max())) is not None:
            if has_line:
                yield from _squares_on_each_side(case, variable, cut)
            return
    if not (case.question.is_about(variable.node) or np.mean(x == x.min()) < 0.1 or x.min()):
        yield shape(f"I({text} > 0)", lambda x: 1.0 * (x > 0))
    by_level = [term for term in variable.terms if any(factor.levels for factor in term.factors)]
    fits_in = all(_has_own_intercepts(term, case) for term in by_level)
    replaced = [*variable.own_terms, *by_level] if fits_in else variable.own_terms
    # Otherwise the spline may repeat a line that a product holds, and only a control can spare that column.
    if not ((fits_in and replaced) or case.question.is_control(variable.node)):
        return
    if variable.is_straight and case.rows.fit.is_centred and is_amount(variable.node, x):
        if can_take_log(variable):
            yield shape(f"log({inner})", np.log, replaced)
        elif x.min() == 0 and not (x % 1).any() and x[x > 0].min() == 1:  # only a count has a natural unit to add
            yield shape(f"log1p({inner})", np.log1p, replaced)
    usual, fine = (min(most, case.rows.n // rows) for most, rows in zip((4, 8), _ROWS_FOR_A_KNOT, strict=True))
    # Tied knots would alias a column.
    knots = _knots(x)
    distinct = [df for df in knots if len(set(knots[df])) == df + 1 < variable.distinct]
    for df in [*[df for df in distinct if df <= usual][-1:], *[df for df in distinct if 5 < df <= fine == 8][-1:]]:
        yield shape(f"ns({text_inside}, df={df})", _natural_spline(np.array(knots[df]), not replaced), replaced)


def _squares_on_each_side(case: Case, running: Variable, cut: float) -> Iterator[Shape]:
    """Quadratic splines of more and more pieces. Unlike higher powers, those keep far rows from bending the near part.

    Each side gets its own slope too. All vanish at the cut, and so leave the jump its meaning.
    """
    x, text = running.values, running.text
    sides = {"pmin": (np.minimum, x[x < cut]), "pmax": (np.maximum, x[x > cut])}
    bend = np.maximum(x - cut, 0) / np.ptp(x)
    slopes = {f"pmax({_less(text, cut)}, 0)": bend} if _adds_to(case, [bend]) else {}
    for pieces in range(1, _MOST_PIECES + 1):
        columns = dict(slopes)
        for name, (clip, side) in sides.items():
            if pieces > 1 and (len(side) < pieces * _ROWS_FOR_A_PIECE or len(np.unique(side)) < 4 * pieces):
                return
            inner = np.quantile(side - cut, np.arange(1, pieces) / pieces) if pieces > 1 else ()
            for knot in (cut, *(cut + float(f"{gap:.2g}") for gap in inner)):
                square = (clip(x - knot, 0) / np.ptp(x)) ** 2
                if _adds_to(case, [*columns.values(), square]):
                    columns[f"I({name}({_less(text, knot)}, 0)^2)"] = square
        if columns:
            yield Shape((running,), " + ".join(columns), side_by_side(*columns.values()), pieces=pieces)


def _less(text: str, knot: float) -> str:
    return text + (f" {'-' if knot > 0 else '+'} {abs(knot):.15g}" if knot else "")


def _adds_to(case: Case, columns: Sequence[Floats]) -> bool:
    """Whether none of them would be aliased, as one is by a square that the formula has already."""
    added = case.rows.ols.new_directions(case.rows.weighted_within(side_by_side(*columns)))
    return len(added.T) == len(columns)


def _has_own_intercepts(product: CodedTerm, case: Case) -> bool:
    """Whether it is a number times one category, whose levels are also in the model. A spline then holds its lines."""
    categories = {variable.text for variable in case.variables if variable.levels and variable.own_terms}
    return sorted(node.text in categories for node in product.variables) == [False, True]


def _knots(x: Floats) -> dict[int, list[float]]:
    """Of a spline with each number of degrees of freedom. One call finds them all in the time of one."""
    knots = iter(np.quantile(x, np.concatenate(list(_KNOT_SHARES.values()))).tolist())
    return {df: list(islice(knots, df + 1)) for df in _KNOT_SHARES}


def _natural_spline(knots: Floats, with_line: bool) -> Callable[[Floats], Floats]:
    """What ns() spans, in a basis that needs no solver."""

    def basis(x: Floats) -> Floats:
        beyond = np.maximum((x[:, None] - knots) / np.ptp(knots), 0)
        cubes = beyond * beyond * beyond
        ramps = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1]) * np.ptp(knots)
        bends = np.asarray(ramps[:, :-1] - ramps[:, -1:])
        return side_by_side(bends, x / np.ptp(knots)) if with_line else bends

    return basis


def _products(variables: Sequence[Variable]) -> Iterator[Shape]:
    for first, second in combinations(variables, 2):
        if set(map(id, first.terms)) & set(map(id, second.terms)):
            continue
        if max(len(first.levels) - 1, 1) * max(len(second.levels) - 1, 1) <= _MOST_CELLS:
            columns = (first.scaled[:, :, None] * second.scaled[:, None, :]).reshape(len(first.values), -1)
            squares = columns * columns
            largest, totals = squares.max(axis=0), squares.sum(axis=0)
            if (largest < totals).all() and np.mean(4 * largest < totals) > 0.5:  # or it would be a term for one row
                yield Shape((first, second), f"{first.text}:{second.text}", columns)


def change_of(shapes: Sequence[Shape]) -> Change:
    """A product with a category is written in the other variable's curve, which R's coding needs."""
    curves = {shape.variables[0]: shape.term for shape in shapes if shape.replaces}

    def spelt(variable: Variable, other: Variable) -> str:
        own = [term.label for term in variable.own_terms]
        plain = curves.get(variable, own[0] if len(own) == 1 else variable.text)
        return plain if other.levels or plain.startswith("log") else variable.text

    added = [
        ":".join(map(spelt, shape.variables, reversed(shape.variables))) if shape.variables[1:] else shape.term
        for shape in shapes
        if not shape.replaces
    ]
    replaced = {
        term.label: [":".join([shape.term, *(factor.variable.text for factor in term.factors if factor.levels)])]
        for shape in shapes
        for term in shape.replaces
    }
    labels = {shape.term: shape.label for shape in shapes}
    return Change(listing([labels.get(term, term) for term in (*curves.values(), *added)], limit=6), added, replaced)


def describe(shapes: Sequence[Shape]) -> str:
    """As a sentence without its stop."""
    curved = list(dict.fromkeys(shape.variables[0].text for shape in shapes if not shape.variables[1:]))
    pairs = [" with ".join(variable.text for variable in shape.variables) for shape in shapes if shape.variables[1:]]
    bends = (
        f"The effect of {curved[0]} is curved"
        if len(curved) == 1
        else f"The effects of {listing(curved, 3)} are curved"
    )
    if not pairs:
        return bends
    first = pairs[0].replace(" with ", " interacts with ") + (", among others" if pairs[1:] else "")
    return f"{bends}, and {first}" if curved else first
