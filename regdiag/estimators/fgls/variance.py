"""The model of the variance, from the squared residuals."""

from typing import Any, Self

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.design import Design, Model
from regdiag.engine.columns import extent
from regdiag.engine.plans import Plan, known, total
from regdiag.errors import UserError
from regdiag.estimation.basis import Centred, Values
from regdiag.estimation.linear import fit_linear
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.solution import LinearPredictor
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats

_WIDEST_LOG_RANGE = np.log(1e60)


class VarianceModel(Struct, frozen=True, eq=False):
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
        layout = design.variance_layout
        shift, slopes = (np.array(saved[key], dtype=float).reshape(layout.width) for key in ("shift", "slopes"))
        return cls(
            saved["form"], LinearPredictor(Centred(layout.matrix, shift), saved["level"], slopes), saved["least"]
        )


class VarianceFit(Struct, frozen=True):
    model: VarianceModel
    regression: RegressionFit
    """Of e², or its log, on z."""


class _SquaresModel(Model, frozen=True, eq=False, kw_only=True):
    squares: Values

    def target(self, block: Block) -> Floats:
        return self.squares(block)


def model_variance(fit: RegressionFit, design: Design, form: str, floor: float) -> Plan[VarianceFit]:
    if fit.is_exact:
        raise UserError(f"The model fits exactly, so {option('fgls')} has no variance to model.")
    layout = design.variance_layout
    zero = fit.rounding / np.sqrt(fit.weight_sum)

    def counts(block: Block) -> Floats:
        """The log of a residual that is zero to rounding would be an arbitrary, very large number."""
        return np.where(np.abs(fit.raw_residuals(block)) > zero, 1.0, 0.0)

    def target(block: Block) -> Floats:
        squares = fit.raw_residuals(block) ** 2
        return np.asarray(np.log(np.maximum(squares, zero**2)) if form == "log" else squares)

    model = _SquaresModel(fit.model.equation, layout, squares=target)
    regression = yield from fit_linear(model, counts if form == "log" else None)
    line = regression.solution.line
    if form == "log":
        fitted = yield from extent(line.values)
        if not fitted.high[0] - fitted.low[0] < _WIDEST_LOG_RANGE:
            raise UserError(
                f"{option('fgls', 'log')} gives some rows over 10⁶⁰ times the weight of others, since a far row lies "
                f"beyond its model of the variance. Use {option('skedastic')} with fewer terms, or with their logs."
            )
    variance = VarianceModel(form, line, floor * line.level if form == "linear" else 0.0)
    return VarianceFit(variance, regression)


def rows_floored(variance: VarianceModel) -> Plan[int]:
    if variance.form == "log":
        return known(0)
    return total(lambda block: int((variance.line.values(block) < variance.least).sum()))
