"""Predictions and intervals for a block of new rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.design.layout import Layout
from regdiag.design.sample import Sample
from regdiag.estimation.absorb.estimated import EstimatedEffects
from regdiag.estimation.basis import Basis, Weighting
from regdiag.estimation.covariance import Covariance
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.regression import Mean
from regdiag.estimation.result import Estimation
from regdiag.estimation.solution import LinearPredictor
from regdiag.estimators import named
from regdiag.estimators.fgls.variance import VarianceModel
from regdiag.language.syntax import Node, fields_in
from regdiag.numerics.arrays import Bools, Floats
from regdiag.numerics.distributions import t_critical
from regdiag.prediction.history import History, history_of
from regdiag.prediction.reasons import Reasons, find_gaps
from regdiag.prediction.residuals import ResidualSummary
from regdiag.prediction.responses import is_differenced, lagged_response
from regdiag.prediction.scales import (
    ERROR_VARIANCE,
    MEAN_VARIANCE,
    as_levels,
    dynamic_or,
    through_link,
    with_log_undone,
)
from regdiag.sources.frame import PERIOD, Field, Kind, Role, is_missing

if TYPE_CHECKING:
    from regdiag.estimation.glm.families import Family


@dataclass(frozen=True)
class Predictions:
    numbers: dict[str, Floats]
    """By JSON field; NaN where undefined."""
    extrapolation: Bools
    reasons: Reasons


class ErrorMemory(NamedTuple):
    """What AR(1) errors carry from the fitted rows into a forecast."""

    rho: float
    last_residual: float
    """NaN in a panel."""
    last_coordinates: Floats
    """Of that row's regressors, in the basis."""


