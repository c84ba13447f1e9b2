"""Fits a linear model by the MM-estimate, with the defaults of R's lmrob."""

from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import asdict

from regdiag.design.blocks import Block
from regdiag.design.sample import Sample
from regdiag.engine.gather import gather, top
from regdiag.engine.plans import Plan, together, total
from regdiag.errors import UserError
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.estimator import Estimator
from regdiag.estimation.linear import fit_linear
from regdiag.estimation.mm.iteration import mm_estimate
from regdiag.estimation.mm.pilot import pilot_rows
from regdiag.estimation.mm.problem import MMEstimate, centred_problem
from regdiag.estimation.mm.search import THOROUGH
from regdiag.estimation.plots import Shown, freed, line_through_origin, linear_figures
from regdiag.estimation.result import Estimation, Problem, Show
from regdiag.estimators.least_squares import LeastSquares
from regdiag.estimators.least_squares.fitting import LeastSquaresEstimation
from regdiag.estimators.resistant.fit import ResistantFit, derivatives_at, infer_resistant
from regdiag.figures import Figure, Plot
from regdiag.formatting import count, listing, percent
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Ints
from regdiag.records import replace

_MOST_LISTED = 1_000


class ResistantEstimation(Estimation, frozen=True, eq=False):
    fit: ResistantFit
    first_rejected: Ints
    """The numbers of the first rows of weight zero."""
    rejected_count: int

    scale_name = "Resistant residual scale"

    @classmethod
    def of(cls, estimator: Estimator, problem: Problem) -> Plan[Estimation]:
        """Weights scale the rows by their square roots, as in least squares."""
        plain = yield from fit_linear(problem.model, problem.weighting)
        if plain.df_residual < 2:
            raise UserError(
                f"{estimator.mention} cannot tell good rows from bad with {count(plain.n, 'row')} for "
                f"{count(plain.k, 'coefficient')}. Use fewer terms."
            )
        pilot = yield from pilot_rows(plain, estimator.seed)
        mm = yield from mm_estimate(centred_problem(plain, pilot), pilot, THOROUGH, estimator.seed)
        last = yield from fit_linear(problem.model, mm.weights)
        derivatives, (rows, rejected) = yield from together(derivatives_at(mm, last.basis), _rejected_rows(mm))
        last = replace(last, remarks=[_remark(mm.scale, rows, rejected, plain.n)])
        return cls(estimator, problem, ResistantFit(**asdict(last), mm=mm, derivatives=derivatives), rows, rejected)

    def estimates(self, choice: CovarianceChoice | None = None) -> Plan[Estimates]:
        return infer_resistant(self.fit, choice or self.estimator.covariance)

    def rejected(self) -> Plan[Ints]:
        mm = self.fit.mm
        return gather(lambda block: block.positions[mm.root_weights(block) == 0])

    def kept(self, sample: Sample) -> tuple[Sample, Estimation]:
        rows = sample.without(sample.run(self.rejected(), "Finding rows"))
        plan = LeastSquaresEstimation.of(
            LeastSquares(self.estimator.options), self.problem._replace(n=rows.n, near=None)
        )
        return rows, rows.run(plan, "Fitting")

    @property
    def fields(self) -> dict[str, Any]:
        rejected = {"rows_rejected": self.first_rejected, "rejected": self.rejected_count}
        return {"resistant": {"scale": self.fit.mm.scale, **rejected}}

    def figures(self, sample: Sample, estimates: Estimates, show: Show) -> tuple[list[Figure], str]:
        shown = show()
        return linear_figures(estimates, self.estimator.level, shown, partial(_added_variable, shown, self.fit))


def _rejected_rows(mm: MMEstimate) -> Plan[tuple[Ints, int]]:
    """The first numbers of the rows of weight zero, and how many such rows there are."""

    def is_rejected(block: Block) -> Bools:
        return np.asarray(mm.root_weights(block) == 0)

    first, rejected = yield from together(
        top(lambda block: -block.frame.rows[is_rejected(block), None].astype(float), _MOST_LISTED),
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


def _added_variable(shown: Shown, fit: ResistantFit, column: int) -> Plot:
    """Unweighted, since the bisquare's weights would put the rejected rows at the origin."""
    rows, name, slope = shown.rows, fit.names[column], fit.coefficients[column]
    x = freed(fit.basis.coordinates(rows), fit, column)
    points = shown.marking(x, slope * x + fit.raw_residuals(rows), fit.mm.root_weights(rows) == 0)
    y_label = f"{fit.model.equation.response.text} | others"
    return Plot(f"Added variable: {name}", f"{name} | others", y_label, [*points, line_through_origin(x, slope)])
