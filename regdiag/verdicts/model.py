"""A fitted model with all that the checks of its assumptions look at."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from regdiag.design.design import Design
from regdiag.design.spec import ModelSpec
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.estimator import Estimation
from regdiag.language.syntax import fields_in
from regdiag.options import ModelOptions
from regdiag.verdicts.logs import InLogs, models_in_logs
from regdiag.verdicts.regressors import MainEffect, main_effects
from regdiag.verdicts.standouts import Standouts
from regdiag.verdicts.subsample import Subsample
from regdiag.verdicts.unused import UnusedGroups

_SPENT = 0.9  # of the chance of a false alarm; the rest is for the checks that seldom give one


@dataclass(frozen=True, eq=False)
class CheckedModel:
    options: ModelOptions
    design: Design
    estimation: Estimation
    estimates: Estimates
    rows: Subsample
    standouts: Standouts
    unused: UnusedGroups | None
    false_alarms: float
    """The chance that a correct model may have of any `violated`."""

    @property
    def spec(self) -> ModelSpec:
        return self.design.spec

    @property
    def level(self) -> float:
        return self.options.confidence_level

    @property
    def alpha(self) -> float:
        """Each assumption's part of the chance of a false alarm."""
        dependence = 2 if self.rows.is_series else int(self.rows.clusters is not None)
        return _SPENT * self.false_alarms / (2 + dependence + bool(self.options.instrument))

    @property
    def is_least_squares(self) -> bool:
        """Whether the response is a linear function of the regressors plus an error."""
        return self.estimation.method in ("ols", "wls", "fgls", "ar1", "mm") and not self.options.restrict

    @property
    def has_lagged_response(self) -> bool:
        equation = self.spec.equation
        responses = {each.name for each in fields_in(equation.response)}
        return any(each.lag and each.name in responses for each in fields_in(*equation.predictors))

    @cached_property
    def effects(self) -> Sequence[MainEffect]:
        return main_effects(self.rows)

    @cached_property
    def in_logs(self) -> Sequence[InLogs]:
        return list(models_in_logs(self.rows, self.effects)) if self.is_least_squares else []
