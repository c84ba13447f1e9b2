"""Feasible generalised least squares: model the variance from the residuals, and refit with its inverse as weights."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.design import Design, Model
from regdiag.design.layout import Layout
from regdiag.engine.columns import extent
from regdiag.engine.plans import Plan, known, together, total
from regdiag.errors import UserError
from regdiag.estimation.basis import Centred, Values
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates, infer
from regdiag.estimation.linear import fit_linear
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.solution import LinearPredictor
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, lengths, ratio

DEFAULT_FLOOR = 0.1

MAX_ITERATIONS = 200
_SETTLED = 1e-8  # in standard errors
_WIDEST_LOG_RANGE = np.log(1e60)


@dataclass(frozen=True)
class FglsChoice:
    form: str
    floor: float = DEFAULT_FLOOR
    iterate: bool = False


@dataclass(frozen=True, eq=False)
class VarianceModel:
    """Called with a block, it gives the weights 1/σ̃²."""

    form: str
    line: LinearPredictor
    least: float
    """The floor under the linear form's variances."""

    def __call__(self, block: Block) -> Floats:
        def weights() -> Floats:
            index = self.line.values(block)
            with np.errstate(over="ignore"):
                return np.asarray(np.exp(-index) if self.form == "log" else 1 / np.maximum(index, self.least))

        return block.remember(self, weights)

    def to_json(self) -> dict[str, Any]:
        line = self.line
        shape = {"shift": line.columns.shift, "level": line.level, "slopes": line.slopes}
        return {"form": self.form, "least": self.least, **shape}

    @classmethod
    def from_json(cls, saved: dict[str, Any], design: Design) -> Self:
        layout = variance_layout(design)
        shift, slopes = (np.array(saved[key], dtype=float).reshape(layout.width) for key in ("shift", "slopes"))
        return cls(
            saved["form"], LinearPredictor(Centred(layout.matrix, shift), saved["level"], slopes), saved["least"]
        )


@dataclass(frozen=True)
class VarianceFit:
    model: VarianceModel
    regression: RegressionFit
    """Of e², or its log, on z."""


@dataclass(frozen=True, eq=False)
class _SquaresModel(Model):
    squares: Values = field(kw_only=True)

    def target(self, block: Block) -> Floats:
        return self.squares(block)


@dataclass(frozen=True)
class Fgls:
    unweighted: RegressionFit
    variance: VarianceFit
    rows_floored: int
    iterations: int


def variance_layout(design: Design) -> Layout:
    """A constant and z."""
    return Layout(True, (design.skedastic or design.regressors).terms)


def has_settled(earlier: RegressionFit, fit: RegressionFit) -> bool:
    errors = lengths(fit.bread.T) * np.sqrt(fit.variance)
    change = np.abs(fit.mean.coefficients - earlier.mean.coefficients)
    return bool((change <= _SETTLED * errors + 256 * fit.basis.noise * np.abs(fit.mean.coefficients)).all())


def model_variance(fit: RegressionFit, design: Design, choice: FglsChoice) -> Plan[VarianceFit]:
    if fit.is_exact:
        raise UserError(f"The model fits exactly, so {option('fgls')} has no variance to model.")
    layout = variance_layout(design)
    zero = fit.rounding / np.sqrt(fit.weight_sum)

    def counts(block: Block) -> Floats:
        """The log of a residual that is zero to rounding would be an arbitrary, very large number."""
        return np.where(np.abs(fit.raw_residuals(block)) > zero, 1.0, 0.0)

    def target(block: Block) -> Floats:
        squares = fit.raw_residuals(block) ** 2
        return np.asarray(np.log(np.maximum(squares, zero**2)) if choice.form == "log" else squares)

    model = _SquaresModel(fit.model.equation, layout, squares=target)
    regression = yield from fit_linear(model, counts if choice.form == "log" else None)
    line = regression.solution.line
    if choice.form == "log":
        fitted = yield from extent(line.values)
        if not fitted.high[0] - fitted.low[0] < _WIDEST_LOG_RANGE:
            raise UserError(
                f"{option('fgls', 'log')} gives some rows over 10⁶⁰ times the weight of others, since a far row lies "
                f"beyond its model of the variance. Use {option('skedastic')} with fewer terms, or with their logs."
            )
    variance = VarianceModel(choice.form, line, choice.floor * line.level if choice.form == "linear" else 0.0)
    return VarianceFit(variance, regression)


def rows_floored(variance: VarianceModel) -> Plan[int]:
    if variance.form == "log":
        return known(0)
    return total(lambda block: int((variance.line.values(block) < variance.least).sum()))


@dataclass(frozen=True)
class Gain:
    """The fits without and with the weights, under one covariance."""

    unweighted: Estimates
    weighted: Estimates

    @property
    def ratios(self) -> Floats:
        """Of each standard error with the weights to that without."""
        return ratio(self.weighted.std_errors, self.unweighted.std_errors)

    @property
    def median_ratio(self) -> float:
        return np.nan if np.isnan(self.ratios).all() else float(np.nanmedian(self.ratios))


def gain_from_weights(fgls: Fgls, weighted: Estimates, choice: CovarianceChoice) -> Plan[Gain]:
    """Classical errors of the unweighted fit are invalid in the very case that FGLS is for, so hc1 stands in."""
    robust = choice if choice.is_robust else CovarianceChoice("hc1")
    again = known(weighted) if choice.is_robust else infer(weighted.fit, robust)
    return Gain(*(yield from together(infer(fgls.unweighted, robust), again)))
