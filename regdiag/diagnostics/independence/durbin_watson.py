"""Durbin and Watson's (1950) test against positive first-order autocorrelation."""

import numpy as np

from regdiag.diagnostics.fitted_model import FittedModel, unit_residuals
from regdiag.diagnostics.independence.breusch_godfrey import with_serial_details
from regdiag.diagnostics.result import TestResult
from regdiag.engine.gather import gather
from regdiag.engine.plans import Plan, together
from regdiag.engine.windows import windows
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Floats
from regdiag.numerics.distributions import normal_p
from regdiag.numerics.limit_distributions import negative_form_p

_MOST_EXACT_ROWS = 1_000


def durbin_watson(model: FittedModel) -> Plan[TestResult]:
    """Matches lmtest::dwtest in R."""
    fit = model.fit
    squares = yield from windows(unit_residuals(fit), 1, lambda values: float((np.diff(values) ** 2).sum()))
    statistic, is_exact = squares / fit.n, fit.n <= _MOST_EXACT_ROWS
    p_value = yield from (_exact_p if is_exact else _normal_p)(fit, statistic)
    return (yield from with_serial_details(TestResult(statistic, "DW", (), p_value, {"exact": is_exact}), model, 1))


def _exact_p(fit: RegressionFit, statistic: float) -> Plan[float]:
    residual_space = np.linalg.qr((yield from gather(fit.q)), mode="complete")[0][:, fit.basis.rank :]
    steps = np.diff(residual_space, axis=0)
    return negative_form_p(np.linalg.eigvalsh(steps.T @ steps) - statistic)


def _normal_p(fit: RegressionFit, statistic: float) -> Plan[float]:
    """With the statistic's exact mean and variance, from the traces of MA and (MA)²."""

    def step_gram(q: Floats) -> Floats:
        steps = np.diff(q, axis=0)
        return steps.T @ steps

    def neighbouring_steps(q: Floats) -> float:
        steps = np.diff(q, axis=0)
        return float((steps[1:] * steps[:-1]).sum())

    qaq, neighbours = yield from together(windows(fit.q, 1, step_gram), windows(fit.q, 2, neighbouring_steps))
    df = fit.n - fit.basis.rank
    trace = 2 * (fit.n - 1) - np.trace(qaq)
    trace_of_square = 6 * fit.n - 8 - 4 * (np.trace(qaq) - neighbours) + (qaq**2).sum()
    variance = 2 * (trace_of_square - trace**2 / df) / (df * (df + 2))
    return normal_p(float((trace / df - statistic) / np.sqrt(variance)))
