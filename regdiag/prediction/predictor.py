"""Predictions and intervals for a block of new rows."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from msgspec import Struct, field

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.design.layout import Layout
from regdiag.design.sample import Sample
from regdiag.errors import UserError
from regdiag.estimation.basis import Basis
from regdiag.estimation.covariance import Covariance
from regdiag.estimation.estimated_effects import EstimatedEffects
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.forecaster import Distribution, ErrorMemory, Forecaster
from regdiag.estimation.result import Estimation, forecaster_of
from regdiag.estimation.solution import LinearPredictor
from regdiag.estimators import named
from regdiag.language.syntax import Node, fields_in
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Floats
from regdiag.numerics.distributions import t_critical
from regdiag.prediction.fitted_rows import FittedRows
from regdiag.prediction.gaps import Gaps, find_gaps
from regdiag.prediction.history import History, history_of
from regdiag.prediction.population import FORECAST, Regressor, regressors_of
from regdiag.prediction.responses import is_differenced, lagged_response, solved
from regdiag.prediction.scales import (
    ERROR_VARIANCE,
    MEAN_VARIANCE,
    as_levels,
    dynamic_or,
    log_scale,
    through_link,
    with_log_undone,
)
from regdiag.prediction.tails import Tails
from regdiag.records import replace
from regdiag.sources.frame import PERIOD, Field, Kind, Role, is_missing
from regdiag.sources.options import ReadOptions
from regdiag.traits import Trait


class Predictions(NamedTuple):
    numbers: dict[str, Floats]
    """By JSON field; NaN where undefined."""
    extrapolation: Bools
    gaps: Gaps
    values: Mapping[str, Floats]
    """Of the forecast and each regressor."""
    error_variances: Floats
    """Of each row's own error."""
    spreads: Floats
    """The factor by which adaptive intervals have scaled that error."""
    miss_chances: Floats
    """Of an outcome beyond the forecast limits."""
    is_new_level: Bools | None = None
    """Under a random intercept: whether no fitted row has the row's level."""


