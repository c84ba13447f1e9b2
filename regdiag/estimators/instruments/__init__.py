"""Two-stage least squares."""

from regdiag.estimation.estimator import Estimator
from regdiag.mentions import Option
from regdiag.traits import Trait


class TwoStage(Estimator):
    name = "2sls"
    estimation = "regdiag.estimators.instruments.fitting:TwoStageEstimation"
    chosen_by = (Option("instrument"),)
    traits = frozenset({Trait.MEAN, Trait.INSTRUMENTS, Trait.FREE_VARIANCE, Trait.LEVERAGES})
    combines_with = frozenset({"weights", "absorb"})
