"""Predictions and intervals for a block of new rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.codebook import level_name
from regdiag.design.design import Design
from regdiag.design.layout import Layout
from regdiag.design.mask import field_name
from regdiag.estimation.basis import Basis, Weighting
from regdiag.estimation.covariance import Covariance
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.fgls import VarianceModel, variance_layout
from regdiag.estimation.least_squares import Line
from regdiag.estimation.regression import Mean
from regdiag.language.syntax import Node, fields_in
from regdiag.numerics.arrays import Bools, Floats, Ints, as_matrix
from regdiag.numerics.distributions import t_critical
from regdiag.phrasing import listing
from regdiag.prediction.residuals import ResidualSummary, log_scale
from regdiag.sources.frame import Field, is_missing


@dataclass(frozen=True)
class Predictions:
    numbers: dict[str, Floats]
    """By JSON field; NaN where undefined."""
    extrapolation: Bools
    reasons: "Reasons"


class Reasons:
    """The first reason, for each row, why something is undefined."""

    def __init__(self, size: int) -> None:
        self.texts: list[str] = []
        self.codes: Ints = np.full(size, -1)

    def add(self, rows: Bools, text: str) -> None:
        if (fresh := rows & (self.codes < 0)).any():
            self.codes[fresh] = len(self.texts)
            self.texts.append(text)


@dataclass(frozen=True)
class Predictor:
    design: Design
    mean: Mean
    basis: Basis
    covariance: Covariance
    weighting: Weighting
    residuals: ResidualSummary

    @classmethod
    def of(cls, design: Design, estimates: Estimates, residuals: ResidualSummary) -> Self:
        return cls(
            design, estimates.fit.mean, estimates.fit.basis, estimates.covariance, estimates.fit.weighting, residuals
        )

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

    def predict(self, block: Block, level: float, multipliers: tuple[float, float]) -> Predictions:
        reasons, model = Reasons(len(block)), self.design.model
        with np.errstate(all="ignore"):
            _find_gaps(reasons, block, self.mean_inputs, model.layout, "")
            prediction = self.mean.values(block) + model.offset(block)
            coordinates = self.basis.coordinates(block)
            distances = self.basis.squared_lengths(block)
            reasons.add(~np.isfinite(prediction + distances), "the model is undefined at these values")
            reasons.add(~self.basis.is_estimable(block), "the row breaks a relation that all the fitted rows keep")
            prediction = np.where(reasons.codes < 0, prediction, np.nan)

            mean_variance = np.where(reasons.codes < 0, self.covariance.variances(coordinates), np.nan)
            why = self.covariance.undefined or f"the {self.covariance.kind} variance of this row is undefined"
            reasons.add(np.isnan(mean_variance), f"there are no intervals: {why}")
            weights = self._weights(reasons, block)
            error, forecast_error = np.sqrt(mean_variance), np.sqrt(mean_variance + self.covariance.variance / weights)
            margin = t_critical(level, self.covariance.df) * error
            numbers = {
                "prediction": prediction,
                "std_error": error,
                "conf_low": prediction - margin,
                "conf_high": prediction + margin,
                "forecast_std_error": forecast_error,
                "forecast_low": prediction + multipliers[0] * forecast_error,
                "forecast_high": prediction + multipliers[1] * forecast_error,
            }
            numbers |= self._on_original_scale(numbers, weights)
            for values in numbers.values():
                reasons.add(np.isinf(values), "a result is too large to represent")
        return Predictions(numbers, distances > self.residuals.reach * (1 + 1e-9), reasons)

    @property
    def mean_inputs(self) -> list[Node]:
        statement = self.design.statement
        bent_on = [statement.on] if statement.on and not isinstance(self.mean, Line) else []
        return [*statement.equation.predictors, *bent_on]

    @property
    def _variance_inputs(self) -> list[Node]:
        if isinstance(self.weighting, VarianceModel):
            return [variable for term in variance_layout(self.design).terms for variable in term.variables]
        return [*filter(None, [self.design.statement.weights])]

    def _weights(self, reasons: Reasons, block: Block) -> Floats:
        if self.weighting is None:
            return np.ones(len(block))
        gaps = Reasons(len(block))
        layout = variance_layout(self.design) if isinstance(self.weighting, VarianceModel) else Layout(False, [])
        _find_gaps(gaps, block, self._variance_inputs, layout, "there is no forecast interval: ")
        weights = self.weighting(block)
        gaps.add(~((weights > 0) & np.isfinite(weights)), "there is no forecast interval: the weight is not positive")
        for code, text in enumerate(gaps.texts):
            reasons.add(gaps.codes == code, text)
        return np.where(gaps.codes < 0, weights, np.nan)

    def _on_original_scale(self, numbers: dict[str, Floats], weights: Floats) -> dict[str, Floats]:
        scale, rule = log_scale(self.design.statement.equation.response), self.residuals.smearing
        if not (scale and rule):
            return {}
        median = np.exp(scale * numbers["prediction"])
        smearing = np.exp(np.outer(1 / np.sqrt(weights), rule.nodes)) @ (rule.weights / rule.weights.sum())
        return {
            "original_median": median,
            "original_mean": median * smearing,
            "original_low": np.exp(scale * numbers["forecast_low"]),
            "original_high": np.exp(scale * numbers["forecast_high"]),
        }


def _find_gaps(reasons: Reasons, block: Block, inputs: list[Node], layout: Layout, prefix: str) -> None:
    for field in fields_in(*inputs):
        reasons.add(is_missing(block.frame.columns[field]), f"{prefix}{field_name(field)} is missing")
    for factor in {factor.variable.text: factor for term in layout.terms for factor in term.factors}.values():
        name = factor.variable.text
        if factor.levels:
            known = listing([level_name(level) for level in factor.levels[:6]], limit=6, conjunction="or")
            known = f" (not {known})" if len(factor.levels) <= 6 else ""
            reasons.add(factor.codes(block) < 0, f"{prefix}{name} has a level that no fitted row has{known}")
        else:
            is_finite = np.all(np.isfinite(as_matrix(block.values(factor.variable))), axis=1)
            reasons.add(~is_finite, f"{prefix}{name} is infinite or undefined")
