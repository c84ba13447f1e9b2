"""Goldfeld and Quandt's (1965) test that the error variance rises with one column."""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import TestResult
from regdiag.engine.columns import factor
from regdiag.engine.gather import order_statistics
from regdiag.engine.plans import Plan, together, total
from regdiag.errors import Undefined
from regdiag.estimation.basis import Values
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Bools, side_by_side
from regdiag.numerics.distributions import f_p
from regdiag.numerics.rank import span_of


def goldfeld_quandt(model: FittedModel) -> Plan[TestResult]:
    """Matches lmtest::gqtest in R. Rows with equal values keep their order."""
    fit, on = model.fit, model.design.spec.on
    assert on is not None
    half = fit.n // 2
    least, cut, most = yield from order_statistics(lambda block: block.values(on), [0, half - 1, fit.n - 1], fit.n)
    if least == most:
        raise Undefined(f"{on.text} does not vary")
    below = yield from total(lambda block: int((block.values(on) < cut).sum()))
    (last_tie,) = yield from order_statistics(
        lambda block: block.positions[block.values(on) == cut].astype(float), [half - below - 1], fit.n
    )

    def is_lower(block: Block) -> Bools:
        return np.asarray((block.values(on) < cut) | ((block.values(on) == cut) & (block.positions <= last_tie)))

    def rows(lower: bool) -> Values:
        return lambda block: side_by_side(fit.q(block), fit.residuals(block))[is_lower(block) == lower]

    (lower, lower_df), (upper, upper_df) = yield from together(
        _variance(fit, rows(True), half), _variance(fit, rows(False), fit.n - half)
    )
    return TestResult(upper / lower, "F", (upper_df, lower_df), f_p(upper / lower, upper_df, lower_df), {"on": on.text})


def _variance(fit: RegressionFit, rows: Values, n: int) -> Plan[tuple[float, int]]:
    span = span_of((yield from factor(rows)), np.full(fit.basis.rank, fit.span_noise))
    if n <= span.rank:
        raise Undefined("there are too few rows to fit each half alone")
    if span.residual_lengths[0] <= fit.rounding:
        raise Undefined("one half fits exactly")
    return float(span.residual_lengths[0] ** 2 / (n - span.rank)), n - span.rank
