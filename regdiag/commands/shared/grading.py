"""The discrimination and calibration of a yes-or-no model, in its fitted rows or in new ones."""

import math
from typing import Any

import numpy as np

from regdiag.design.sample import Sample
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.figures import Band, Figure, Layer, Line, Plot, Points
from regdiag.formatting import number
from regdiag.numerics.probabilities import Ranking
from regdiag.records import replace
from regdiag.report import Column, Findings, Report, Table
from regdiag.traits import Trait

_MOST_POINTS = 1_000


class Grades:
    def __init__(self, ranking: Ranking, level: float, auc_fitted: float | None = None) -> None:
        """`auc_fitted` is for new rows."""
        self.ranking, self._level, self._groups = ranking, level, ranking.groups()
        self._discrimination: dict[str, float] = ranking.discrimination(level)._asdict()
        if auc_fitted is not None:
            self._discrimination["auc_fitted"] = auc_fitted
        self._intercept, self._slope = ranking.calibration_line()

    @property
    def fields(self) -> dict[str, Any]:
        """For the top level of the JSON report."""
        groups = self._groups
        columns = groups.rows.astype(int), groups.expected, groups.observed, groups.p_values
        records = [
            dict(zip(("rows", "expected", "observed", "p_value"), group, strict=True))
            for group in zip(*(column.tolist() for column in columns), strict=True)
        ]
        calibration = {"intercept": self._intercept, "slope": self._slope, "groups": records}
        return {"discrimination": self._discrimination, "calibration": calibration}

    @property
    def measures(self) -> dict[str, float]:
        """Those that a gate may bound."""
        return {name: self._discrimination[name] for name in ("auc", "gini", "ks", "brier")}

    def added_to(self, report: Report, *, wants_figures: bool) -> Report:
        """For the fitted rows. The screen gains one line of figures, ahead of its conclusion and any next step."""
        tables = [place for place, section in enumerate(report.sections) if isinstance(section, Table | Findings)]
        end = max(tables, default=-1) + 1
        return replace(
            report,
            document=report.document | self.fields,
            sections=[*report.sections[:end], self.discrimination_table(), *report.sections[end:]],
            appendix=[*report.appendix, self.calibration_table()],
            figures=[*report.figures, *self.roc_curve()] if wants_figures else (),
        )

    def discrimination_table(self) -> Table:
        found = self._discrimination
        headings = {"auc": "AUC", "auc_low": f"{100 * self._level:g}% low", "auc_high": "high"}
        headings |= {"gini": "Gini", "ks": "KS", "brier": "Brier"}
        notes = [f"In the fitted rows the AUC was {found['auc_fitted']:.3f}."] if "auc_fitted" in found else []
        row = [f"{int(self.ranking.rows.sum()):,}", *map(found.get, headings)]
        return Table("Discrimination", [Column("rows", "text"), *map(Column, headings.values())], [row], notes)

    def calibration_table(self) -> Table:
        rows, weights, expected, observed = self._groups
        is_whole = not (observed % 1).any()
        columns = [Column("group", "text"), Column("rows", "integer"), Column("forecast"), Column("expected")]
        columns += [Column("observed", "integer" if is_whole else "number"), Column("p", "p")]
        numbers = rows.astype(int), expected / weights, expected, observed.astype(int if is_whole else float)
        groups = zip(*(column.tolist() for column in (*numbers, self._groups.p_values)), strict=True)
        notes = ["Events, by tenths of the forecasts."]
        if "auc_fitted" in self._discrimination and not math.isnan(self._slope):
            line = f"an intercept of {number(self._intercept, 2)} and a slope of {number(self._slope)}"
            notes = [f"{notes[0]} On the logit scale the outcomes have {line}, where 0 and 1 are right."]
        return Table("Calibration", columns, [[str(place), *group] for place, group in enumerate(groups, 1)], notes)

    def calibration_plot(self) -> Figure:
        _, weights, expected, observed = self._groups
        rates = expected / weights
        margins = 2 * np.sqrt(rates * (1 - rates) / weights)
        chance = Band(rates, np.maximum(rates - margins, 0), np.minimum(rates + margins, 1), "±2 standard errors")
        layers: list[Layer] = [chance, Line(rates, rates, guide=True), Points(rates, observed / weights)]
        return Plot("Calibration", "forecast probability", "observed share", layers, topic="forecasts")

    def roc_curve(self) -> list[Figure]:
        """None unless there are both outcomes."""
        if math.isnan(auc := self._discrimination["auc"]):
            return []
        false, true = self.ranking.roc
        shown = np.unique(np.searchsorted(false + true, np.linspace(0, 2, _MOST_POINTS)).clip(max=len(true) - 1))
        curve = [Line([0, 1], [0, 1], guide=True), Line(false[shown], true[shown])]
        return [Plot(f"ROC curve, AUC {auc:.3f}", "share of non-events flagged", "share of events flagged", curve)]


def grade_fitted_rows(sample: Sample, model: FittedModel) -> Grades | None:
    """None unless the model is one of yes or no."""
    if not model.estimation.has(Trait.BINARY):
        return None
    return Grades(sample.run(model.ranking(), "Grading"), model.estimation.estimator.level)
