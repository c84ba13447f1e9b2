"""Logit and probit models of a yes or no."""

from regdiag.estimation.estimator import Estimator
from regdiag.mentions import Option
from regdiag.traits import Trait


class _Binary(Estimator):
    traits = frozenset({Trait.MEAN, Trait.LIKELIHOOD, Trait.LINK, Trait.BINARY, Trait.LEVERAGES})
    combines_with = frozenset({"weights", "select"})
    refusals = {
        "absorb": "many effects would bias its estimates. "
        "Put a few effects in the formula as factor(), or fit by least squares"
    }


class Logit(_Binary):
    name = title = "logit"
    estimation = "regdiag.estimators.binary.fitting:LogitEstimation"
    chosen_by = (Option("family", "logit"),)


class Probit(_Binary):
    name = title = "probit"
    estimation = "regdiag.estimators.binary.fitting:ProbitEstimation"
    chosen_by = (Option("family", "probit"),)
