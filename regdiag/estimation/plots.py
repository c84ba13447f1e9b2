"""The plots of a linear fit, and the rows that plots show."""

from collections.abc import Callable, Collection

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.design.lookup import labels_of
from regdiag.engine.gather import leading
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.regression import RegressionFit
from regdiag.figures import DotChart, Figure, Layer, Line, Plot, Points, Scale
from regdiag.language.syntax import ColumnRef, Node
from regdiag.numerics.arrays import Bools, Floats, Ints
from regdiag.numerics.smoothing import local_trend
from regdiag.sources.frame import Kind

MOST_PANELS = 6

_MOST_COEFFICIENTS = 40
_LABELLED_ROWS = 3
_MOST_LABELS = 8


class Shown(Struct, frozen=True):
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


def scale_of(variable: Node, design: Design) -> Scale:
    is_date = (
        isinstance(variable, ColumnRef) and design.codebook.types[variable.field._replace(lag=0)].kind is Kind.DATE
    )
    return "days" if is_date else "linear"


def coefficient_chart(estimates: Estimates, level: float, left_out: Collection[str] = ()) -> DotChart:
    """Of the slopes. The intercept is in other units, and would squash them."""
    fit, (low, high) = estimates.fit, estimates.intervals(level)
    listed = [j for j in _slopes(fit) if fit.names[j] not in left_out][:_MOST_COEFFICIENTS] or [0]
    return DotChart(
        "Coefficients",
        f"estimate and {100 * level:g}% interval",
        [fit.names[j] for j in listed],
        list(fit.coefficients[listed]),
        list(zip(low[listed], high[listed], strict=True)),
    )


def linear_figures(
    estimates: Estimates, level: float, shown: Shown, plot: Callable[[int], Plot] | None = None
) -> tuple[list[Figure], str]:
    """The coefficients, and an added-variable plot for each of the first, with a note. `plot` draws its own."""
    fit = estimates.fit
    free = [j for j in _slopes(fit) if fit.names[j] not in fit.fixed]
    more = f" Added-variable plots are for the first {MOST_PANELS} coefficients." if len(free) > MOST_PANELS else ""
    plots = [plot(j) if plot else added_variable(shown, fit, j) for j in free[:MOST_PANELS]]
    return [coefficient_chart(estimates, level), *plots], (shown.note + more).strip()


def _slopes(fit: RegressionFit) -> list[int]:
    return [j for j in range(fit.model.layout.intercept, len(fit.names)) if not np.isnan(fit.coefficients[j])]


def added_variable(shown: Shown, fit: RegressionFit, column: int, prefix: str = "") -> Plot:
    """Both axes are freed of the other regressors, so the line's slope is the coefficient."""
    x, name = freed(fit.q(shown.rows), fit, column), fit.names[column]
    slope, residuals = fit.coefficients[column], fit.residuals(shown.rows)
    layers: list[Layer] = [
        *shown.scatter(x, slope * x + residuals, notable=np.abs(x * residuals)),
        line_through_origin(x, slope),
    ]
    given = "| others, weighted" if fit.weighting else "| others"
    x_label = f"{prefix}{name} {given}"
    return Plot(f"Added variable: {name}", x_label, f"{fit.model.equation.response.text} {given}", layers)


def freed(coordinates: Floats, fit: RegressionFit, column: int) -> Floats:
    """A regressor less what the others explain of it."""
    contrast = fit.bread[column]
    return np.asarray(coordinates @ contrast / (contrast @ contrast))


def line_through_origin(x: Floats, slope: float) -> Line:
    ends = np.array([x.min(), x.max()])
    return Line(ends, slope * ends)
