"""The negative binomial, for counts whose variance is μ + μ²/θ."""

from regdiag.estimation.estimator import Estimator
from regdiag.estimators.poisson import Poisson
from regdiag.mentions import Option, option
from regdiag.traits import Trait


class NegativeBinomial(Estimator):
    name, title = "negbin", "negative binomial"
    estimation = "regdiag.estimators.negative_binomial.fitting:NegativeBinomialEstimation"
    chosen_by = (Option("family", "negbin"),)
    traits = Poisson.traits | {Trait.DISTRIBUTION}
    combines_with = frozenset({"weights", "select"})
    refusals = {
        "absorb": "many effects would bias its estimates. "
        f"Put a few effects in the formula as factor(), or use {option('family', 'poisson')}"
    }
    default_cov = "hc1"