class Predictor(Struct, frozen=True, dict=True):
    design: Design
    estimator: Sequence[str]
    """Its names, from the outermost."""
    state: Mapping[str, Any]
    """The estimator's own, from which the forecaster is made."""
    forecaster: Forecaster
    covariance: Covariance
    fitted_rows: FittedRows
    effects: EstimatedEffects | None = None
    history: History | None = None
    clusters: tuple[Field, ...] = ()
    """The columns within whose levels errors may be correlated. Only a backtest reads them."""
    reading: ReadOptions = field(default_factory=ReadOptions)
    """What a saved fit was told of its values, as opposed to its file."""
    level: float = 0.95
    interval: str = "normal"

    @classmethod
    def of(cls, sample: Sample, estimation: Estimation, estimates: Estimates, fitted_rows: FittedRows) -> Self:
        fit, design, state = estimates.fit, sample.design, estimation.state(sample)
        plain = Forecaster(fit.mean, fit.basis_for_new_rows, fit.prior_weighting)
        return cls(
            design,
            estimation.estimator.names,
            state,
            forecaster_of(estimation.estimator, plain, state, design),
            estimates.covariance,
            fitted_rows,
            EstimatedEffects.of(fit.solution),
            history_of(sample),
            tuple(design.spec.clusters),
        )

    def has(self, trait: Trait) -> bool:
        return trait in self._traits

    @cached_property
    def _traits(self) -> frozenset[Trait]:
        """With any that the fitted rows settled."""
        return named(self.estimator, self.state.get("options")).traits

    @property
    def basis(self) -> Basis:
        return self.forecaster.basis

    @property
    def ar1(self) -> ErrorMemory | None:
        return self.forecaster.memory

    def with_intervals(self, level: float, interval: str | None) -> Self:
        """Refuses those that this fit cannot give."""
        asked = option("interval", interval)
        if (interval == "empirical" and self.has(Trait.LINK)) or (interval == "adaptive" and self.has(Trait.BINARY)):
            raise UserError(f"{asked} cannot go with {option('family', self.estimator[0])}, which has no such errors.")
        if interval not in (None, "normal") and self.has(Trait.QUANTILE):
            raise UserError(f"{asked} cannot go with {option('quantile')}, whose prediction is itself such a limit.")
        if interval == "adaptive" and not self.fitted_rows.spread:
            raise UserError(f"{asked} needs a model of the spread, which this older saved fit lacks. Fit it again.")
        if (chosen := replace(self, level=level, interval=interval or "normal")).interval != "normal":
            chosen.tails.at(level)
        return chosen

    @property
    def has_forecast_intervals(self) -> bool:
        return self.has_added_errors or self.interval == "adaptive" or bool(self.distribution)

    @property
    def distribution(self) -> Distribution | None:
        """If the forecast limits are its quantiles, and not multiples of a standard error."""
        return self.forecaster.distribution if self.interval == "normal" else None

    @property
    def has_added_errors(self) -> bool:
        """Whether an outcome is its forecast plus an error of mean zero, whose spread the fit has measured."""
        return not (self.has(Trait.LINK) or self.has(Trait.QUANTILE))

    @property
    def tails(self) -> Tails:
        """Of the fitted rows' errors, each over what stands for its forecast's standard error."""
        spread = self.fitted_rows.spread
        return spread.tails if spread and self.interval == "adaptive" else self.fitted_rows.tails

    @property
    def dispersion(self) -> float:
        """Of counts, beside the variances that `predict` gives."""
        return 1.0 if self.interval == "adaptive" else self.fitted_rows.dispersion

    @cached_property
    def multipliers(self) -> tuple[float, float]:
        """Of the forecast's standard error, for its lower and upper limit."""
        t = t_critical(self.level, self.covariance.df)
        return (-t, t) if self.interval == "normal" else self.tails.at(self.level)

    @cached_property
    def regressors(self) -> dict[str, Regressor]:
        return regressors_of(self.design)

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
        spec = self.design.spec
        return list(dict.fromkeys([*(field for term in spec.absorbed for field in term), *filter(None, [spec.random])]))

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

    def centre(self, block: Block) -> Floats:
        """The forecast, whether or not it is defined. For a family it is on the scale of the link."""
        values = self.forecaster.mean.values(block) + self.design.model.offset(block)
        if levels := self.forecaster.levels:
            values = values + levels.shifts(block)
        return np.asarray(
            values + self._remembered(block) * np.nan_to_num(self.ar1.last_residual) if self.ar1 else values
        )

    def coordinates(self, block: Block) -> Floats:
        """The gradient of `centre`, in the basis. An error in the coefficients is in the last residual too."""
        own = self.basis.coordinates(block)
        if levels := self.forecaster.levels:
            return own - levels.pulls(block)
        return own - np.outer(self._remembered(block), self.ar1.last_coordinates) if self.ar1 else own

    def gradients(self, block: Block) -> Floats:
        """Of the predictions, in the basis."""
        coordinates, link = self.coordinates(block), self.forecaster.link
        return link.slope(self.centre(block))[:, None] * coordinates if link else coordinates

    def mean_variances(self, block: Block, gradients: Floats) -> Floats:
        """What the estimates' errors add, given the forecasts' gradients in the basis."""
        variances = self.covariance.variances(gradients) if gradients.shape[1] else np.zeros(len(block))
        if levels := self.forecaster.levels:
            return variances + self.covariance.variance * levels.doubts(block)
        if self.effects is None:
            return variances
        # A row at its levels' means has no gradient, and is then uncertain only through the effects.
        variances = np.where(gradients.any(axis=1) | bool(self.covariance.undefined), variances, 0)
        return variances + self.covariance.variance * self.effects.squared_lengths(block)

    def error_variances(self, block: Block, weights: Floats | None = None) -> Floats:
        """Of each row's own error."""
        if link := self.forecaster.link:
            return link.variance(self.centre(block))
        variances = self.covariance.variance / (self._weights(Gaps(len(block)), block) if weights is None else weights)
        return variances * (1 - self._remembered(block) ** 2) / (1 - self.ar1.rho**2) if self.ar1 else variances

    def _remembered(self, block: Block) -> Floats:
        """ρʰ for a row h periods after the last fitted one, and zero for any other."""
        if not (self.ar1 and self.history and PERIOD in block.frame.columns) or np.isnan(self.ar1.last_residual):
            return np.zeros(len(block))
        horizons = block.frame.columns[PERIOD] - self.history.periods
        return np.where(horizons > 0, self.ar1.rho ** np.where(horizons > 0, horizons, 1), 0)

    def predict(self, block: Block) -> Predictions:
        gaps, link = Gaps(len(block)), self.forecaster.link
        with np.errstate(all="ignore"):
            centre, mean_variances = self._centre_and_variance(gaps, block)
            error = np.sqrt(mean_variances + self._nuisance_variances(centre, block))
            margin = t_critical(self.level, self.covariance.df) * error
            numbers = {
                "prediction": centre,
                "std_error": error,
                "conf_low": centre - margin,
                "conf_high": centre + margin,
            }
            numbers = through_link(link, centre, error, margin) if link else numbers
            values = {
                FORECAST: numbers["prediction"],
                **{term: self.regressors[term].values(block) for term in self.regressors},
            }
            spread = self.fitted_rows.spread if self.interval == "adaptive" else None
            spreads, weights = spread.at(values) if spread else np.ones(len(block)), self._weights(gaps, block)
            variances = self._dynamic_variances(gaps, block, self.error_variances(block, weights))
            numbers |= self._forecast_limits(numbers, variances, spreads)
            miss_chances = np.full(len(block), 1 - self.level)
            if self.distribution:
                limits = self.distribution.limits(centre, mean_variances, self.level)
                numbers["forecast_low"], numbers["forecast_high"], miss_chances = limits
            if not link:
                numbers |= self._on_original_scale(numbers, variances, weights, spreads, block)
            for column in numbers.values():
                gaps.add(np.isinf(column), "a result is too large to represent")
            is_far = self.fitted_rows.are_beyond(self.basis.squared_lengths(block), values)
            is_new = levels.codes(block) < 0 if (levels := self.forecaster.levels) else None
            return Predictions(numbers, is_far, gaps, values, variances * spreads**2, spreads, miss_chances, is_new)

    @property
    def mean_inputs(self) -> list[Node]:
        spec = self.design.spec
        bent_on = [spec.on] if spec.on and not isinstance(self.forecaster.mean, LinearPredictor) else []
        return [*spec.equation.predictors, *spec.slope_variables, *bent_on]

    @property
    def _variance_inputs(self) -> list[Node]:
        if layout := self.forecaster.variance_layout:
            return [variable for term in layout.terms for variable in term.variables]
        return [*filter(None, [self.design.spec.weights])] if self.forecaster.weighting else []

    def _centre_and_variance(self, gaps: Gaps, block: Block) -> tuple[Floats, Floats]:
        find_gaps(gaps, block, self.mean_inputs, self.design.model.layout, "")
        for column in self.effect_fields:
            gaps.add(is_missing(block.frame.columns[column]), f"{column.name} is missing")
        for rows, reason in self.effects.gaps(block) if self.effects else ():
            gaps.add(rows, reason)
        centre = self.centre(block)
        gaps.add(~np.isfinite(centre + self.basis.squared_lengths(block)), "the model is undefined at these values")
        if self.has(Trait.QUANTILE) and ERROR_VARIANCE in block.frame.columns:
            builds = block.frame.columns[ERROR_VARIANCE] > self.covariance.variance * (1 + 1e-9)
            gaps.add(builds, "a lag is unknown, and an earlier quantile cannot stand in for it")
        gaps.add(~self.basis.is_estimable(block), "the row breaks a relation that all the fitted rows keep")
        variances = dynamic_or(MEAN_VARIANCE, block, self.mean_variances(block, self.coordinates(block)))
        centre, variances = (np.where(gaps.codes < 0, column, np.nan) for column in (centre, variances))
        why = self.covariance.undefined or f"the {self.covariance.kind} variance of this row is undefined"
        gaps.add(np.isnan(variances), f"there are no intervals: {why}")
        return centre, variances

    def _nuisance_variances(self, centre: Floats, block: Block) -> Floats | float:
        nuisance, link = self.forecaster.nuisance, self.forecaster.link
        return nuisance.added_variances(link, centre, self.coordinates(block)) if nuisance and link else 0.0

    def _weights(self, gaps: Gaps, block: Block) -> Floats:
        if (weighting := self.forecaster.weighting) is None:
            return np.ones(len(block))
        own = Gaps(len(block))
        layout = self.forecaster.variance_layout or Layout(False, [])
        find_gaps(own, block, self._variance_inputs, layout, "there is no forecast interval: ")
        weights = weighting(block)
        own.add(~((weights > 0) & np.isfinite(weights)), "there is no forecast interval: the weight is not positive")
        for code, reason in enumerate(own.reasons):
            gaps.add(own.codes == code, reason)
        return np.where(own.codes < 0, weights, np.nan)

    def _dynamic_variances(self, gaps: Gaps, block: Block, own: Floats) -> Floats:
        """With the errors of the earlier forecasts on which a row builds."""
        if ERROR_VARIANCE not in (columns := block.frame.columns):
            return own
        unknown = np.isnan(columns[ERROR_VARIANCE]) & ~np.isnan(columns[MEAN_VARIANCE])
        gaps.add(unknown, "there is no forecast interval, as an earlier forecast has none")
        return np.where(unknown, np.nan, dynamic_or(ERROR_VARIANCE, block, own))

    def _forecast_limits(self, numbers: dict[str, Floats], variances: Floats, spreads: Floats) -> dict[str, Floats]:
        error = np.sqrt(numbers["std_error"] ** 2 + variances * spreads**2)
        error = error if self.has_forecast_intervals else np.full(len(error), np.nan)
        low, high = numbers["prediction"] + self._row_multipliers(numbers["prediction"]) * error
        if distribution := self.forecaster.distribution:
            low, high = distribution.observed(low), distribution.observed(high)
        if self.has(Trait.COUNTS) or self.has(Trait.SHARES):
            low, high = np.clip([low, high], 0, 1 if self.has(Trait.SHARES) else np.inf)
        return {"forecast_std_error": error, "forecast_low": low, "forecast_high": high}

    def _row_multipliers(self, forecasts: Floats) -> Floats:
        if self.interval == "adaptive" and (spread := self.fitted_rows.spread):
            return spread.multipliers(forecasts, self.level)
        return np.array(self.multipliers)[:, None]

    def _on_original_scale(
        self, numbers: dict[str, Floats], variances: Floats, weights: Floats, spreads: Floats, block: Block
    ) -> dict[str, Floats]:
        response, column = self.design.spec.equation.response, self.response_column
        if column and self.level_fields and all(lag in block.frame.columns for lag in self.level_fields):
            if self.has(Trait.QUANTILE):
                return {"original_quantile": solved(response, column, numbers["prediction"], block)}
            return as_levels(response, column, numbers, self._row_multipliers(numbers["prediction"]), spreads, block)
        if self.has(Trait.QUANTILE):
            scale = log_scale(response)
            return {"original_quantile": np.exp(scale * numbers["prediction"])} if scale else {}
        # Smearing goes by the residuals, so it takes a forecast's larger variance as a smaller weight.
        plain = self.covariance.variance / weights
        shrunk = np.where(variances > plain, weights * plain / variances, weights)
        original = with_log_undone(response, self.fitted_rows.smearing, numbers, shrunk)
        if (levels := self.forecaster.levels) and (scale := log_scale(response)) and original:
            original["original_mean"] *= np.exp(scale**2 * self.covariance.variance * levels.doubts(block) / 2)
        return original
