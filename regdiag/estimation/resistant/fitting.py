"""Fits a linear model by the MM-estimate, with the defaults of R's lmrob."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.design import Model
from regdiag.design.sample import Sample
from regdiag.engine.gather import gather, top
from regdiag.engine.plans import Plan, together, total
from regdiag.errors import UserError
from regdiag.estimation.basis import Weighting
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.linear import fit_linear
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.resistant.fit import ResistantFit, derivatives_at, infer_resistant, require_covariance
from regdiag.estimation.resistant.iteration import mm_estimate
from regdiag.estimation.resistant.pilot import pilot_rows
from regdiag.estimation.resistant.problem import MMEstimate, centred_problem
from regdiag.estimation.resistant.search import THOROUGH
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Ints
from regdiag.phrasing import count, listing, percent

if TYPE_CHECKING:
    from regdiag.estimation.estimator import Estimation

MOST_REJECTED_LISTED = 1_000


def fit_resistant(model: Model, weighting: Weighting, choice: CovarianceChoice, seed: int) -> Plan[Estimates]:
    """The fit with its errors. Weights scale the rows by their square roots, as in least squares."""
    require_covariance(choice)
    plain = yield from fit_linear(model, weighting)
    if plain.df_residual < 2:
        raise UserError(
            f"{option('resistant')} cannot tell good rows from bad with {count(plain.n, 'row')} for "
            f"{count(plain.k, 'coefficient')}. Use fewer terms."
        )
    pilot = yield from pilot_rows(plain, seed)
    mm = yield from mm_estimate(centred_problem(plain, pilot), pilot, THOROUGH, seed)
    last = yield from fit_linear(model, mm.weights)
    derivatives, (rows, rejected) = yield from together(derivatives_at(mm, last.basis), _rejected_rows(mm))
    own: dict[str, Any] = {
        "details": {"resistant": {"scale": mm.scale, "rows_rejected": rows, "rejected": rejected}},
        "remarks": [_remark(mm.scale, rows, rejected, plain.n)],
    }
    fit = ResistantFit(**vars(last) | own, mm=mm, derivatives=derivatives)
    return (yield from infer_resistant(fit, choice))


def kept_rows(sample: Sample, estimation: "Estimation") -> tuple[Sample, "Estimation"]:
    """The rows to which a resistant fit gives any weight, with their least-squares fit."""
    fit = estimation.fit
    kept = sample.without(sample.run(rejected_by(fit), "Finding rows"))
    plain = kept.run(fit_linear(fit.model, fit.prior_weighting), "Fitting")
    return kept, replace(
        estimation, estimator=replace(estimation.estimator, resistant=False), fit=plain, own_estimates=None
    )


def rejected_by(fit: RegressionFit) -> Plan[Ints]:
    """The positions of the rows to which a resistant fit gives no weight."""
    weighting = fit.weighting
    assert weighting, "the bisquare's"
    return gather(lambda block: block.positions[weighting(block) == 0])


def _rejected_rows(mm: MMEstimate) -> Plan[tuple[Ints, int]]:
    """The first numbers of the rows of weight zero, and how many such rows there are."""

    def is_rejected(block: Block) -> Bools:
        return np.asarray(mm.room(block) == 0)

    first, rejected = yield from together(
        top(lambda block: -block.frame.rows[is_rejected(block), None].astype(float), MOST_REJECTED_LISTED),
        total(lambda block: int(is_rejected(block).sum())),
    )
    return -first[:, 0].astype(np.int64), rejected


def _remark(scale: float, rows: Ints, rejected: int, n: int) -> str:
    names = [str(row) for row in rows] if rejected <= 10 else [*map(str, rows[:8]), f"{rejected - 8:,} more"]
    which = f"{count(rejected, 'row')} ({percent(rejected / n)}): {listing(names, limit=10)}"
    if not rejected:
        return "The resistant fit rejects no row."
    if not scale:
        return (
            f"Over half of the rows lie exactly on this fit, so it rejects the other {which}. "
            f"If the response is mostly one value, such as zero, these are no bad rows: "
            f"drop {option('resistant')}."
        )
    return f"The resistant fit gives no weight to {which}."
