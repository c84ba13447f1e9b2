"""Fits a random intercept, and reports on it. Matches lme4::lmer in R."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from msgspec.structs import asdict

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.design.sample import Sample
from regdiag.engine.columns import factor_quickly
from regdiag.engine.groups import indexed_sums
from regdiag.engine.plans import Plan
from regdiag.errors import UserError
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.estimator import Estimator
from regdiag.estimation.forecaster import Forecaster
from regdiag.estimation.linear import fit_linear, fit_of
from regdiag.estimation.random_levels import RandomLevels, level_codes
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.result import Estimation, Problem, Show
from regdiag.estimation.solution import solution_from_r_factor
from regdiag.estimation.tables import overall_sentences
from regdiag.estimators.random_intercept.fit import ModelCovariance, RandomFit
from regdiag.estimators.random_intercept.reml import Components
from regdiag.figures import DotChart, Figure, Line, Plot, Points
from regdiag.formatting import count, number, percent
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.numerics.distributions import normal_quantiles, t_critical
from regdiag.numerics.labels import SEPARATOR, LabelIndex
from regdiag.records import replace
from regdiag.report import Notice
from regdiag.sources.frame import Field

_FEW_LEVELS = 5
_MOST_NAMED = 40
_MOST_POINTS = 2_000


class RandomEstimation(Estimation, frozen=True, eq=False):
    fit: RandomFit

    @classmethod
    def of(cls, estimator: Estimator, problem: Problem) -> Plan[Estimation]:
        """A weight is its row's precision, and leaves the levels' variance alone."""
        field = problem.design.spec.random
        assert field
        plain = yield from fit_linear(problem.model, problem.weighting)
        index, totals, means, within = yield from _by_level(plain, field)
        components, width = Components.of(within, means, totals), len(plain.names)
        orthonormal = components.times(_combinations(plain, len(within)))
        _require_two_variances(plain, orthonormal, field.name)
        if math.isinf(ratio := orthonormal.best_ratio(plain.df_residual)):
            raise _no_error_within(field.name)
        line = plain.solution.line
        solution = solution_from_r_factor(
            components.factor(ratio),
            replace(line.columns, levels=None),
            line.level,
            plain.spread,
            plain.model.layout.intercept,
            plain.solution.log_weight_sum,
            plain.solution.column_noise / math.sqrt(1 + ratio * totals.max()),
        )
        last = fit_of(plain.model, plain.weighting, solution)
        combinations = _combinations(last, len(within))
        in_basis = means @ combinations
        levels = RandomLevels(field, index, ratio, totals, in_basis[:, -1].copy(), in_basis[:, :-1].copy())
        derivatives = components.times(combinations[:, :-1]).derivatives(ratio, last.df_residual)
        left = plain.solution.r_factor @ combinations[: width + 1, -1]
        fit = RandomFit(
            **asdict(last), levels=levels, derivatives=derivatives, r_squared=float(1 - left @ left / plain.tss)
        )
        return cls(estimator, problem, fit)

    def estimates(self, choice: CovarianceChoice | None = None) -> Plan[Estimates]:
        estimates = yield from super().estimates(choice)
        if estimates.covariance.kind != "classical":
            return estimates
        covariance = ModelCovariance(**asdict(estimates.covariance), derivatives=self.fit.derivatives)
        return replace(estimates, covariance=covariance)

    def estimates_with_check(self) -> Plan[tuple[Estimates, Estimates | None]]:
        """Errors that go row by row are no check on a model of levels."""
        return (yield from self.estimates()), None

    @property
    def title(self) -> str:
        return f"random {self.fit.levels.field.name}"

    @property
    def fields(self) -> dict[str, Any]:
        levels, variance = self.fit.levels, self.fit.variance
        deviations = {"std_dev": math.sqrt(levels.ratio * variance), "residual_std_dev": math.sqrt(variance)}
        share = levels.ratio / (1 + levels.ratio)
        return {"random": {"term": levels.field.name, "levels": len(levels.index), **deviations, "correlation": share}}

    def summary(self, estimates: Estimates) -> Iterator[str]:
        found, rows = self.fields["random"], "a row of weight 1" if self.fit.weighting else "the rows"
        yield (
            f"The {count(found['levels'], 'level')} of {found['term']} have a standard deviation of "
            f"{number(found['std_dev'], 4)}, and {rows} within them {number(found['residual_std_dev'], 4)}: "
            f"{percent(found['correlation'])} of the variance is the levels'."
        )
        yield from overall_sentences(estimates, estimates.summary())

    def warnings(self) -> list[Notice]:
        levels, name = self.fit.levels, self.fit.levels.field.name
        if not levels.ratio:
            message = f"The levels of {name} differ no more than chance would make them, so their variance is zero."
            return [Notice("variance-at-zero", f"{message} The estimates are those of least squares.")]
        if len(levels.index) < _FEW_LEVELS:
            message = f"{len(levels.index)} levels of {name} say little about their variance."
            return [Notice("few-levels", f"{message} {option('absorb', name)} needs none.")]
        return []

    def figures(self, sample: Sample, estimates: Estimates, show: Show) -> tuple[list[Figure], str]:
        (coefficients, *others), note = super().figures(sample, estimates, show)
        return [coefficients, *([self._effects_figure()] if self.fit.levels.ratio else []), *others], note

    def state(self, sample: Sample) -> dict[str, Any]:
        return {"random": self.fit.levels.to_json()}

    @classmethod
    def forecaster(cls, plain: Forecaster, state: Mapping[str, Any], design: Design) -> Forecaster:
        assert design.spec.random
        return replace(plain, levels=RandomLevels.from_json(state["random"], design.spec.random))

    def _effects_figure(self) -> Figure:
        """Each level by name, or many against the normal distribution."""
        levels, level = self.fit.levels, self.estimator.level
        believed, variance = levels.reliabilities[:-1], levels.ratio * self.fit.variance
        effects, title = believed * levels.residuals, f"Effects of {levels.field.name}"
        if len(effects) > _MOST_NAMED:
            ranks = np.unique(np.linspace(0, len(effects) - 1, _MOST_POINTS).round().astype(int))
            normal = normal_quantiles((ranks + 0.5) / len(effects))
            points = Points(normal, np.sort(effects / np.sqrt(variance * believed))[ranks])
            return Plot(title, "normal quantile", "standardised effect", [points, Line(normal, normal, guide=True)])
        order, margins = np.argsort(-effects), t_critical(level, math.inf) * np.sqrt(variance * (1 - believed))
        names = [label.replace(SEPARATOR, ":") for label in levels.index.labels.to_pylist()]
        limits = list(zip((effects - margins)[order], (effects + margins)[order], strict=True))
        label = f"effect and {100 * level:g}% interval"
        return DotChart(title, label, [names[j] for j in order], list(effects[order]), limits)


def _by_level(plain: RegressionFit, field: Field) -> Plan[tuple[LabelIndex, Floats, Floats, Floats]]:
    """The levels, their weights, their means of the columns, and the R factor of what is left of those.

    The columns are the plain fit's centred ones, its target, and the constant if it has no intercept.
    """
    line, first = plain.solution.line, int(plain.model.layout.intercept)

    def columns(block: Block) -> Floats:
        constant = np.ones((len(block), 1 - first))
        return side_by_side(line.columns(block), plain.model.target(block) - line.level, constant)

    def products(block: Block) -> Floats:
        return columns(block) * plain.weighting(block)[:, None] if plain.weighting else columns(block)

    index, sums = yield from indexed_sums(lambda block: block.frame.columns[field], products)
    totals = sums[:, first - 1].copy()
    means, varying = sums / totals[:, None], slice(first, len(plain.names) + 1)

    def demeaned(block: Block) -> Floats:
        left = columns(block) - means.take(level_codes(index, field, block), axis=0)
        return np.asfortranarray(plain.weighted(left[:, varying], block))

    within = np.zeros((len(means.T), len(means.T)))
    within[varying, varying] = yield from factor_quickly(demeaned)
    return index, totals, means, within


def _combinations(fit: RegressionFit, width: int) -> Floats:
    """Of those columns: the ones that make the fit's basis, and last its residuals."""
    regressors = side_by_side(fit.basis.whitener, -fit.solution.line.slopes)
    combinations = np.pad(regressors, [(0, width - len(regressors)), (0, 0)])
    combinations[len(regressors), -1] = 1
    return combinations


