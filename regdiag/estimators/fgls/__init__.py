"""Feasible generalised least squares: model the variance, and refit with its inverse as weights."""

from regdiag.estimation.estimator import Estimator
from regdiag.mentions import Option
from regdiag.traits import Trait


class Fgls(Estimator):
    name = "fgls"
    estimation = "regdiag.estimators.fgls.fitting:FglsEstimation"
    chosen_by = (Option("fgls"),)
    traits = frozenset({Trait.MODELS_VARIANCE})
    combines_with = frozenset({"absorb", "omit", "restrict", "restrict_method", "model", "start"})
    refusals = {"weights": "it estimates the weights itself"}
    wraps = True
    default_cov = "hc1"
