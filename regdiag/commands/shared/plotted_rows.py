"""The rows that plots show: all of a small sample, and of a large one a seeded part with the extreme rows."""

from dataclasses import dataclass

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.design.lookup import labels_of
from regdiag.design.sample import Sample, rows_at
from regdiag.engine.gather import leading, top
from regdiag.engine.plans import Plan, all_of
from regdiag.estimation.basis import Values
from regdiag.estimation.regression import RegressionFit
from regdiag.figures import Line, Points, Scale
from regdiag.influence.measures import cooks_distances
from regdiag.language.kinds import unwrapped
from regdiag.language.syntax import ColumnRef, Node
from regdiag.language.transforms import is_transform
from regdiag.numerics.arrays import Bools, Floats, Ints
from regdiag.numerics.smoothing import local_trend
from regdiag.sources.frame import Kind

MOST_PANELS = 6
EXTREME_ROWS = 100

_RANDOM_ROWS = 4_000
_LABELLED_ROWS = 3
_MOST_LABELS = 8


@dataclass(frozen=True)
class Shown:
    design: Design
    rows: Block
    is_random: Bools
    """The others are there only for being extreme, and would bias a trend."""
    note: str

    def scatter(self, x: Floats, y: Floats, *, notable: Floats | None = None) -> list[Points]:
        """The rows that are largest in `notable`, by default the size of y, are labelled."""
        worst = leading(np.nan_to_num(np.abs(y) if notable is None else notable, nan=-1), _LABELLED_ROWS)
        return [Points(x, y), Points(x[worst], y[worst], self.labels(worst))]

    def marking(self, x: Floats, y: Floats, is_marked: Bools) -> list[Points]:
        """The marked rows stand out, and are labelled if they are few."""
        places = np.flatnonzero(is_marked)
        if not len(places):
            return [Points(x, y)]
        labels = self.labels(places) if len(places) <= _MOST_LABELS else [""] * len(places)
        return [Points(x, y), Points(x[places], y[places], labels)]

    def labels(self, places: Ints) -> list[str]:
        """Short names for the rows at these places."""
        frame, spec = self.rows.frame[places], self.design.spec
        labels = [label or str(row) for label, row in zip(labels_of(spec, frame), frame.rows, strict=True)]
        if spec.unit and spec.model_text.id is None:
            units = frame.columns[spec.unit].to_pylist()
            return [f"{unit}, {label}" for unit, label in zip(units, labels, strict=True)]
        return labels

    def trend(self, x: Floats, y: Floats) -> Line:
        return Line(*local_trend(x[self.is_random], y[self.is_random]))

    def order(self) -> tuple[Floats, str, Scale]:
        """The time or else the row number, with its name and scale."""
        time = self.design.spec.time
        if time is None:
            return self.rows.frame.rows.astype(float), "row", "integer"
        return self.rows.frame.columns[time], time.name, scale_of(ColumnRef("", time), self.design)


def shown_rows(sample: Sample, fit: RegressionFit, seed: int) -> Shown:
    if sample.n <= _RANDOM_ROWS + 5 * EXTREME_ROWS:
        return Shown(sample.design, sample.run(rows_at(np.arange(sample.n))), np.ones(sample.n, dtype=bool), "")

    def largest(key: Values) -> Plan[Floats]:
        return top(lambda block: np.column_stack([np.nan_to_num(key(block)), block.positions]), EXTREME_ROWS)

    keys: list[Values] = [fit.studentized, lambda block: -fit.studentized(block), fit.leverages]
    tops = sample.run(all_of([*map(largest, keys), largest(lambda block: cooks_distances(fit, block))]), "Plotting")
    random = np.random.default_rng(seed).choice(sample.n, _RANDOM_ROWS, replace=False, shuffle=False)
    positions = np.union1d(random, np.concatenate(tops)[:, 1].astype(np.int64))
    note = (
        f"The plots show a seeded sample of {_RANDOM_ROWS:,} of the {sample.n:,} rows, and always those with the most "
        "extreme residuals, leverages and Cook's distances."
    )
    return Shown(sample.design, sample.run(rows_at(positions), "Plotting"), np.isin(positions, random), note)


def scale_of(variable: Node, design: Design) -> Scale:
    is_date = (
        isinstance(variable, ColumnRef) and design.codebook.types[variable.field._replace(lag=0)].kind is Kind.DATE
    )
    return "days" if is_date else "linear"


def plotted_value(variable: Node) -> Node:
    """x for poly(x, 2) or a spline of x."""
    inner = unwrapped(variable)
    return inner.arguments[0] if is_transform(inner) else variable
