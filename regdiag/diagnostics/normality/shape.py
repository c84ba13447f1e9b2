"""The shape of the residuals' distribution, which both tests of normality report."""

from dataclasses import dataclass

from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.engine.plans import Plan
from regdiag.errors import Undefined


@dataclass(frozen=True)
class Shape:
    skewness: float
    kurtosis: float
    """3 for normal errors."""


def residual_shape(model: FittedModel) -> Plan[Shape]:
    """From centred moments with divisor n."""
    moments = yield from model.residual_moments()
    if moments.deviation < 1e-9:
        raise Undefined("all the residuals are equal")
    return Shape(
        float(moments.cubes / moments.n / moments.deviation**3),
        float(moments.fourths / moments.n / moments.deviation**4),
    )
