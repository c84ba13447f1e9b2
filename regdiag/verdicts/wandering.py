"""Which of a model's series may be random walks, and whether its residuals may be one too."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regdiag.design.spec import ModelSpec
from regdiag.language.syntax import Node, fields_in
from regdiag.numerics.ar1_likelihood import Ar1Likelihood
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.numerics.autoregression import Autoregression
from regdiag.numerics.distributions import chi_squared_p
from regdiag.numerics.ols import Ols
from regdiag.verdicts.subsample import Subsample
from regdiag.verdicts.variables import Variable

_UNIT_ROOT_LR = 4.2  # the restricted likelihood ratio that a random walk exceeds in about 2% of samples
_PERSISTENT = 0.7  # a short series rules out little, so its ρ must also be high


class Wandering(NamedTuple):
    regressors: Sequence[Variable]
    """Those that wander with the response."""
    is_spurious: bool
    """Whether the residuals may wander too."""


def find_wandering(rows: Subsample, variables: Sequence[Variable], alpha: float) -> Wandering | None:
    """None unless both sides wander, or the right side has no series."""
    series = [v for v in variables if v.is_continuous and not (v.is_trend or is_calendar(v.node, rows.spec))]
    if rows.spec.equation.has_lagged_response or not _may_wander(rows, rows.response):  # the lag takes up a unit root
        return None
    regressors = [variable for variable in series if _may_wander(rows, variable.values)]
    if series and not regressors:
        return None
    errors = rows.autoregression.long_run
    may_wander = errors.likelihood_ratio(1) < _UNIT_ROOT_LR
    if may_wander and errors.rho >= _PERSISTENT and chi_squared_p(errors.likelihood_ratio(0), 1) < alpha:
        return Wandering(regressors, is_spurious=True)
    return Wandering(regressors, is_spurious=False) if regressors and not may_wander else None


def _may_wander(rows: Subsample, values: Floats) -> bool:
    fit = Ols.of(side_by_side(np.ones(rows.n)), values - values.mean())
    likelihood: Ar1Likelihood = Autoregression.of(fit, rows.block.positions).long_run
    return likelihood.rho >= _PERSISTENT and likelihood.likelihood_ratio(1) < 2 * _UNIT_ROOT_LR


def is_calendar(node: Node, spec: ModelSpec) -> bool:
    """Whether it depends on the time alone."""
    time = spec.time
    return time is not None and all(field.name == time.name or field == spec.period for field in fields_in(node))