@dataclass(frozen=True)
class Predictor:
    design: Design
    mean: Mean
    basis: Basis
    covariance: Covariance
    weighting: Weighting
    residuals: ResidualSummary
    effects: EstimatedEffects | None = None
    history: History | None = None
    ar1: ErrorMemory | None = None
    clusters: tuple[Field, ...] = ()
    """The columns within whose levels errors may be correlated. Only a backtest reads them."""

    @classmethod
    def of(cls, sample: Sample, estimation: Estimation, estimates: Estimates, residuals: ResidualSummary) -> Self:
        fit, memory = estimates.fit, None
        if ar1 := estimation.state(sample).get("ar1"):
            memory = ErrorMemory(**ar1)
        return cls(
            sample.design,
            fit.mean,
            fit.basis_for_new_rows,
            estimates.covariance,
            fit.prior_weighting,
            residuals,
            EstimatedEffects.of(fit.solution),
            history_of(sample),
            memory,
            tuple(sample.design.spec.clusters),
        )

    @cached_property
    def response_column(self) -> Field | None:
        """The column behind the response, if the model also holds its lags."""
        return lagged_response(self.design)

    @property
    def level_fields(self) -> list[Field]:
        """What it takes to undo a differenced response."""
        response, column = self.design.spec.equation.response, self.response_column
        is_needed = column and is_differenced(response, column)
        return [field for field in fields_in(response) if field != column] if is_needed else []

    @property
    def effect_fields(self) -> list[Field]:
        return list(dict.fromkeys(field for term in self.design.spec.absorbed for field in term))

    def kind_of(self, field: Field) -> Kind:
        return Kind.NUMBER if field.role is Role.PERIOD else self.design.codebook.types[field._replace(lag=0)].kind

    def missing_column(self, field: Field, rows: int) -> Any:
        return pa.nulls(rows, pa.string()) if self.kind_of(field) is Kind.TEXT else np.full(rows, np.nan)

    @property
    def mean_fields(self) -> list[Field]:
        return fields_in(*self.mean_inputs)

    @property
    def variance_fields(self) -> list[Field]:
        return fields_in(*self._variance_inputs)

    def multipliers(self, level: float, empirical: bool) -> tuple[float, float]:
        """Of the forecast's standard error, for its lower and upper limit."""
        t = t_critical(level, self.covariance.df)
        return self.residuals.tails.at(level) if empirical else (-t, t)

    def centre(self, block: Block) -> Floats:
        """The forecast, whether or not it is defined. For a family it is on the scale of the link."""
        values = self.mean.values(block) + self.design.model.offset(block)
        return np.asarray(
            values + self._remembered(block) * np.nan_to_num(self.ar1.last_residual) if self.ar1 else values
        )

    def coordinates(self, block: Block) -> Floats:
        """The gradient of `centre`, in the basis. An error in the coefficients is in the last residual too."""
        own = self.basis.coordinates(block)
        return own - np.outer(self._remembered(block), self.ar1.last_coordinates) if self.ar1 else own

    def gradients(self, block: Block) -> Floats:
        """Of the predictions, in the basis."""
        coordinates = self.coordinates(block)
        return self._family.slope(self.centre(block))[:, None] * coordinates if self._family else coordinates

    def mean_variances(self, block: Block, gradients: Floats) -> Floats:
        """What the estimates' errors add, given the forecasts' gradients in the basis."""
        variances = self.covariance.variances(gradients) if gradients.shape[1] else np.zeros(len(block))
        if self.effects is None:
            return variances
        # A row at its levels' means has no gradient, and is then uncertain only through the effects.
        variances = np.where(gradients.any(axis=1) | bool(self.covariance.undefined), variances, 0)
        return variances + self.covariance.variance * self.effects.squared_lengths(block)

    def error_variances(self, block: Block, weights: Floats | None = None) -> Floats:
        """Of each row's own error."""
        variances = self.covariance.variance / (
            self._weights(Reasons(len(block)), block) if weights is None else weights
        )
        return variances * (1 - self._remembered(block) ** 2) / (1 - self.ar1.rho**2) if self.ar1 else variances

    def _remembered(self, block: Block) -> Floats:
        """ρʰ for a row h periods after the last fitted one, and zero for any other."""
        if not (self.ar1 and self.history and PERIOD in block.frame.columns) or np.isnan(self.ar1.last_residual):
            return np.zeros(len(block))
        horizons = block.frame.columns[PERIOD] - self.history.periods
        return np.where(horizons > 0, self.ar1.rho ** np.where(horizons > 0, horizons, 1), 0)

    def predict(self, block: Block, level: float, multipliers: tuple[float, float]) -> Predictions:
        reasons, model = Reasons(len(block)), self.design.model
        with np.errstate(all="ignore"):
            find_gaps(reasons, block, self.mean_inputs, model.layout, "")
            for field in self.effect_fields:
                reasons.add(is_missing(block.frame.columns[field]), f"{field.name} is missing")
            for rows, reason in self.effects.gaps(block) if self.effects else ():
                reasons.add(rows, reason)
            prediction = self.centre(block)
            coordinates = self.coordinates(block)
            distances = self.basis.squared_lengths(block)
            reasons.add(~np.isfinite(prediction + distances), "the model is undefined at these values")
            reasons.add(~self.basis.is_estimable(block), "the row breaks a relation that all the fitted rows keep")
            prediction = np.where(reasons.codes < 0, prediction, np.nan)

            mean_variance = dynamic_or(MEAN_VARIANCE, block, self.mean_variances(block, coordinates))
            mean_variance = np.where(reasons.codes < 0, mean_variance, np.nan)
            why = self.covariance.undefined or f"the {self.covariance.kind} variance of this row is undefined"
            reasons.add(np.isnan(mean_variance), f"there are no intervals: {why}")
            margin = t_critical(level, self.covariance.df) * np.sqrt(mean_variance)
            if self._family:
                numbers = through_link(self._family, prediction, np.sqrt(mean_variance), margin)
            else:
                numbers = self._with_intervals(prediction, mean_variance, margin, multipliers, reasons, block)
            for values in numbers.values():
                reasons.add(np.isinf(values), "a result is too large to represent")
        return Predictions(numbers, distances > self.residuals.reach * (1 + 1e-9), reasons)

    @property
    def mean_inputs(self) -> list[Node]:
        spec = self.design.spec
        bent_on = [spec.on] if spec.on and not isinstance(self.mean, LinearPredictor) else []
        return [*spec.equation.predictors, *bent_on]

    @property
    def _family(self) -> "Family | None":
        if not (name := self.design.spec.model_text.family):
            return None
        from regdiag.estimation.glm.result import family_of  # slow to load

        return family_of(named([name]))

    @property
    def _variance_inputs(self) -> list[Node]:
        if self._family:
            return []
        if isinstance(self.weighting, VarianceModel):
            return [variable for term in self.design.variance_layout.terms for variable in term.variables]
        return [*filter(None, [self.design.spec.weights])]

    def _weights(self, reasons: Reasons, block: Block) -> Floats:
        if self.weighting is None or self._family:
            return np.ones(len(block))
        gaps = Reasons(len(block))
        layout = self.design.variance_layout if isinstance(self.weighting, VarianceModel) else Layout(False, [])
        find_gaps(gaps, block, self._variance_inputs, layout, "there is no forecast interval: ")
        weights = self.weighting(block)
        gaps.add(~((weights > 0) & np.isfinite(weights)), "there is no forecast interval: the weight is not positive")
        for code, text in enumerate(gaps.texts):
            reasons.add(gaps.codes == code, text)
        return np.where(gaps.codes < 0, weights, np.nan)

    def _with_intervals(
        self,
        prediction: Floats,
        mean_variance: Floats,
        margin: Floats,
        multipliers: tuple[float, float],
        reasons: Reasons,
        block: Block,
    ) -> dict[str, Floats]:
        weights = self._weights(reasons, block)
        own_variance = self.error_variances(block, weights)
        error_variance = dynamic_or(ERROR_VARIANCE, block, own_variance)
        if ERROR_VARIANCE in block.frame.columns:
            unknown = np.isnan(block.frame.columns[ERROR_VARIANCE]) & ~np.isnan(block.frame.columns[MEAN_VARIANCE])
            reasons.add(unknown, "there is no forecast interval, as an earlier forecast has none")
            error_variance = np.where(unknown, np.nan, error_variance)
        error, forecast_error = np.sqrt(mean_variance), np.sqrt(mean_variance + error_variance)
        numbers = {
            "prediction": prediction,
            "std_error": error,
            "conf_low": prediction - margin,
            "conf_high": prediction + margin,
            "forecast_std_error": forecast_error,
            "forecast_low": prediction + multipliers[0] * forecast_error,
            "forecast_high": prediction + multipliers[1] * forecast_error,
        }
        # Smearing goes by the residuals, so it takes a forecast's larger variance as a smaller weight.
        plain = self.covariance.variance / weights
        shrunk = np.where(error_variance > plain, weights * plain / error_variance, weights)
        response, column, levels = self.design.spec.equation.response, self.response_column, {}
        if column and self.level_fields and all(field in block.frame.columns for field in self.level_fields):
            levels = as_levels(response, column, numbers, multipliers, block)
        return numbers | (levels or with_log_undone(response, self.residuals.smearing, numbers, shrunk))
