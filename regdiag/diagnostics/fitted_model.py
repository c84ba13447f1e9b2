"""What a test is given: the fit, the user's settings, and work that several tests share."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct, field

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.engine.columns import Moments, moments
from regdiag.engine.plans import Plan, Shared
from regdiag.errors import Undefined
from regdiag.estimation.absorb.written_out import with_dummies
from regdiag.estimation.basis import Values
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.result import Estimation
from regdiag.estimation.solution import LinearPredictor
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats
from regdiag.numerics.probabilities import Ranking
from regdiag.records import replace
from regdiag.traits import Trait

T = TypeVar("T")


class FittedValues(Struct, frozen=True):
    """The fitted values' mean and standard deviation, with divisor n."""

    fit: RegressionFit
    mean: float
    deviation: float

    def standardised(self, block: Block) -> Floats:
        return block.remember(self, lambda: self.fit.fitted_less(self.mean, block) / self.deviation)


class FittedModel(Struct, frozen=True, eq=False):
    """It holds running plans, so scans must take what they need from it beforehand and not refer to it."""

    design: Design
    estimation: Estimation
    level: float
    seed: int
    power: int
    lags: int
    rows_before_break: int | None
    hypothesis: str | None
    named: frozenset[str]
    """The tests that were asked for by name, which are run even where the battery would think them unwise."""
    _shared: dict[Hashable, Shared[Any]] = field(default_factory=dict)

    @property
    def fit(self) -> RegressionFit:
        return self.estimation.fit

    @property
    def covariance(self) -> CovarianceChoice:
        return self.estimation.estimator.covariance

    @property
    def can_centre(self) -> bool:
        """Whether the model is linear and unrestricted, and spans the constant. Then added columns can be centred."""
        return type(self.fit.mean) is LinearPredictor and self.fit.is_centred

    def shared(self, key: Hashable, start: Callable[[], Plan[T]]) -> Plan[T]:
        if key not in self._shared:
            self._shared[key] = Shared(start())
        return self._shared[key].result()

    def estimates(self) -> Plan[Estimates]:
        return self.shared("estimates", self.estimation.estimates)

    def ranking(self) -> Plan[Ranking]:
        """Of a yes-or-no model's probabilities."""
        from regdiag.estimation.glm.fitting import ranking_of  # slow to load

        return self.shared("ranking", lambda: ranking_of(self.fit))

    def residual_moments(self) -> Plan[Moments]:
        return self.shared("residual moments", lambda: moments(unit_residuals(self.fit)))

    def fitted(self) -> Plan[FittedValues]:
        return self.shared("fitted", lambda: _describe_fitted(self.fit, self.estimation.has(Trait.ORDINARY)))

    def with_dummies(self) -> Plan["FittedModel"]:
        """The same model, with any absorbed effects among its coefficients."""
        fit, within = self.fit, self.fit.within
        if within is None:
            return self
        if self.estimation.has(Trait.RESTRICTED):
            raise Undefined(f"under {option('restrict')} the effects must be terms of the formula")

        def refit() -> Plan[FittedModel]:
            again = yield from self.estimation.refit(model=with_dummies(fit.model, within))
            return replace(self, estimation=again, _shared={})

        return (yield from self.shared("with dummies", refit))


def unit_residuals(fit: RegressionFit) -> Values:
    """The weighted residuals, scaled to a mean square of 1 so that their powers cannot overflow."""
    scale = np.sqrt(fit.rss / fit.n)
    return lambda block: block.remember((fit, "unit"), lambda: fit.residuals(block) / scale)


def _describe_fitted(fit: RegressionFit, is_ordinary: bool) -> Plan[FittedValues]:
    has_more = fit.weighting or fit.within or fit.model.equation.terms.offsets
    is_plain = is_ordinary and fit.model.layout.intercept and not has_more
    if is_plain and fit.overall_contrasts is not None:  # then the mean and the explained squares need no pass
        mean, deviation = fit.solution.line.level, float(np.linalg.norm(fit.overall_contrasts[1]) / np.sqrt(fit.n))
    else:
        scale = np.sqrt(max(fit.tss, fit.rss) / fit.weight_sum)
        found = yield from moments(lambda block: fit.fitted(block) / scale)
        mean, deviation = found.mean * scale, found.deviation * scale
    if deviation <= fit.rounding / np.sqrt(fit.weight_sum):
        raise Undefined("the fitted values do not vary")
    return FittedValues(fit, mean, deviation)
