"""Poisson regression, for counts and for any other response from zero up."""

from regdiag.estimation.estimator import Estimator
from regdiag.mentions import Option
from regdiag.traits import Trait


class Poisson(Estimator):
    name, title = "poisson", "Poisson"
    estimation = "regdiag.estimators.poisson.fitting:PoissonEstimation"
    chosen_by = (Option("family", "poisson"),)
    traits = frozenset({Trait.MEAN, Trait.LIKELIHOOD, Trait.LINK, Trait.COUNTS, Trait.FREE_VARIANCE, Trait.LEVERAGES})
    combines_with = frozenset({"weights", "absorb", "select"})
    default_cov = "hc1"
