"""Logit and probit models of a yes or no, or of a share of yeses."""

from collections.abc import Mapping
from typing import Any

from regdiag.declaring.fields import ESTIMATOR, Declaration
from regdiag.declaring.values import Column, Label
from regdiag.errors import UserError
from regdiag.estimation.estimator import Estimator
from regdiag.mentions import Option, option
from regdiag.traits import Trait


class _Binary(Estimator):
    traits = frozenset({Trait.MEAN, Trait.LIKELIHOOD, Trait.LINK, Trait.BINARY, Trait.LEVERAGES})
    declares = {
        "event": Declaration(
            Label("LABEL"), "The outcome whose probability is modelled. Default: the second.", ESTIMATOR
        ),
        "trials": Declaration(Column(), "The trials of which the response counts the successes.", ESTIMATOR),
    }
    combines_with = frozenset({"weights", "select"})
    refusals = {
        "absorb": "many effects would bias its estimates. "
        "Put a few effects in the formula as factor(), or fit by least squares"
    }

    def __init__(self, options: Mapping[str, Any], inner: Estimator | None = None) -> None:
        """`fractional` is no option of the user's: the fit sets it once it has seen the response."""
        super().__init__(options, inner)
        if "trials" in options or "fractional" in options:
            self.traits, self.default_cov = self.traits | {Trait.SHARES, Trait.FREE_VARIANCE}, "hc1"
        if "fractional" in options:
            self.traits -= {Trait.BINARY}

    def check(self) -> None:
        if "trials" in self.options and "event" in self.options:
            raise UserError(f"{option('event')} cannot go with {option('trials')}: the response counts the events.")

    def model_text(self) -> dict[str, Any]:
        return {name: self.options.get(name) for name in self.declares}


class Logit(_Binary):
    name = title = "logit"
    estimation = "regdiag.estimators.binary.fitting:LogitEstimation"
    chosen_by = (Option("family", "logit"),)


class Probit(_Binary):
    name = title = "probit"
    estimation = "regdiag.estimators.binary.fitting:ProbitEstimation"
    chosen_by = (Option("family", "probit"),)
