"""The results of `test`, `select` and `outliers`."""

from functools import cached_property
from typing import Any

import pandas as pd

from regdiag.api.fit_results import FitResults, loaded_fit
from regdiag.api.frames import by_row_number, on_index_of
from regdiag.api.results import Results
from regdiag.api.running import Analysis
from regdiag.declaring.fields import declarations
from regdiag.errors import UserError
from regdiag.mentions import CommandCall, mentioned
from regdiag.options import ModelOptions
from regdiag.records import replace


class GatedResults(Results):
    @property
    def failed(self) -> str | None:
        """Why `fail_on` tripped, where the command would exit with 1; or else None."""
        return self._spelt.gate or None


class TestResults(GatedResults):
    """Of `regdiag.test`."""

    __test__ = False  # not one for pytest to collect

    effects: pd.DataFrame
    assumptions: pd.DataFrame
    tests: pd.DataFrame
    coefficients: pd.DataFrame
    collinearity: dict[str, Any]
    influence: dict[str, Any]
    conclusion: str

    @cached_property
    def fit(self) -> FitResults:
        """The model, after any cures, fitted to all its rows.

        >>> regdiag.test("wages.csv", "wage ~ education + age", cure=True).fit.model["n"]
        534
        """
        analysis = self._analysis
        if steps := self._report.document.get("cure"):
            (call,) = mentioned(steps[-1]["command"])
            assert isinstance(call, CommandCall)
            model = {name: value for name, value in call.options.items() if name in declarations(ModelOptions)}
            analysis = Analysis.of("test", analysis.data, call.formula, analysis.run_keywords | model)
        return _fit(self, analysis, analysis.options.formula)


class SelectResults(Results):
    """Of `regdiag.select`."""

    selected: dict[str, Any]
    search: dict[str, Any]
    models: pd.DataFrame
    coefficients: pd.DataFrame

    @cached_property
    def fit(self) -> FitResults:
        """The selected model, which predicts and saves.

        >>> regdiag.select("wages.csv", "wage ~ education + age + married").fit.model["formula"]
        'wage ~ education + age'
        """
        if "predictor" in self._report.document:  # penalised or averaged
            return loaded_fit(self.to_dict(), self._report.withheld)
        return _fit(self, self._analysis, self.selected["formula"])


class OutliersResults(GatedResults):
    """Of `regdiag.outliers`."""

    rows: pd.DataFrame
    flagged: int
    coefficients: pd.DataFrame
    masked: dict[str, Any] | None
    far_cluster: dict[str, Any] | None
    refit: dict[str, Any] | None
    sensitivity: dict[str, Any] | None

    @cached_property
    def measures(self) -> pd.DataFrame:
        """Every row's measures, on the data's index. The first use reads the data again."""
        analysis = replace(self._analysis, options=replace(self._analysis.options, rows="measures"))
        with analysis.running(figures=False) as again:
            self._require_unchanged(again)
            frame = by_row_number(again.attachments["measures"])
        return on_index_of(analysis.data, self.data["rows_read"], frame)


def _fit(results: Results, analysis: Analysis, formula: str) -> FitResults:
    """Of this formula, on the data and with the options of the analysis."""
    if results._report.members or results._why_no_rows or not formula:
        raise UserError("Only a single model that was given with its data has a fit.")
    fitting = Analysis.of("fit", analysis.data, formula, analysis.model_keywords)
    return FitResults(fitting, fitting.perform())
