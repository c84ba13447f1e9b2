"""A curve in an effect's own regressor. It is no fault of an average, unless the average describes no part of it."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from regdiag.formatting import number
from regdiag.numerics.arrays import Floats, lengths, side_by_side
from regdiag.numerics.distributions import t_critical
from regdiag.traits import Trait
from regdiag.verdicts.case import Case
from regdiag.verdicts.shapes import Shape

FIVEFOLD = 5.0
"""A slope that changes by this factor over the middle 80% of the rows belongs in logs."""


class OwnCurve(Struct, frozen=True):
    shape: Shape
    effect: int
    text: str
    is_misdescribed: bool


def own_curve(case: Case, shape: Shape, columns: Floats, others: Sequence[Floats], alpha: float) -> OwnCurve | None:
    """Its slopes in the lowest and the highest quarter, beside the `others`. None unless it bends beyond chance."""
    rows, (variable,), names = case.rows, shape.variables, case.question.names
    if not (variable.is_straight and variable.text in names and variable.text in rows.fit.names and shape.curve):
        return None
    beside = rows.ols.plus(rows.ols.new_directions(side_by_side(*others))) if others else rows.ols
    if beside.jackknife_p(beside.new_directions(columns), rows.clusters) >= alpha:
        return None
    added, place = side_by_side(columns, *others), rows.fit.names.index(variable.text)
    # Over a stretch, since a spline's slope at one point may be a mere wiggle.
    ends, stretches = (
        np.quantile(variable.values, [0.1, 0.9]),
        np.quantile(variable.values, [[0.02, 0.75], [0.25, 0.98]]),
    )
    starts, stops = (ends, ends) if shape.is_log else stretches
    stops = np.maximum(stops, starts + 1e-4 * variable.values.std())
    ends, rises = (
        (starts + stops) / 2,
        side_by_side(shape.curve(stops) - shape.curve(starts)) / (stops - starts)[:, None],
    )
    loading = rows.fit.q(rows.block) @ rows.fit.bread[place] * (rows.fit.n / rows.n)
    gradients = np.pad(rises, [(0, 0), (0, added.shape[1] - rises.shape[1])]) - loading @ added
    through_added = gradients @ np.linalg.pinv(rows.ols.partial_out(added), rcond=1e-9)
    slopes = rows.fit.mean.coefficients[place] + through_added @ rows.ols.residuals
    full = rows.ols.plus(rows.ols.new_directions(added))
    errors = lengths(((through_added + loading) * full.residuals / np.maximum(1 - full.leverages, 0.01)).T)
    least = np.maximum(t_critical(case.level, full.df) * errors, abs(rows.fit.mean.coefficients[place]) / 2)
    changes_sign = slopes.prod() < 0 and (np.abs(slopes) > least).all()
    is_steep = shape.is_log and rises[0, 0] > FIVEFOLD * rises[1, 0]
    low, high = (f"{number(slope, 2)} at {end:.3g}" for slope, end in zip(slopes, ends, strict=True))
    scale = " on the scale of the link" if case.has(Trait.LINK) else ""
    opening = "changes sign: it goes" if changes_sign else "flattens as a log does:" if is_steep else "goes"
    text = f"The slope of {variable.text}{scale} {opening} from {low} to {high}."
    return OwnCurve(shape, names.index(variable.text), text, bool(changes_sign or is_steep))
