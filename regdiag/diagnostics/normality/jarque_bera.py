"""Jarque and Bera's (1980) test that the errors have the skewness and kurtosis of a normal distribution."""

from dataclasses import asdict

from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.normality.shape import residual_shape
from regdiag.diagnostics.result import TestResult
from regdiag.engine.plans import Plan


def jarque_bera(model: FittedModel) -> Plan[TestResult]:
    """Matches jarque_bera in statsmodels."""
    shape = yield from residual_shape(model)
    statistic = model.fit.n * (shape.skewness**2 / 6 + (shape.kurtosis - 3) ** 2 / 24)
    return TestResult.chi_squared(statistic, 2, **asdict(shape)).with_evidence(shape)
