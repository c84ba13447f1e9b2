"""Two-stage least squares."""

from typing import Any

from regdiag.declaring.fields import ESTIMATOR, Declaration
from regdiag.declaring.values import Terms
from regdiag.estimation.estimator import Estimator
from regdiag.mentions import Option
from regdiag.traits import Trait


class TwoStage(Estimator):
    name = "2sls"
    estimation = "regdiag.estimators.instruments.fitting:TwoStageEstimation"
    chosen_by = (Option("instrument"),)
    declares = {
        "instrument": Declaration(
            Terms("FORMULA"), "Two-stage least squares: endogenous terms ~ outside instruments.", ESTIMATOR
        )
    }
    traits = frozenset({Trait.MEAN, Trait.INSTRUMENTS, Trait.FREE_VARIANCE, Trait.LEVERAGES})
    combines_with = frozenset({"weights", "absorb"})

    def model_text(self) -> dict[str, Any]:
        return {"instrument": self.options["instrument"]}
