"""The response against one regressor with the controls taken out: a straight line, and a spline with its band."""

import math
from dataclasses import dataclass

import numpy as np

from regdiag.numerics.arrays import Floats, lengths, side_by_side
from regdiag.numerics.closed_forms import leverage_corrected
from regdiag.numerics.distributions import t_critical
from regdiag.numerics.ols import Ols, group_totals, orthonormal
from regdiag.numerics.splines import natural_splines
from regdiag.robustness.focus import Focus
from regdiag.traits import Trait
from regdiag.verdicts.question import Effect

_DF = 4
_LEAST_VALUES = 3
_GRID = 100
_NOT_A_PROJECTION = (Trait.INSTRUMENTS, Trait.QUANTILE, Trait.NONLINEAR, Trait.IMPUTES, Trait.RESTRICTED)


@dataclass(frozen=True, eq=False)
class Curve:
    """Under a link, the heights are on its scale."""

    x: Floats
    partial_residuals: Floats
    weights: Floats
    grid: Floats
    straight: Floats
    flexible: Floats
    margins: Floats
    """Of the flexible curve about its mean height, point by point."""


def curve_of(focus: Focus, effect: Effect) -> Curve | None:
    """On the rows that the checks read. None for a contrast, or where least squares would draw another effect."""
    case, rows = focus.case, focus.case.rows
    if not effect.variable or effect.levels or any(map(case.has, _NOT_A_PROJECTION)):
        return None
    fit, x, roots = rows.fit, np.asarray(rows.block.values(effect.variable)), rows.sqrt_weights
    distinct = len(np.unique(x))
    if distinct < _LEAST_VALUES or not roots.all():
        return None
    layout, weights = fit.model.layout, roots**2
    is_control = np.ones(layout.width, dtype=bool)
    for term in focus.terms_of(effect):
        is_control[layout.slices[term]] = False
    response = fit.mean.values(rows.block) + fit.residuals(rows.block) / roots
    controls = side_by_side(np.ones(rows.n), fit.basis.columns(rows.block)[:, is_control])
    weighted = rows.weighted_within(controls)
    q = orthonormal(weighted, lengths(controls * roots[:, None]))
    target = rows.weighted_within(response)[:, 0]
    held = Ols(q, target - q @ (target @ q), rows.ols.absorbed)

    grid = np.linspace(x.min(), x.max(), _GRID)
    knots = np.unique(np.quantile(x, np.linspace(0, 1, min(_DF + 1, distinct))))
    basis = natural_splines(np.append(x, grid), knots)
    at_rows, at_grid = np.split(basis - np.average(basis[: rows.n], axis=0, weights=weights), [rows.n])
    freed = held.partial_out(rows.weighted_within(at_rows))
    directions = held.new_directions(rows.weighted_within(at_rows))
    if directions.shape[1] < freed.shape[1] or held.df <= freed.shape[1]:
        return None
    to_slopes, spline = np.linalg.inv(directions.T @ freed), held.plus(directions)
    slopes = to_slopes @ (held.residuals @ directions)

    scores: Floats = directions * leverage_corrected(spline.residuals, np.minimum(spline.leverages, 0.99))[:, None]
    runs = np.arange(rows.n) // math.isqrt(rows.n) if rows.is_series else None  # neighbours' errors move together
    if (groups := runs if rows.clusters is None else rows.clusters) is not None:
        scores = group_totals(scores, groups)
    errors = lengths(np.linalg.qr(scores, mode="r") @ (at_grid @ to_slopes).T)

    centre, level = np.average(x, weights=weights), np.average(response, weights=weights)
    line = held.partial_out(rows.weighted_within(x - centre))[:, 0]
    return Curve(
        x,
        level + at_rows @ slopes + spline.residuals / roots,
        weights,
        grid,
        level + (grid - centre) * (line @ held.residuals) / (line @ line),
        level + at_grid @ slopes,
        t_critical(case.level, min(spline.df, len(scores) - 1)) * errors,
    )
