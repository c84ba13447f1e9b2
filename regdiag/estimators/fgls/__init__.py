"""Feasible generalised least squares: model the variance, and refit with its inverse as weights."""

from regdiag.declaring.fields import ESTIMATOR, Declaration
from regdiag.declaring.values import Choice, Real, Switch
from regdiag.errors import UserError
from regdiag.estimation.estimator import Estimator
from regdiag.mentions import Option, option
from regdiag.traits import Trait


class Fgls(Estimator):
    name = "fgls"
    estimation = "regdiag.estimators.fgls.fitting:FglsEstimation"
    chosen_by = (Option("fgls"),)
    declares = {
        "fgls": Declaration(
            Choice(("log", "linear")), "Model the error variance, and weight by its inverse.", ESTIMATOR
        ),
        "floor": Declaration(
            Real("SHARE", above=0, most=1),
            "The least variance under --fgls linear, as a share of the mean. Default: 0.1.",
            ESTIMATOR,
        ),
        "iterate": Declaration(Switch(), "Repeat --fgls until the coefficients settle.", ESTIMATOR),
    }
    traits = frozenset({Trait.MODELS_VARIANCE})
    combines_with = frozenset({"absorb", "omit", "restrict", "restrict_method", "model", "start"})
    refusals = {"weights": "it estimates the weights itself"}
    wraps = True
    default_cov = "hc1"

    def reads(self, name: str) -> bool:
        return name == "skedastic" or super().reads(name)

    def check(self) -> None:
        if "floor" in self.options and self.options["fgls"] != "linear":
            raise UserError(f"{option('floor')} would do nothing without {option('fgls', 'linear')}.")