def _require_two_variances(plain: RegressionFit, orthonormal: Components, name: str) -> None:
    """Each needs degrees of freedom of its own: the levels' between them, and the rows' within."""
    levels, random = int(orthonormal.counts.sum()), option("random", name)
    if levels < 2:
        raise UserError(f"{random} needs several levels, and all the rows used have the same {name}.")
    if levels == plain.n:
        raise UserError(
            f"Each row has a {name} of its own, so {random} cannot tell a level's effect from a row's error."
        )
    regressors, residuals = orthonormal.within[:, :-1], orthonormal.within[:, -1]
    directions, shares, _ = np.linalg.svd(regressors, full_matrices=False)
    directions = directions[:, shares > max(1e-7, 100 * plain.basis.noise)]
    if levels <= plain.k - directions.shape[1]:
        raise UserError(
            f"The formula already gives each {name} a level of its own, which leaves {random} no variance to estimate. "
            f"Drop it, or the terms that are fixed within each {name}."
        )
    left = np.linalg.norm(residuals - directions @ (residuals @ directions))
    if plain.n - levels <= directions.shape[1] or left <= max(plain.rounding, 1e-7 * math.sqrt(plain.rss)):
        raise _no_error_within(name)


def _no_error_within(name: str) -> UserError:
    return UserError(
        f"Within each {name} the model fits exactly, so {option('random', name)} has no variance of the rows to "
        f"estimate. If the response is the same in all of a level's rows, keep one row of each."
    )
