"""The fit with its first stages, as a report shows them."""

import math
from collections.abc import Sequence

import numpy as np

from regdiag.design.sample import Sample
from regdiag.engine.plans import Plan, attempt, together
from regdiag.errors import Undefined
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.estimator import Estimator
from regdiag.estimation.plots import MOST_PANELS, Shown, added_variable, line_through_origin, linear_figures
from regdiag.estimation.result import Description, Estimation, Problem, Records, Show
from regdiag.estimators.instruments.strength import FirstStage, Strength, first_stages, outside_part, strengths
from regdiag.estimators.instruments.two_stage import TwoStageFit, fit_two_stage
from regdiag.figures import Figure, Layer, Plot
from regdiag.mentions import CommandCall, mention
from regdiag.report import Column, Table


class TwoStageEstimation(Estimation, frozen=True, eq=False):
    stages: TwoStageFit

    @classmethod
    def of(cls, estimator: Estimator, problem: Problem) -> Plan[Estimation]:
        stages = yield from fit_two_stage(problem.model, problem.weighting)
        return cls(estimator, problem, stages.fit, stages)

    def describe(self, estimates: Estimates, records: Records) -> Plan[Description]:
        choice = self.estimator.covariance
        stages, found = yield from together(first_stages(self.stages, choice), attempt(strengths(self.stages, choice)))
        listed = [
            {
                "term": stage.term,
                "f_statistic": stage.f_statistic,
                "partial_r_squared": stage.partial_r_squared,
                "effective_f": stage.effective_f,
            }
            for stage in stages
        ]
        return Description({"first_stage": listed}, [_table(stages, [] if isinstance(found, Undefined) else found)])

    def figures(self, sample: Sample, estimates: Estimates, show: Show) -> tuple[list[Figure], str]:
        shown, endogenous = show(), self.stages.columns

        def plot(column: int) -> Plot:
            return added_variable(shown, self.fit, column, "predicted " if column in endogenous else "")

        (chart, *plots), note = linear_figures(estimates, self.estimator.level, shown, plot)
        firsts = [_first_stage(shown, self.stages, index) for index in range(min(len(endogenous), MOST_PANELS))]
        return [chart, *firsts, *plots], note


def _table(stages: Sequence[FirstStage], found: Sequence[Strength]) -> Table:
    """With several endogenous columns, it is the conditional F that shows whether each is identified."""
    columns = [Column("term", "text"), Column("F", "statistic"), Column("partial R²")]
    rows: list[list[str | float]] = [[stage.term, stage.f_statistic, stage.partial_r_squared] for stage in stages]
    if len(stages) > 1 or not math.isclose(stages[0].effective_f, stages[0].f_statistic):
        columns.append(Column("conditional F" if len(stages) > 1 else "effective F", "statistic"))
        for row, stage in zip(rows, stages, strict=True):
            row.append(stage.conditional_f if len(stages) > 1 else stage.effective_f)
    notes = [f"! The instruments are weak for {weak.term}: {weak.evidence}." for weak in found if weak.is_weak]
    if notes:
        notes.append(f"The Anderson-Rubin test of {mention(CommandCall('test'))} holds even so.")
    if any(math.isnan(stage.f_statistic) for stage in stages):
        notes.append("There is no F: this covariance cannot test so many instruments on these rows.")
    return Table("First stage: the outside instruments", columns, rows, notes)


def _first_stage(shown: Shown, stages: TwoStageFit, index: int) -> Plot:
    """An endogenous column against what the outside instruments add to its prediction. The slope is 1."""
    stage, name = stages.first_stages[index], stages.names[index]
    contrasts, values = outside_part(stages, stage)
    x, residuals = stage.q(shown.rows) @ (values @ contrasts), stage.residuals(shown.rows)
    layers: list[Layer] = [*shown.scatter(x, x + residuals, notable=np.abs(x * residuals)), line_through_origin(x, 1.0)]
    given = "| exogenous, weighted" if stage.weighting else "| exogenous"
    return Plot(f"First stage: {name}", "what the outside instruments predict", f"{name} {given}", layers)
