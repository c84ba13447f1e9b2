"""How the size of the residuals moves along the rows."""

import numpy as np

from regdiag.diagnostics.fitted_model import unit_residuals
from regdiag.diagnostics.stability.segments import running_grams
from regdiag.engine.plans import Plan
from regdiag.errors import Undefined
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Floats, Ints

_MOST_STRETCHES = 600


def moving_deviations(fit: RegressionFit) -> Plan[tuple[Ints, Floats]]:
    """The middle rows of moving windows, and the root mean square residual in each over that in all rows."""
    if fit.n < 20:
        raise Undefined("there are too few rows")
    residuals = unit_residuals(fit)
    edges = np.linspace(0, fit.n, min(fit.n, _MOST_STRETCHES) + 1).round().astype(np.int64)
    squares = np.append(0, (yield from running_grams(lambda block: residuals(block)[:, None], edges[1:-1])))
    width = max(1, round(np.sqrt(fit.n) / edges[1]))
    means = (squares[width:] - squares[:-width]) / (edges[width:] - edges[:-width])
    return (edges[width:] + edges[:-width]) // 2, np.sqrt(means)
