"""Ordinary and weighted least squares."""

import numpy as np

from regdiag.design.design import Model
from regdiag.engine.plans import Plan
from regdiag.errors import UserError
from regdiag.estimation.absorb.absorption import absorption
from regdiag.estimation.basis import Centred, Weighting
from regdiag.estimation.least_squares import solve
from regdiag.estimation.levels import Split
from regdiag.estimation.refinement import refine
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.solution import Solution
from regdiag.formatting import listing
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats
from regdiag.numerics.rank import INPUT_NOISE
from regdiag.records import replace


def solve_linear(model: Model, weighting: Weighting, split: Split | None = None) -> Plan[Solution]:
    layout = model.layout
    if not layout.width:
        advice = (
            "Add a term: absorbed effects are not listed." if model.effects else "Add a term, or keep the intercept."
        )
        raise UserError(f"The formula has no coefficient to estimate. {advice}")
    within = yield from absorption(model.effects, weighting)
    return (yield from solve(layout, model.target, weighting, intercept=layout.intercept, split=split, within=within))


def fit_linear(model: Model, weighting: Weighting) -> Plan[RegressionFit]:
    """Least squares, within the model's absorbed effects if it has any."""
    solution = yield from solve_linear(model, weighting, Split.of(model.layout))
    return fit_of(model, weighting, (yield from refine(solution, model.target, weighting)))


def fit_of(model: Model, weighting: Weighting, solution: Solution) -> RegressionFit:
    """The fit whose regression is `solution`, which has a column for each of the model's."""
    layout, within = model.layout, solution.within
    if within and not solution.basis.rank:
        raise UserError(
            f"The effects of {listing([term.label for term in within.terms])} explain {listing(layout.names)} exactly, "
            f"so there is nothing to estimate. Add a regressor that varies within them, "
            f"or take a term out of {option('absorb')}."
        )
    if not solution.basis.rank:
        raise UserError("Every regressor is zero in all the rows used, so there is nothing to estimate.")
    is_centred = solution.constant is not None or within is not None
    return RegressionFit(
        model,
        layout.names,
        solution.line,
        weighting,
        solution.basis,
        solution,
        k=solution.rank,
        rss=solution.rss,
        tss=solution.centred_tss if is_centred else solution.raw_tss,
        is_centred=is_centred,
        rounding=solution.rounding,
        overall_contrasts=beside_constant(solution.effects, solution.constant),
        remarks=within.remarks() if within else (),
        aliased=[name for name, kept in zip(layout.names, solution.basis.kept, strict=True) if not kept],
    )


def before_demeaning(fit: RegressionFit) -> Plan[Solution]:
    """The fit's solution or, under absorbed effects, one whose columns are the listed regressors less their means."""
    if fit.within is None:
        return fit.solution
    spread = fit.spread
    columns = Centred(fit.solution.basis.columns.raw, spread.mean)
    pooled = yield from solve(columns, fit.raw_residuals, fit.weighting, intercept=False)
    basis = replace(pooled.basis, columns=columns, kept=fit.solution.basis.kept)
    noise = pooled.column_noise + INPUT_NOISE * np.abs(spread.mean) * np.sqrt(pooled.weight_sum)
    return replace(pooled, basis=basis, spread=spread, column_noise=noise)


def beside_constant(effects: Floats, constant: Floats | None) -> tuple[Floats, Floats]:
    """Contrasts for every direction of the basis but the constant's, and their values."""
    if constant is None:
        return np.eye(len(effects)), effects
    contrasts = np.linalg.qr(constant[:, None], mode="complete")[0][:, 1:].T
    return contrasts, contrasts @ effects
