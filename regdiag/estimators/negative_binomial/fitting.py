"""The negative binomial's report and forecasts. Matches MASS::glm.nb in R."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from regdiag.design.design import Design
from regdiag.design.sample import Sample
from regdiag.engine.plans import Plan
from regdiag.estimation.forecaster import Forecaster
from regdiag.estimation.glm.fitting import GlmFit
from regdiag.estimators.negative_binomial.family import NegativeBinomialFamily
from regdiag.estimators.poisson.fitting import CountEstimation
from regdiag.formatting import number
from regdiag.mentions import option
from regdiag.records import replace
from regdiag.report import Notice


class NegativeBinomialEstimation(CountEstimation, frozen=True):
    family = NegativeBinomialFamily()

    @classmethod
    def summary_figures(cls, fit: GlmFit) -> Plan[dict[str, Any]]:
        assert isinstance(fit.link, NegativeBinomialFamily)
        theta = fit.link.theta
        return (yield from super().summary_figures(fit)) | {"theta": theta if math.isfinite(theta) else math.nan}

    @property
    def theta(self) -> float:
        """NaN where it has no finite estimate."""
        return float(self.fit.figures["theta"])

    def variance_sentences(self) -> Iterator[str]:
        if not math.isnan(self.theta):
            yield f"The variance is μ + μ²/θ, with θ = {number(self.theta, 4)}."
        yield from self.zero_sentences()

    def warnings(self) -> list[Notice]:
        if not math.isnan(self.theta):
            return []
        message = (
            "The counts vary no more than a Poisson's, so θ has no finite estimate, "
            f"and this is the fit of {option('family', 'poisson')}."
        )
        return [Notice("no-overdispersion", message)]

    def state(self, sample: Sample) -> dict[str, Any]:
        return {"theta": None if math.isnan(self.theta) else self.theta}

    @classmethod
    def forecaster(cls, plain: Forecaster, state: Mapping[str, Any], design: Design) -> Forecaster:
        family = NegativeBinomialFamily(state["theta"] or math.inf)
        return replace(plain, weighting=None, link=family, distribution=family)
