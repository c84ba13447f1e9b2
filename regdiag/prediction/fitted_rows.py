"""What predictions and backtests need to know of the fitted rows, in a size that does not grow with them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.design.sample import Sample
from regdiag.engine.gather import gather
from regdiag.engine.plans import Plan, all_of, scan, summary, together, total
from regdiag.estimation.glm.families import Family
from regdiag.estimation.regression import RegressionFit
from regdiag.language.syntax import fields_in
from regdiag.numerics.arrays import Floats, Ints, side_by_side
from regdiag.numerics.hashing import uniform_at
from regdiag.numerics.quadrature import GaussRule
from regdiag.prediction.population import FORECAST, Bins, Regressor, regressors_of
from regdiag.prediction.scales import log_scale
from regdiag.prediction.spread import Spread
from regdiag.prediction.tails import Tails
from regdiag.records import replace

_MOST_RESIDUALS = 250_000
_MOST_ROWS = 50_000
_MOST_CELLS = 4_000_000
_ROUNDING = 1e-9


class Ellipsoid(Struct, frozen=True):
    """Round the fitted rows' continuous regressors alone, so that no rare category can stretch it."""

    terms: Sequence[str]
    centre: Floats
    whitener: Floats
    reach: float = 0.0

    @classmethod
    def round(cls, values: Mapping[str, Floats]) -> Self:
        rows = side_by_side(*values.values())
        centre, scale = rows.mean(axis=0), rows.std(axis=0)
        standardised = (rows - centre) / scale
        variances, directions = np.linalg.eigh(standardised.T @ standardised / len(rows))
        kept = variances > 1e-8
        ellipsoid = cls(list(values), centre, directions[:, kept] / np.sqrt(variances[kept]) / scale[:, None])
        return replace(ellipsoid, reach=float(ellipsoid.squared_distances(values).max()))

    def squared_distances(self, values: Mapping[str, Floats]) -> Floats:
        coordinates = (side_by_side(*(values[term] for term in self.terms)) - self.centre) @ self.whitener
        return np.asarray(np.einsum("ij,ij->i", coordinates, coordinates))


class FittedRows(Struct, frozen=True):
    """Fits that were saved before version 3 lack the fields that have defaults."""

    reach: float
    """The largest x'(X'WX)⁻¹x of a fitted row."""
    tails: Tails
    """Of the studentized residuals. A family has none."""
    smearing: GaussRule | None
    """For a log response: stands in for the weighted residuals, as natural logs."""
    unscored: int
    """The rows with an outcome that the fit dropped, apart from those that came too early for their lags."""
    ellipsoid: Ellipsoid | None = None
    """Only beside categories."""
    population: Mapping[str, Bins] | None = None
    """Of the forecast, and of the regressors that are not calendar terms."""
    spread: Spread | None = None
    dispersion: float = 1.0
    """Of counts: the mean square of Pearson's residuals."""

    def are_beyond(self, leverages: Floats, values: Mapping[str, Floats]) -> np.ndarray:
        """Whether each new row lies farther out than any fitted one."""
        is_far = leverages > self.reach * (1 + _ROUNDING)
        if self.ellipsoid:
            is_far |= self.ellipsoid.squared_distances(values) > self.ellipsoid.reach * (1 + _ROUNDING)
        return np.asarray(is_far)


