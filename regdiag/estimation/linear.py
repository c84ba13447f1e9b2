"""Ordinary and weighted least squares."""

import numpy as np

from regdiag.design.design import Model
from regdiag.engine.plans import Plan
from regdiag.errors import UserError
from regdiag.estimation.basis import Weighting
from regdiag.estimation.least_squares import Solution, solve
from regdiag.estimation.levels import Split
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Floats


def solve_linear(model: Model, weighting: Weighting, split: Split | None = None) -> Plan[Solution]:
    layout = model.layout
    if not layout.width:
        raise UserError("The formula has no coefficient to estimate. Add a term, or keep the intercept.")
    return solve(layout, model.target, weighting, intercept=layout.intercept, split=split)


def fit_linear(model: Model, weighting: Weighting) -> Plan[RegressionFit]:
    layout, solution = model.layout, (yield from solve_linear(model, weighting, Split.of(model.layout)))
    if not solution.basis.rank:
        raise UserError("Every regressor is zero in all the rows used, so there is nothing to estimate.")
    is_centred = solution.constant is not None
    return RegressionFit(
        model,
        layout.names,
        solution.line,
        weighting,
        solution.basis,
        solution,
        k=solution.basis.rank,
        rss=solution.rss,
        tss=solution.centred_tss if is_centred else solution.raw_tss,
        is_centred=is_centred,
        rounding=solution.rounding,
        slopes=beside_constant(solution.effects, solution.constant),
        aliased=[name for name, kept in zip(layout.names, solution.basis.kept, strict=True) if not kept],
    )


def beside_constant(effects: Floats, constant: Floats | None) -> tuple[Floats, Floats]:
    """Contrasts for every direction of the basis but the constant's, and their values."""
    if constant is None:
        return np.eye(len(effects)), effects
    contrasts = np.linalg.qr(constant[:, None], mode="complete")[0][:, 1:].T
    return contrasts, contrasts @ effects
