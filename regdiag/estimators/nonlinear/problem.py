"""What every search starts from: the model, and as many of the rows as may be held in memory."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.design.sample import rows_at
from regdiag.engine.columns import factor
from regdiag.engine.plans import Plan, scan
from regdiag.errors import UserError, did_you_mean
from regdiag.estimation.basis import Values, Weighting, weighted
from regdiag.estimation.result import Problem
from regdiag.estimators.nonlinear.curves import Curve, on_values
from regdiag.formatting import count
from regdiag.language.syntax import ColumnRef
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Floats, lengths, side_by_side
from regdiag.numerics.hashing import uniform_at
from regdiag.numerics.r_factors import r_factor
from regdiag.numerics.rank import Span, column_noise, span_of

_MOST_ROWS = 20_000
_MOST_CELLS = 1_000_000
_LEAST_ROWS_PER_COLUMN = 6
_REFINEMENTS = 2


class NonlinearProblem(Struct, frozen=True, eq=False, dict=True):
    """Scans must not hold on to it, or the subsample would be sent with them."""

    source: str
    design: Design
    n: int
    kind: str
    weighting: Weighting
    seed: int
    subsample: Block
    """The rows on which starting values are found: all of them, unless they are too many."""

    @property
    def on(self) -> str:
        return self.design.spec.model_text.on or ""

    @property
    def model_option(self) -> str:
        """For messages."""
        return option("model", self.kind)

    @cached_property
    def q(self) -> Floats:
        """In the subsample."""
        return on_values(self.design, self.subsample)

    @cached_property
    def target(self) -> Floats:
        """In the subsample, and weighted."""
        return self.weighted(self.design.model.target(self.subsample))

    def weighted(self, values: Floats) -> Floats:
        return weighted(values, self.weighting, self.subsample)

    def residuals(self, curve: Curve) -> Floats:
        """In the subsample, and weighted."""
        return self.target - self.weighted(curve.values(self.subsample))

    def slopes_on(self, columns: Floats) -> Floats:
        """Least squares in the subsample, on weighted columns.

        Under large offsets the first solution can fit far worse than it should, so it is refined from its residuals.
        """
        span = regress(columns, self.target)
        slopes, basis = span.coefficients[:, 0], columns @ span.whitener
        for _ in range(_REFINEMENTS):
            slopes = slopes + span.whitener @ ((self.target - columns @ slopes) @ basis)
        return slopes

    def factor(self, columns: Values) -> Plan[Floats]:
        """The R factor of the weighted columns, over all the rows."""
        weighting = self.weighting
        if len(self.subsample) == self.n:
            return r_factor(self.weighted(columns(self.subsample)))
        return (yield from factor(lambda block: weighted(columns(block), weighting, block)))

    def column_of_q(self) -> int:
        layout = self.design.model.layout
        plain: dict[str, int] = {
            variable.field.name: columns.start
            for term, columns in zip(layout.terms, layout.slices, strict=True)
            if isinstance(variable := term.variables[0], ColumnRef)
            and len(term.variables) == 1
            and not term.is_categorical
        }
        alike = (column for name, column in plain.items() if name.strip().casefold() == self.on.strip().casefold())
        if (column := plain.get(self.on, next(alike, None))) is None:
            raise UserError(
                f"{self.model_option} needs {self.on} as a numeric term of its own. "
                f"Add it to the formula, or change {option('on')}.{did_you_mean(self.on, plain)}"
            )
        return column

    def require_rows(self, coefficients: int) -> None:
        if self.n <= coefficients:
            raise UserError(
                f"{self.source} has {count(self.n, 'row')} to use, too few for the "
                f"{coefficients:,} coefficients of {self.model_option}. Use fewer terms."
            )

    def require_distinct(self, least: int) -> None:
        if (distinct := len(np.unique(self.q))) < least:
            among = "" if len(self.subsample) == self.n else f" in a sample of {len(self.subsample):,} rows"
            raise UserError(
                f"{self.model_option} needs at least {least} distinct values of {self.on}, "
                f"which has {distinct}{among}. Try factor({self.on}) in a linear model."
            )


def set_up(given: Problem, kind: str, seed: int) -> Plan[NonlinearProblem]:
    """Draw as many rows as may be held in memory."""
    design = given.design
    width = len(design.spec.model_text.parameters) or design.model.layout.width
    size = max(_LEAST_ROWS_PER_COLUMN * width, min(_MOST_ROWS, _MOST_CELLS // width))
    return NonlinearProblem(
        given.source, design, given.n, kind, given.weighting, seed, (yield from draw_rows(given.n, size, seed))
    )


def draw_rows(n: int, size: int, seed: int) -> Plan[Block]:
    """All `n` rows if there are no more than `size`, or else one at random from each of `size` equal runs."""
    size = min(size, n)
    edges = np.arange(size + 1) * n // size
    return rows_at(edges[:-1] + (uniform_at(np.arange(size), seed) * np.diff(edges)).astype(int))


def first_row(where: Callable[[Block], Bools]) -> Plan[Block | None]:
    """The first row that meets a condition, if any does."""

    def first(block: Block) -> Block | None:
        places = np.flatnonzero(where(block))[:1]
        return Block(block.frame[places], block.positions[places], block.learnt) if len(places) else None

    return scan(first, lambda earlier, later: earlier or later)


def regress(columns: Floats, *targets: Floats) -> Span:
    """Least squares on rows that are in memory, or on their R factor."""
    sizes = lengths(columns)
    return span_of(side_by_side(columns, *targets), column_noise(sizes, sizes))


def partial_out(columns: Floats, target: Floats) -> tuple[Floats, Floats]:
    """An orthonormal basis of the columns, and the target's residuals on it.

    Give it a fit's coordinates and residuals. On raw values, an offset in a column would skew the basis a little, and
    an offset in the target would turn that into a large error.
    """
    basis = columns @ regress(columns).whitener
    return basis, target - basis @ (target @ basis)
