"""A random intercept for each level of a column, by restricted maximum likelihood."""

from typing import Any

from regdiag.declaring.fields import ESTIMATOR, Declaration
from regdiag.declaring.values import Column
from regdiag.estimation.estimator import Estimator
from regdiag.mentions import Option
from regdiag.traits import Trait


class RandomIntercept(Estimator):
    name, title = "reml", "random intercepts"
    estimation = "regdiag.estimators.random_intercept.fitting:RandomEstimation"
    chosen_by = (Option("random"),)
    declares = {
        "random": Declaration(Column(), "A random intercept for each level of this column, by REML.", ESTIMATOR)
    }
    traits = frozenset({Trait.MEAN, Trait.RANDOM_LEVELS, Trait.FREE_VARIANCE, Trait.LEVERAGES})
    combines_with = frozenset({"weights"})
    refusals = {"absorb": "no estimator here does both. If the fixed effects are few, write factor(COLUMN)"}

    def model_text(self) -> dict[str, Any]:
        return {"random": self.options["random"]}
