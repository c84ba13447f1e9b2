"""A fitted model: made now, or loaded from a file."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Unpack

import pandas as pd

from regdiag.api.frames import by_row_number, on_index_of
from regdiag.api.keywords import PredictKeywords
from regdiag.api.results import PredictResults, Results
from regdiag.api.running import Analysis, AnyData
from regdiag.commands.shared.workspace import InMemory
from regdiag.errors import UserError
from regdiag.estimators import title_of
from regdiag.formatting import count
from regdiag.prediction.saving import WITHHELD
from regdiag.records import replace
from regdiag.report import Column, Notice, Report, Table

_NO_ROWS = "A saved fit holds no rows. Fit the data again for residuals, fitted values and plots."


class FitResults(Results):
    """Of `regdiag.fit` and `regdiag.load`."""

    coefficients: pd.DataFrame
    summary: dict[str, float | None]

    @property
    def residuals(self) -> pd.Series:
        """The response less the fitted value, unweighted, on the data's index. NaN where a row was dropped."""
        return self._by_row["residual"].copy()

    @property
    def fitted(self) -> pd.Series:
        """On the data's index. NaN where a row was dropped."""
        return self._by_row["fitted"].copy()

    @cached_property
    def vcov(self) -> pd.DataFrame:
        """The covariance matrix of the coefficients."""
        _require_saved_fit(self._whole)
        if (vcov := self._whole.document.get("vcov")) is None:
            raise UserError("Penalised and averaged estimates have no covariance of their own.")
        terms = self.coefficients.index
        return pd.DataFrame(vcov, index=terms, columns=terms, dtype=float, copy=True)

    def predict(self, new: AnyData | None = None, **keywords: Unpack[PredictKeywords]) -> pd.DataFrame:
        """Predictions and intervals, on the index of the new rows. The keywords are those of `regdiag.predict`.

        >>> fit = regdiag.fit("wages.csv", "wage ~ education")
        >>> fit.predict(pd.DataFrame({"education": [12, 16]}, index=["school", "college"]))["prediction"].round(2)
        school      8.26
        college    11.26
        Name: prediction, dtype: float64
        """
        analysis = Analysis.of("predict", as_saved(self), "", keywords, new)
        predictions = PredictResults(analysis, analysis.perform()).predictions
        return on_index_of(analysis.new, len(predictions), predictions)

    @cached_property
    def _by_row(self) -> pd.DataFrame:
        if self._report.by_row is None:
            raise UserError(self._why_no_rows or "Many models keep no rows. Fit one alone for its residuals.")
        return on_index_of(self._analysis.data, self.data["rows_read"], by_row_number(self._report.by_row))


def as_saved(fit: FitResults, *, may_be_many: bool = False) -> InMemory:
    """What `predict` and `test` take in place of a saved fit's file."""
    if not (may_be_many and fit._report.members):
        _require_saved_fit(fit._whole)
    document, members = fit.to_dict(), fit._report.members
    for saved, report in zip(document["reports"], members.reports, strict=True) if members else ():
        saved[WITHHELD] = report().withheld
    return InMemory(document | {WITHHELD: fit._whole.withheld}, "fit")


def _require_saved_fit(report: Report) -> None:
    if report.members:
        raise UserError(f"Choose one model, as in results[{report.members.names[0]!r}].")
    if "predictor" not in report.document:
        raise UserError(
            "A group or a window keeps only its estimates. Fit it alone, with where=, to predict or for vcov."
        )


def loaded_fit(document: Mapping[str, Any], withheld: Any = None) -> FitResults:
    """The results that a saved fit's JSON holds."""
    model = document["model"]
    method = (
        [document["search"]["method"]]
        if "search" in document
        else [title_of(model["method"]), f"{model['covariance']} errors"]
    )
    columns = {
        "term": Column("term", "text"),
        "estimate": Column("estimate"),
        "std_error": Column("error"),
        "statistic": Column("t", "statistic"),
        "p_value": Column("p", "p"),
        "conf_low": Column("low"),
        "conf_high": Column("high"),
    }
    table = Table("", list(columns.values()), [[record[key] for key in columns] for record in document["coefficients"]])
    report = Report(
        "fit",
        model["formula"],
        [count(model["n"], "row"), *method],
        dict(document),
        [table],
        "coefficients",
        [Notice(notice["code"], notice["message"]) for notice in document.get("warnings", ())],
        withheld=withheld,
    )
    analysis = Analysis.of("fit", document["data"]["source"], model["formula"], {})
    return FitResults(replace(analysis, is_loaded=True), report, _NO_ROWS)
