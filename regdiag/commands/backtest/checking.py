"""A model with its errors on rows that it has not seen."""

from functools import cached_property
from typing import Any, Self

from msgspec import Struct

from regdiag.commands.backtest.new_rows import CheckedRows, rows_to_check
from regdiag.commands.predict.model import Model
from regdiag.commands.shared.grading import Grades
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, Workspace
from regdiag.errors import UserError
from regdiag.language.syntax import fields_in
from regdiag.mentions import option
from regdiag.options import TestOptions
from regdiag.prediction.backtest.holdout import Holdout, hold_out
from regdiag.prediction.backtest.totals import Backtest, run_backtest
from regdiag.records import replace
from regdiag.sources.frame import Field, Role


class Checked(Struct, frozen=True, eq=False, dict=True):
    model: Model
    rows: CheckedRows
    one_step: Backtest
    dynamic: Backtest | None

    @classmethod
    def of(cls, request: Request[TestOptions], workspace: Workspace, new: Data | None) -> Self:
        """On `new`, or else on the rows that the options hold out. Without a formula, the data are a saved fit."""
        options = request.options
        if not options.formula:
            model = Model.restored(request, workspace)
            if clusters := tuple(Field(name, Role.GROUP) for name in options.cluster):
                model = model._replace(predictor=replace(model.predictor, clusters=clusters))
        else:
            sample = workspace.load(request.data, request.model_text(), request.reading, options.chunk_rows)
            if new is None:
                return cls.on_holdout(hold_out(sample, options.holdout or 0, request.seed), request)
            model = Model.of(sample, request)
        assert new is not None, "the options see to it"
        return cls._on(rows_to_check(model, new, request, workspace), model, options)

    @classmethod
    def on_holdout(cls, held: Holdout, request: Request[TestOptions]) -> Self:
        model, size = Model.of(held.fitted, request), held.fitted.row_counts.held_out
        rows = CheckedRows("the rows held out", held.blocks(), size, lambda: held.blocks(model.predictor))
        return cls._on(rows, model, request.options)

    @classmethod
    def _on(cls, rows: CheckedRows, model: Model, options: TestOptions) -> Self:
        dynamic = _dynamic_backtest(model, rows) if options.dynamic else None
        return cls(
            model, rows, run_backtest(model.predictor, rows.blocks, rows.size, only_later=rows.only_later), dynamic
        )

    def under(self, request: Request[TestOptions]) -> Self:
        """The same fit, with the request's intervals."""
        predictor = self.model.predictor.with_intervals(request.level, request.options.interval)
        return self._on(self.rows, self.model._replace(predictor=predictor), request.options)

    @property
    def backtest(self) -> Backtest:
        """The one that was asked for."""
        return self.dynamic or self.one_step

    @cached_property
    def grades(self) -> Grades | None:
        if not self.backtest.probabilities:
            return None
        return Grades(self.backtest.ranking, self.model.predictor.level, self.model.report["summary"].get("auc"))

    @property
    def summary(self) -> dict[str, Any]:
        """The report's `backtest`."""
        grades = self.grades
        return self.backtest.summary() | ({key: grades.measures[key] for key in ("auc", "brier")} if grades else {})


def _dynamic_backtest(model: Model, new: CheckedRows) -> Backtest:
    predictor, dynamic = model.predictor, option("dynamic", True)
    equation = predictor.design.spec.equation
    if not (predictor.history and new.from_the_end):
        raise UserError(f"{dynamic} needs new rows whose times follow those of a fit with {option('time')}.")
    responses = {field.name for field in fields_in(equation.response)}
    lagged = {field.name for field in fields_in(equation.response, *equation.predictors) if field.lag} & responses
    if lagged and not predictor.response_column:
        raise UserError(f"{dynamic} cannot turn this model's forecasts of {equation.response.text} into its own lags.")
    return run_backtest(predictor, new.from_the_end(), new.size, only_later=new.only_later, one_step=False)
