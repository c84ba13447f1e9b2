"""What every search starts from: the sample, and as many of its rows as may be held in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.design.sample import Sample, rows_at
from regdiag.engine.columns import factor
from regdiag.engine.plans import scan
from regdiag.errors import UserError, did_you_mean
from regdiag.estimation.basis import Values, Weighting, weighted
from regdiag.estimation.nonlinear.curves import Curve, on_values
from regdiag.language.syntax import ColumnRef
from regdiag.numerics.arrays import Bools, Floats, lengths, side_by_side
from regdiag.numerics.hashing import uniform_at
from regdiag.numerics.rank import Span, column_noise, span_of
from regdiag.numerics.triangles import triangle
from regdiag.phrasing import count

_MOST_ROWS = 20_000
_MOST_CELLS = 1_000_000
_LEAST_ROWS_PER_COLUMN = 6


@dataclass(frozen=True, eq=False)
class Problem:
    """It holds the Sample, so scans must not hold on to it."""

    sample: Sample
    kind: str
    weighting: Weighting
    seed: int

    @property
    def design(self) -> Design:
        return self.sample.design

    @property
    def on(self) -> str:
        return self.design.statement.spec.on or ""

    @cached_property
    def held(self) -> Block:
        """The rows on which starting values are found."""
        return self.draw(self._rows_held)

    @cached_property
    def q(self) -> Floats:
        """In the held rows."""
        return on_values(self.design, self.held)

    @cached_property
    def target(self) -> Floats:
        """In the held rows, and weighted."""
        return self.weigh(self.design.model.target(self.held))

    def weigh(self, values: Floats) -> Floats:
        return weighted(values, self.weighting, self.held)

    def residuals(self, curve: Curve) -> Floats:
        """In the held rows, and weighted."""
        return self.target - self.weigh(curve.values(self.held))

    def draw(self, size: int) -> Block:
        """All the rows if there are no more than `size`, or else one at random from each of `size` equal runs."""
        n = self.sample.n
        size = min(size, n)
        edges = np.arange(size + 1) * n // size
        positions = edges[:-1] + (uniform_at(np.arange(size), self.seed) * np.diff(edges)).astype(int)
        return self.sample.run(rows_at(positions), "Finding starting values")

    def factor(self, columns: Values) -> Floats:
        """The triangle of the weighted columns, over all the rows."""
        weighting = self.weighting

        def weighted_columns(block: Block) -> Floats:
            with np.errstate(all="ignore"):
                return weighted(columns(block), weighting, block)

        if self.sample.n <= self._rows_held:
            return triangle(weighted_columns(self.held))
        return self.sample.run(factor(weighted_columns), "Fitting")

    def first_row(self, where: Callable[[Block], Bools]) -> Block | None:
        def first(block: Block) -> Block | None:
            with np.errstate(all="ignore"):
                places = np.flatnonzero(where(block))[:1]
            return Block(block.frame[places], block.positions[places], block.learnt) if len(places) else None

        return self.sample.run(scan(first, lambda earlier, later: earlier or later), "Checking values")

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
                f"--model {self.kind} needs {self.on} as a numeric term of its own. "
                f"Add it to the formula, or change --on.{did_you_mean(self.on, plain)}"
            )
        return column

    def require_rows(self, coefficients: int) -> None:
        if self.sample.n <= coefficients:
            raise UserError(
                f"{self.sample.source} has {count(self.sample.n, 'row')} to use, too few for the "
                f"{coefficients:,} coefficients of --model {self.kind}. Use fewer terms."
            )

    def require_distinct(self, least: int) -> None:
        if (distinct := len(np.unique(self.q))) < least:
            among = "" if len(self.held) == self.sample.n else f" in a sample of {len(self.held):,} rows"
            raise UserError(
                f"--model {self.kind} needs at least {least} distinct values of {self.on}, "
                f"which has {distinct}{among}. Try factor({self.on}) in a linear model."
            )

    @property
    def _rows_held(self) -> int:
        width = len(self.design.statement.spec.parameters) or self.design.model.layout.width
        return max(_LEAST_ROWS_PER_COLUMN * width, min(_MOST_ROWS, _MOST_CELLS // width))


def regress(columns: Floats, *targets: Floats) -> Span:
    """Least squares on rows that are in memory, or on their triangle."""
    sizes = lengths(columns)
    return span_of(side_by_side(columns, *targets), column_noise(sizes, sizes))
