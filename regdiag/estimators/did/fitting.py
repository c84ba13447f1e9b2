"""The imputed fit with its event study, as a report shows them."""

import math
from collections.abc import Iterator

import numpy as np

from regdiag.design.imputable import named_policy, policy_column
from regdiag.design.policy import FEW_UNITS, Policy
from regdiag.design.sample import Sample
from regdiag.engine.plans import Plan
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.estimator import Estimator
from regdiag.estimation.imputation import ImputedFit, impute
from regdiag.estimation.plots import coefficient_chart
from regdiag.estimation.result import Description, Estimation, Problem, Records, Show
from regdiag.estimators.did.event_study import event_study
from regdiag.figures import Figure, Layer, Line, Plot, Points, Rule
from regdiag.formatting import count
from regdiag.mentions import option
from regdiag.records import replace
from regdiag.report import Column, Notice, Table

_MOST_LISTED = 25


class ImputationEstimation(Estimation, frozen=True, eq=False):
    fit: ImputedFit
    policy: Policy

    @classmethod
    def of(cls, estimator: Estimator, problem: Problem) -> Plan[Estimation]:
        policy, layout = (yield from named_policy(problem.design)), problem.model.layout
        timing = replace(policy.timing, layout=layout, column=policy_column(layout, estimator.options["did"]))
        return cls(estimator, problem, (yield from impute(problem.model, timing, problem.weighting)), policy)

    def summary(self, estimates: Estimates) -> Iterator[str]:
        untreated, treated = self.policy.period_rows.sum(axis=0).astype(int).tolist()
        units = count(int(self.policy.switches.sum()), "unit")
        yield (
            f"{self.policy.name} is the average effect on {count(treated, 'treated row')} in {units}. "
            f"What they would have been is imputed from {count(untreated, 'untreated row')}."
        )

    def describe(self, estimates: Estimates, records: Records) -> Plan[Description]:
        study = yield from self._event_study()
        return Description({"event_study": study}, [_table(study, self.estimator.level)])

    def warnings(self) -> list[Notice]:
        if (units := int(self.policy.switches.sum())) > FEW_UNITS:
            return []
        message = (
            f"With only {count(units, 'treated unit')}, the standard errors are far too small. "
            f"{option('cov', 'placebo')} allows for that, with {option('absorb')} in place of {option('did')}."
        )
        return [Notice("few-treated", message)]

    def figures(self, sample: Sample, estimates: Estimates, show: Show) -> tuple[list[Figure], str]:
        return [*self.residual_figures(sample), coefficient_chart(estimates, self.estimator.level)], ""

    def residual_figures(self, sample: Sample) -> list[Figure]:
        """The leads show whether the imputation can be believed."""
        study, level = sample.run(self._event_study(), "Estimating errors"), self.estimator.level
        since, values, low, high = np.array([[row[key] for key in _DRAWN] for row in study]).T
        layers: list[Layer] = [Rule("y", 0), Rule("x", -0.5)]
        # One line, broken between the interval of each period and the path of the estimates on either side.
        breaks, switch = np.full(len(since), np.nan), np.searchsorted(since, 0)
        x = np.append(np.ravel([since, since, breaks], "F"), np.insert(since, switch, np.nan))
        y = np.append(np.ravel([low, high, breaks], "F"), np.insert(values, switch, np.nan))
        layers += [Line(x, y), Points(since, values)]
        title = f"Event study of {self.policy.name}, with {100 * level:g}% intervals"
        response = self.fit.model.equation.response.text
        return [Plot(title, "periods since the switch", f"gap in {response}", layers, "integer")]

    def _event_study(self) -> Plan[list[dict[str, float]]]:
        return event_study(self.fit, self.estimator.covariance, self.estimator.level)


_DRAWN = ("since", "estimate", "conf_low", "conf_high")


def _table(study: Records, level: float) -> Table:
    columns = [Column("since", "text"), Column("estimate"), Column("std error"), Column(f"{100 * level:g}% low")]
    keys, listed = ("estimate", "std_error", "conf_low", "conf_high", "rows"), study[:_MOST_LISTED]
    notes = ["0 is the first treated period."]
    if study[0]["since"] < 0:
        notes[0] += " Leads are measured from the periods before them, and should be near zero."
    if any(math.isnan(row["std_error"]) for row in listed):
        notes.append("A period that only one cluster reaches has no error.")
    if len(study) > len(listed):
        notes.append(f"The JSON and the plot have {count(len(study) - len(listed), 'later period')} too.")
    rows = [[str(row["since"]), *(row[key] for key in keys)] for row in listed]
    return Table("Event study", [*columns, Column("high"), Column("rows", "integer")], rows, notes)
