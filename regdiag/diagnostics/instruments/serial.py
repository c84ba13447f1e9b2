"""Cumby and Huizinga's (1992) test that the errors of a model with instruments do not depend on their own past."""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.diagnostics.added_columns import score_test
from regdiag.diagnostics.fitted_model import FittedModel, unit_residuals
from regdiag.diagnostics.instruments.validity import stages_of
from regdiag.diagnostics.result import TestResult
from regdiag.engine.plans import Plan
from regdiag.engine.windows import windows
from regdiag.errors import Undefined
from regdiag.estimation.absorb.lagged import lags_within
from regdiag.formatting import count
from regdiag.numerics.arrays import Floats, side_by_side


def cumby_huizinga(model: FittedModel) -> Plan[TestResult]:
    """The residuals' products with their lags, allowing for the error in β̂. For least squares it is Breusch-Godfrey.

    That error moves the products through the regressors, and comes itself from their projections.
    """
    stages, fit, lags = stages_of(model.estimation), model.fit, model.lags
    if lags >= fit.df_residual:
        raise Undefined(f"there are too few rows for {count(lags, 'lag')}")
    rank = fit.basis.rank
    carried, lags_of = yield from lags_within(fit.within, unit_residuals(fit), np.sqrt(fit.n), lags)

    def series(block: Block) -> Floats:
        return side_by_side(fit.q(block), stages.unprojected(block), carried(block))

    def overlaps(rows: Floats) -> Floats:
        return side_by_side(rows[lags:, rank : 2 * rank], rows[lags:, -1]).T @ lags_of(rows)

    products = yield from windows(series, lags, overlaps, zeros_before=True)
    through_estimates, sums = products[:-1], products[-1]

    def meats(rows: Floats) -> Floats:
        freed = lags_of(rows) - rows[lags:, :rank] @ through_estimates
        scores = freed * rows[lags:, -1:]
        return np.array([freed.T @ freed, scores.T @ scores])

    classical, robust = yield from windows(series, lags, meats, zeros_before=True)
    result = score_test(sums, classical, fit.n).with_details(lags=lags, autocorrelation=float(sums[0] / fit.n))
    return result.with_robust_form(score_test(sums, robust, fit.n))
