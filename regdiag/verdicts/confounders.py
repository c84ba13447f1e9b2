"""Faults of form that move the slopes more than they show: a level for each group, and a trend in common."""

from dataclasses import dataclass

import numpy as np

from regdiag.language.parser import spell_name
from regdiag.mentions import option
from regdiag.numerics.distributions import chi_squared_p
from regdiag.numerics.ols import group_totals
from regdiag.verdicts.assessment import Assessment, Cure, Evidence, Remedy, Stage
from regdiag.verdicts.model import CheckedModel
from regdiag.verdicts.rewriting import with_terms
from regdiag.verdicts.screening import Addition, among, improvement, slope_moves
from regdiag.verdicts.stationarity import wanders
from regdiag.verdicts.subsample import declared_groups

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


def common_trend(model: CheckedModel) -> Assessment | None:
    """A short, autocorrelated series cannot prove a trend. Nor can it prove a slope that one would undo."""
    rows, equation = model.rows, model.spec.equation
    if (
        not (rows.is_series and model.is_least_squares)
        or chi_squared_p(rows.ar1.against(0), 1) >= model.alpha
        or wanders(model)
    ):
        return None
    trend = rows.prepared(rows.block.positions / rows.fit.n - 0.5)
    direction = rows.ols.new_directions(trend)
    if rows.ols.classical_p(rows.ols.share(direction), direction.shape[1]) >= model.alpha:
        return None
    moves = dict(zip(rows.slopes.tolist(), slope_moves(rows, trend), strict=True))
    for each in model.effects:
        j = rows.fit.names.index(each.names[0])
        if (
            moves.get(j, 0) > abs(rows.fit.coefficients[j]) / 2
            and abs(np.corrcoef(each.values[:, 0], trend[:, 0])[0, 1]) > _TRENDING
        ):
            evidence = CommonTrend(equation.response.text, each.text)
            cure = Cure("form", evidence, Remedy(with_terms(equation, ["trend()"])), Stage.MEAN, "trend()")
            return Assessment("form", "violated", evidence, [cure])
    return None


def group_effects(model: CheckedModel) -> Assessment | None:
    """Mundlak's (1978) test: the groups' means of the regressors belong in the model."""
    rows, spec = model.rows, model.spec
    for field in dict.fromkeys([*filter(None, [spec.unit]), *declared_groups(spec)]):
        if (field,) not in spec.absorbed:
            codes, roots = rows.codes(field), rows.roots[:, None]
            means = group_totals(rows.ols.q * roots, codes) / group_totals(roots**2, codes)
            addition = Addition(rows.prepared(means[codes]), among(1))
            # The F test is no guard here: it takes errors within a group to be as large as those between groups.
            p_value = rows.ols.jackknife_p(rows.ols.new_directions(addition.columns), codes)
            if p_value < model.alpha and improvement(rows, addition).matters:
                evidence, remedy = GroupEffects(field.name, p_value), absorbing(model, field.name)
                cure = Cure("form", evidence, remedy, Stage.GROUPS, option("absorb", remedy.options["absorb"]))
                return Assessment("form", "violated", evidence, [cure])
    return None


def absorbing(model: CheckedModel, column: str) -> Remedy:
    return Remedy(options={"absorb": " + ".join(filter(None, [model.options.absorb, spell_name(column)]))})
