"""Logit and probit models of a yes or no."""

from typing import Any

from regdiag.declaring.fields import ESTIMATOR, Declaration
from regdiag.declaring.values import Label
from regdiag.estimation.estimator import Estimator
from regdiag.mentions import Option
from regdiag.traits import Trait


class _Binary(Estimator):
    traits = frozenset({Trait.MEAN, Trait.LIKELIHOOD, Trait.LINK, Trait.BINARY, Trait.LEVERAGES})
    declares = {
        "event": Declaration(
            Label("LABEL"), "The outcome whose probability is modelled. Default: the second.", ESTIMATOR
        )
    }
    combines_with = frozenset({"weights", "select"})
    refusals = {
        "absorb": "many effects would bias its estimates. "
        "Put a few effects in the formula as factor(), or fit by least squares"
    }

    def model_text(self) -> dict[str, Any]:
        return {"event": self.options.get("event")}


class Logit(_Binary):
    name = title = "logit"
    estimation = "regdiag.estimators.binary.fitting:LogitEstimation"
    chosen_by = (Option("family", "logit"),)


class Probit(_Binary):
    name = title = "probit"
    estimation = "regdiag.estimators.binary.fitting:ProbitEstimation"
    chosen_by = (Option("family", "probit"),)
