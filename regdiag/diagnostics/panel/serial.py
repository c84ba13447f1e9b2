"""Wooldridge's (2002) test that a panel's errors do not depend on their own past.

If they do not, their first differences have an autocorrelation of exactly −0.5, with unit effects or without.
"""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.lags import KEY
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.panel.units import Units, units_of
from regdiag.diagnostics.result import TestResult
from regdiag.engine.groups import CodeTable
from regdiag.engine.plans import Plan, attempt
from regdiag.engine.windows import windows
from regdiag.errors import Undefined
from regdiag.estimation.absorb.effects import reciprocal
from regdiag.estimation.basis import Values
from regdiag.estimation.covariance import Wald
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Floats, lengths, side_by_side
from regdiag.numerics.r_factors import merge_r_factors, r_factor
from regdiag.numerics.rank import span_of
from regdiag.records import replace

_EFFECT_NOISE = 1e-8
_TOO_SHORT = "it needs two units that each have three periods in a row"
_DYNAMIC = "With a lag of the response among the regressors, wooldridge rejects too often."


def wooldridge(model: FittedModel) -> Plan[TestResult]:
    """An F for that slope, clustered by unit. A difference has the weight of its later row."""
    fit = model.fit
    if fit.n < 6:
        raise Undefined(_TOO_SHORT)
    units = yield from units_of(model)
    levels = yield from _residuals_of_differences(fit, units)

    def series(block: Block) -> Floats:
        roots = fit.weighted(np.ones(len(block)), block)
        return side_by_side(block.frame.columns[KEY], units.codes(block).astype(float), roots, levels(block))

    def by_unit(rows: Floats) -> CodeTable:
        steps, last = np.diff(rows[:, -1]), rows[2:]
        is_run = last[:, 0] - rows[:-2, 0] == 2
        now, before = (steps[1:] * last[:, 2])[is_run], (steps[:-1] * last[:, 2])[is_run]
        products = side_by_side(np.ones(len(now)), before * before, before * now, now * now)
        return CodeTable(last[is_run, 1].astype(int), products, units.count)

    sums = (yield from windows(series, 2, by_unit, CodeTable.merge)).finish()
    _, squares, crossed, later = sums[sums[:, 0] > 0].T
    if (groups := len(squares)) < 2:
        raise Undefined(_TOO_SHORT)
    if min(squares.sum(), later.sum()) <= 4 * fit.rounding**2 / fit.variance:
        raise Undefined("the model fits the first differences exactly")
    slope = float(crossed.sum() / squares.sum())
    variance = float(((crossed - slope * squares) ** 2).sum() / squares.sum() ** 2 * groups / (groups - 1))
    if variance < 1e-20:
        raise Undefined("the differenced residuals have the same autocorrelation in every unit")
    autocorrelation = float(np.clip(1 + 2 * slope, -1, 1))  # of the errors themselves, if they are AR(1)
    wald = Wald((slope + 0.5) ** 2 / variance, 1, groups - 1)
    result = TestResult.wald(wald, slope=slope, autocorrelation=autocorrelation)
    return replace(result, note=_DYNAMIC) if model.design.spec.equation.has_lagged_response else result


def _residuals_of_differences(fit: RegressionFit, units: Units) -> Plan[Values]:
    """A series whose differences are the residuals of the model in first differences, in units of s.

    Absorbed effects that change within units are fitted again if they are few, and else keep their estimates.
    """
    crossing = yield from attempt(fit.partialled(units.field))
    effects = None if isinstance(crossing, Undefined) else crossing
    scale = np.sqrt(fit.variance)

    def columns(block: Block) -> Floats:
        parts = [fit.q(block), effects(block)] if effects else [fit.q(block)]
        unweighing = reciprocal(fit.weighted(np.ones(len(block)), block))
        return np.asarray(side_by_side(*parts, fit.residuals(block) / scale) * unweighing[:, None])

    def series(block: Block) -> Floats:
        return side_by_side(block.frame.columns[KEY], fit.weighted(np.ones(len(block)), block), columns(block))

    def factor(rows: Floats) -> Floats:
        steps = np.diff(rows, axis=0)
        return r_factor((steps[:, 2:] * rows[1:, 1:2])[steps[:, 0] == 1])

    factored = yield from windows(series, 1, factor, merge_r_factors)
    listed = np.full(fit.basis.rank, 4 * fit.span_noise)
    noise = np.append(listed, np.full(len(factored) - 1 - len(listed), _EFFECT_NOISE))
    span = span_of(factored, noise)
    if span.residual_lengths[0] <= 1e-10 * lengths(factored)[-1]:
        raise Undefined("the model fits the first differences exactly" if factored.any() else _TOO_SHORT)
    combination = np.append(-span.coefficients[:, 0], 1)
    return lambda block: columns(block) @ combination