def summarise_fitted_rows(
    sample: Sample, fit: RegressionFit, level: float = 0.95, *, exact_tails: bool = False
) -> Plan[FittedRows]:
    """The tails cover a grid of levels and `level`, from a sample if the rows are many; or else `level` alone."""
    design, counts = sample.design, sample.row_counts
    link, regressors = fit.link, regressors_of(design)
    size = min(_MOST_ROWS, _MOST_CELLS // (len(regressors) + 2))

    def reach(block: Block) -> float:
        return float(fit.basis_for_new_rows.squared_lengths(block).max())

    def residuals(block: Block) -> Floats:
        if not link:
            return block.remember((fit, "studentized"), lambda: fit.studentized(block))
        with np.errstate(all="ignore"):
            return np.asarray(fit.raw_residuals(block) / np.sqrt(link.variance(fit.linear_predictor(block))))

    def drawn_rows(block: Block) -> Floats:
        drawn = _drawn(block, size, fit.n)
        if not len(drawn):
            return np.empty((0, len(regressors) + 2))
        rows = block if len(drawn) == len(block) else block.at(drawn)
        values = (regressor.values(rows) for regressor in regressors.values())
        return side_by_side(residuals(rows) if link else residuals(block)[drawn], fit.fitted(rows), *values)

    def tails() -> Plan[Tails]:
        if link:
            return Tails.on_a_grid(np.empty(0), level)
        if exact_tails:
            return (yield from Tails.exactly_at(lambda block: _finite(residuals(block)), level))
        drawn = yield from gather(lambda block: _finite(residuals(block)[_drawn(block, _MOST_RESIDUALS, fit.n)]))
        return Tails.on_a_grid(drawn, level)

    plans: list[Plan[Any]] = [scan(reach, max), tails(), _smearing(fit), gather(drawn_rows)]
    farthest, found_tails, smearing, rows = yield from all_of(plans)
    scores, values = rows[:, 0], dict(zip([FORECAST, *regressors], np.asfortranarray(rows[:, 1:]).T, strict=True))
    population = _population(design, regressors, values)
    spread, dispersion = None, 1.0
    if not (isinstance(link, Family) and link.is_binary):
        is_finite = np.isfinite(scores)
        is_scored = slice(None) if is_finite.all() else is_finite  # a slice spares a copy of every column
        scores, scored = scores[is_scored], {term: values[term][is_scored] for term in population}
        dispersion = float(np.mean(scores**2)) if link and scores.any() else 1.0
        # Left in the tails, the dispersion would also multiply the estimates' error, which already allows for it.
        spread = Spread.of(scores / math.sqrt(dispersion), scored, population, level)
        spread = replace(spread, scale=spread.scale * math.sqrt(dispersion))
    outcomes = [field.name for field in fields_in(design.spec.equation.response)]
    without_outcome = max((counts.missing_by_column[name] for name in outcomes), default=0)
    unscored = counts.dropped - counts.filtered - counts.held_out - counts.before_lags - without_outcome
    ellipsoid = yield from _ellipsoid(regressors, values, fit.n)
    return FittedRows(farthest, found_tails, smearing, max(0, unscored), ellipsoid, population, spread, dispersion)


def _drawn(block: Block, size: int, n: int) -> Ints:
    return np.flatnonzero(block.remember("draws", lambda: uniform_at(block.positions, seed=0)) * n < size)


def _finite(values: Floats) -> Floats:
    return values[np.isfinite(values)]


def _population(design: Design, regressors: Mapping[str, Regressor], values: Mapping[str, Floats]) -> dict[str, Bins]:
    is_series = bool(design.spec.time and not design.spec.unit)
    levels = {term: len(found.factor.levels) for term, found in regressors.items() if not found.is_calendar}
    return {term: Bins.of(values[term], count, is_series=is_series) for term, count in {FORECAST: 0, **levels}.items()}


def _ellipsoid(regressors: Mapping[str, Regressor], values: Mapping[str, Floats], n: int) -> Plan[Ellipsoid | None]:
    """A number with two values is a category too. `values` are those of a sample of the n rows."""

    def is_continuous(term: str) -> bool:
        column = values[term]
        return not regressors[term].factor.levels and bool(((column > column.min()) & (column < column.max())).any())

    terms = list(filter(is_continuous, regressors))
    if len(terms) in (0, len(regressors)):
        return None
    ellipsoid = Ellipsoid.round({term: values[term] for term in terms})
    if len(values[FORECAST]) == n:
        return ellipsoid

    def reach(block: Block) -> float:
        return float(ellipsoid.squared_distances({term: regressors[term].values(block) for term in terms}).max())

    return replace(ellipsoid, reach=(yield from scan(reach, max)))


def _smearing(fit: RegressionFit) -> Plan[GaussRule | None]:
    if not (scale := log_scale(fit.model.equation.response)):
        return None

    def rule(block: Block) -> GaussRule:
        residuals = scale * fit.kept_residuals(block)
        return GaussRule.of(residuals, np.ones(len(residuals)))

    def log_sum(block: Block) -> float:
        residuals = scale * fit.kept_residuals(block)
        largest = residuals.max(initial=-np.inf)
        return float(largest + np.log(np.exp(residuals - largest).sum())) if len(residuals) else -np.inf

    if fit.prior_weighting:
        return (yield from summary(rule))
    # Every new row has the same variance, so one point can hold the whole answer.
    whole, n = yield from together(scan(log_sum, np.logaddexp), total(lambda block: len(fit.kept_residuals(block))))
    return GaussRule(np.array([whole - math.log(n)]), np.ones(1))
