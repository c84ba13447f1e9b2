"""The model that predicts or is backtested: fitted now, or restored from a saved fit."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from regdiag.commands.shared.describing import errors_name, event_facts, event_of, model_warnings, opening_fields
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, InMemory, Workspace
from regdiag.design.sample import Sample
from regdiag.engine.plans import together
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.result import estimate
from regdiag.estimation.tables import coefficient_records
from regdiag.formatting import count
from regdiag.options import PredictOptions, TestOptions
from regdiag.prediction.fitted_rows import summarise_fitted_rows
from regdiag.prediction.new_rows import NewRowsReader
from regdiag.prediction.predictor import Predictor
from regdiag.prediction.saving import read_saved, restore
from regdiag.records import replace
from regdiag.report import Notice
from regdiag.sources.frame import Role
from regdiag.sources.options import ReadOptions

NewRowsRequest = Request[PredictOptions] | Request[TestOptions]


class Model(NamedTuple):
    predictor: Predictor
    report: Mapping[str, Any]
    """Has the `data`, `model`, `coefficients` and `summary` of `fit`."""
    opening: dict[str, Any]
    """What starts the report of any command."""
    warnings: Sequence[Notice] = ()
    fitted: tuple[Sample, RegressionFit] | None = None

    @classmethod
    def of(cls, sample: Sample, request: NewRowsRequest, *, exact_tails: bool = False) -> Self:
        estimation = sample.run(estimate(sample, request.estimator), "Fitting")
        summary = summarise_fitted_rows(sample, estimation.fit, request.level, exact_tails=exact_tails)
        estimates, fitted_rows = sample.run(together(estimation.estimates(), summary), "Estimating errors")
        predictor = Predictor.of(sample, estimation, estimates, fitted_rows)
        opening = opening_fields(sample, estimation, estimates)
        return cls(
            predictor.with_intervals(request.level, request.options.interval),
            opening | {"coefficients": coefficient_records(estimates, request.level), "summary": estimates.summary()},
            opening,
            model_warnings(sample, estimates),
            (sample, estimation.fit),
        )

    @classmethod
    def restored(cls, request: NewRowsRequest, workspace: Workspace) -> Self:
        saved = saved_fit(request.data, workspace)
        predictor = restore(saved.value, saved.name).with_intervals(request.level, request.options.interval)
        return cls(predictor, saved.value, {key: saved.value[key] for key in ("data", "model")})

    def facts(self, *further: str) -> list[str]:
        """For the heading."""
        fitted, event = (
            count(self.opening["model"]["n"], "row"),
            event_facts(event_of(self.predictor.design, self.predictor)),
        )
        return [f"fitted on {fitted}", *further, *event, errors_name(self.predictor.covariance)]

    @property
    def header_names(self) -> list[str]:
        """The columns that a file of new rows cannot do without."""
        fields = [*self.predictor.mean_fields, *self.predictor.effect_fields]
        return [field.name for field in fields if not field.lag and field.role is not Role.PERIOD]

    def reader(self, request: NewRowsRequest, workspace: Workspace) -> NewRowsReader:
        fold_case = reading_after(self.predictor.reading, request.reading).case == "fold"
        return NewRowsReader(self.predictor, workspace.runner, request.options.chunk_rows, fold_case)


def reading_after(saved: ReadOptions, given: ReadOptions) -> ReadOptions:
    """New rows are read as the fitted ones were, unless the options say otherwise. Codes for missing add up."""
    codes = tuple(dict.fromkeys([*(saved.na or ()), *(given.na or ())]))
    return replace(given, na=codes or None, case=given.case or saved.case, dates=given.dates or saved.dates)


def saved_fit(data: Data, workspace: Workspace) -> InMemory:
    """Its JSON, unchecked, from a file or from memory."""
    if not isinstance(data, str):
        return InMemory(data.value, data.name)
    workspace.protect([data])
    return InMemory(*read_saved(data))
