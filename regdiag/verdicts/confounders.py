"""Faults of form that move the slopes more than they show: a level for each group, and a trend in common."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from regdiag.language.parser import spell_name
from regdiag.mentions import option
from regdiag.numerics.arrays import Ints, lengths
from regdiag.numerics.distributions import chi_squared_p
from regdiag.numerics.ols import group_totals, orthonormal
from regdiag.verdicts.assessment import SUGGESTIVE, Assessment, Cure, Evidence, Remedy, Stage
from regdiag.verdicts.model import ModelUnderTest
from regdiag.verdicts.rewriting import with_terms
from regdiag.verdicts.screening import Addition, bonferroni, improvement, slope_moves
from regdiag.verdicts.stationarity import has_unit_root
from regdiag.verdicts.subsample import Subsample, unit_and_clusters

_MOSTLY_BETWEEN = 0.8  # of a regressor's variance
_HINT = 0.25
_MOST_DUMMIES = 100
_ROWS_FOR_A_DUMMY = 30
_MOST_MEANS = 30  # a robust test of more has little power, and rejects too often
_TRENDING = 0.7  # a correlation with time


@dataclass(frozen=True)
class GroupEffects(Evidence):
    """The groups' own levels move with the regressors."""

    column: str
    p_value: float


@dataclass(frozen=True)
class CommonTrend(Evidence):
    response: str
    regressor: str


def common_trend(model: ModelUnderTest) -> Assessment | None:
    """A short, autocorrelated series cannot prove a trend. Nor can it prove a slope that one would undo."""
    rows, equation = model.subsample, model.spec.equation
    if (
        not (rows.is_series and model.is_least_squares)
        or chi_squared_p(rows.ar1.likelihood_ratio(0), 1) >= model.alpha_per_check
        or has_unit_root(model)
    ):
        return None
    trend = rows.weighted_within(rows.trend)
    direction = rows.ols.new_directions(trend)
    if rows.ols.classical_p(rows.ols.share(direction), direction.shape[1]) >= model.alpha_per_check:
        return None
    moves = dict(zip(rows.slopes.tolist(), slope_moves(rows, trend), strict=True))
    for each in model.regressors:
        j = rows.fit.names.index(each.names[0])
        if (
            moves.get(j, 0) > abs(rows.fit.coefficients[j]) / 2
            and abs(np.corrcoef(each.values[:, 0], trend[:, 0])[0, 1]) > _TRENDING
        ):
            evidence = CommonTrend(equation.response.text, each.text)
            cure = Cure("form", evidence, Remedy(with_terms(equation, ["trend()"])), Stage.MEAN, "trend()")
            return Assessment("form", "violated", evidence, [cure])
    return None


def group_effects(model: ModelUnderTest) -> Assessment | None:
    rows, spec = model.subsample, model.spec
    fields = unit_and_clusters(spec)
    for field in (field for field in fields if (field,) not in spec.absorbed):
        found = _mundlak(rows, codes := rows.codes(field))
        # Effects cost a regressor that is constant within the groups its coefficient, so that takes more proof.
        alpha = hint = model.alpha_per_check / (10 if found.between > 0.999 else 1)
        if found.between < _MOSTLY_BETWEEN and field not in model.users_groups:
            # The search found the groups, so a fault is certain. Effects then cost little, and a miss much.
            alpha, hint = max(alpha, SUGGESTIVE), max(alpha, _HINT)
        if found.p_value < hint and improvement(rows, found.means).matters:
            evidence, is_proven = GroupEffects(field.name, found.p_value), found.p_value < alpha
            cures = list(_levels_of_their_own(model, evidence, codes, is_proven=is_proven))
            return Assessment("form", "violated" if is_proven else "caution", evidence, cures)
    return None if fields or rows.is_series else _overlooked_effects(model)


def _overlooked_effects(model: ModelUnderTest) -> Assessment | None:
    """A slope can take up so much of the groups' levels that the residuals hardly show them."""
    candidates = [each for each in model.groupings if not each.is_absorbed and (each.numbers is None or each.is_period)]
    for grouping in candidates:
        assert model.unused
        found = _mundlak(model.unused.subsample, grouping.codes)
        alpha = model.alpha_per_check / (4 * len(candidates))
        if found.p_value < alpha and improvement(model.unused.subsample, found.means).matters:
            evidence = GroupEffects(grouping.name, found.p_value)
            cures = [
                replace(
                    levels,
                    remedy=Remedy(levels.remedy.formula, {**errors.options, **levels.remedy.options}),
                    label=f"{levels.label} and errors clustered by it",
                    gain=levels.gain - 1,
                )
                for levels in _levels_of_their_own(model, evidence, grouping.codes, is_proven=True)
                for errors in grouping.remedies(has_time=False)
            ]
            return Assessment("form", "violated", evidence, cures)
    return None


class _Mundlak(NamedTuple):
    p_value: float
    means: Addition
    between: float
    """The largest share of a regressor's variance that lies between the groups."""


def _mundlak(rows: Subsample, codes: Ints) -> _Mundlak:
    """Mundlak's (1978) test: the groups' means of the regressors belong in the model."""
    sqrt_weights = rows.sqrt_weights[:, None]
    is_wide = rows.ols.q.shape[1] > _MOST_MEANS
    columns = orthonormal(tested := rows.loadings[:, :_MOST_MEANS], lengths(tested)) if is_wide else rows.ols.q
    means = (group_totals(columns * sqrt_weights, codes) / group_totals(sqrt_weights**2, codes))[codes]
    addition = Addition(rows.weighted_within(means), bonferroni(1))
    # The F test is no guard here: it takes errors within a group to be as large as those between groups.
    p_value = rows.ols.jackknife_p(rows.ols.new_directions(addition.columns), codes)
    between = np.linalg.svdvals(means * sqrt_weights)[int(rows.fit.is_centred and not is_wide) :].max(initial=0) ** 2
    return _Mundlak(p_value, addition, float(between))


def _levels_of_their_own(
    model: ModelUnderTest, evidence: GroupEffects, codes: Ints, *, is_proven: bool
) -> Iterator[Cure]:
    """Dummies serve the estimators that cannot absorb, unless the groups are so small that they would bias a logit."""
    remedy, groups = absorbing(model, evidence.column), int(codes.max()) + 1
    cure = partial(Cure, "form" if is_proven else "independence", evidence, is_precaution=not is_proven)
    yield cure(remedy, Stage.GROUPS, option("absorb", remedy.options["absorb"]))
    if groups <= _MOST_DUMMIES and (model.is_least_squares or model.subsample.fit.n >= _ROWS_FOR_A_DUMMY * groups):
        term = f"factor({spell_name(evidence.column)})"
        yield cure(Remedy(with_terms(model.spec.equation, [term])), Stage.GROUPS, term, -1)


def absorbing(model: ModelUnderTest, column: str) -> Remedy:
    return Remedy(options={"absorb": " + ".join(filter(None, [model.options.absorb, spell_name(column)]))})
