"""Feasible generalised least squares: model the variance from the residuals, and refit with its inverse as weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.design.layout import Layout
from regdiag.engine.plans import Plan, known, total
from regdiag.errors import UserError
from regdiag.estimation.basis import Centred
from regdiag.estimation.least_squares import Line, solve
from regdiag.estimation.regression import RegressionFit
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, lengths

DEFAULT_FLOOR = 0.1

MAX_ITERATIONS = 200
_SETTLED = 1e-8  # in standard errors


@dataclass(frozen=True)
class FglsChoice:
    form: str
    floor: float = DEFAULT_FLOOR
    iterate: bool = False


@dataclass(frozen=True, eq=False)
class VarianceModel:
    """Called with a block, it gives the weights 1/σ̃²."""

    form: str
    line: Line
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
        return cls(saved["form"], Line(Centred(layout.matrix, shift), saved["level"], slopes), saved["least"])


@dataclass(frozen=True)
class VarianceFit:
    model: VarianceModel
    names: Sequence[str]
    coefficients: Floats
    """NaN where aliased."""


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

    solution = yield from solve(layout, target, counts if choice.form == "log" else None, intercept=True)
    line = solution.line
    variance = VarianceModel(choice.form, line, choice.floor * line.level if choice.form == "linear" else 0.0)
    return VarianceFit(variance, layout.names, np.where(solution.basis.kept, line.coefficients, np.nan))


def rows_floored(variance: VarianceModel) -> Plan[int]:
    if variance.form == "log":
        return known(0)
    return total(lambda block: int((variance.line.values(block) < variance.least).sum()))
