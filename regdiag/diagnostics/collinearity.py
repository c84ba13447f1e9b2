"""How nearly the regressors explain one another. All of it comes from the fit's R factor, with no pass."""

from collections.abc import Hashable, Sequence

import numpy as np
from msgspec import Struct

from regdiag.errors import Undefined
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.regression import RegressionFit
from regdiag.language.syntax import fields_in
from regdiag.numerics.arrays import Floats, Ints, lengths
from regdiag.numerics.r_factors import r_factor
from regdiag.numerics.rank import span_of

_HIGH_CONDITION = 30  # Belsley's rules of thumb
_HIGH_PROPORTION = 0.5


class Inflation(Struct, frozen=True):
    term: str
    log_vif: float
    """Of Fox and Monette's generalised VIF, which for many columns can overflow."""
    df: int

    @property
    def vif(self) -> float:
        return float(np.exp(self.log_vif)) if self.log_vif < 700 else np.nan

    @property
    def per_column(self) -> float:
        return float(np.exp(self.log_vif / self.df)) if self.df else np.nan


class Dependency(Struct, frozen=True):
    condition_index: float
    proportions: dict[str, float]
    """The coefficients that owe more than half of their variance to it."""


class Collinearity(Struct, frozen=True):
    terms: Sequence[Inflation]
    variables: Sequence[Inflation]
    """With the terms that are built on the same columns, such as x and x², taken as one."""
    condition_number: float
    dependencies: Sequence[Dependency]


def collinearity(fit: RegressionFit) -> Collinearity:
    """The VIFs match car::vif in R."""
    solution = fit.solution
    kept = np.flatnonzero(solution.basis.kept)
    if solution.constant is None or _has_curved_intercept(fit):
        span, skip = span_of(solution.r_factor[:, kept], solution.column_noise[kept]), int(_has_curved_intercept(fit))
        free, factored, inverse = span.kept, span.coordinates[skip:], span.whitener[:, skip:]
    else:
        span = solution.span_beside_constant(kept)
        free, factored, inverse = span.kept[1:], span.coordinates[1:, 1:], span.whitener[1:, 1:]

    def inflation(name: str, columns: Ints) -> Inflation:
        is_own = np.zeros(len(solution.basis.kept), dtype=bool)
        is_own[columns] = True
        places = np.flatnonzero(is_own[kept] & free)
        volume = _log_volume(factored[:, places]) + _log_volume(inverse[places].T)
        return Inflation(name, max(0.0, 2 * volume) if len(places) else np.nan, len(places))

    terms = _terms(fit)
    groups: dict[Hashable, list[tuple[str, Ints]]] = {}
    for name, sources, columns in terms:
        groups.setdefault(sources, []).append((name, columns))
    inflations = {name: inflation(name, columns) for name, _, columns in terms}
    variables = [
        inflation(group[0][0], np.concatenate([columns for _, columns in group]))
        if group[1:]
        else inflations[group[0][0]]
        for group in groups.values()
    ]
    return Collinearity(
        list(inflations.values()),
        [variable for variable in variables if variable.df],
        *_belsley(fit, kept),
    )


def _has_curved_intercept(fit: RegressionFit) -> bool:
    """Under a link the intercept's column varies, and takes the constant's place. Else offsets would inflate VIFs."""
    spread = fit.spread
    return bool(fit.model.layout.intercept and spread.low[0] < spread.high[0])


def _terms(fit: RegressionFit) -> list[tuple[str, Hashable, Ints]]:
    """Each term's name, the data that it is built on, and its columns. Each column of a Jacobian stands alone."""
    layout, spread = fit.model.layout, fit.spread
    if not fit.is_linear:
        slopes = range(layout.intercept, len(fit.names))
        return [(fit.names[j], j, np.array([j])) for j in slopes if spread.low[j] < spread.high[j]]
    return [
        (term.label, frozenset((column.name, column.lag) for column in fields_in(*term.variables)), np.r_[columns])
        for term, columns in zip(layout.terms, layout.slices, strict=True)
    ]


def _log_volume(columns: Floats) -> float:
    sides = lengths(columns) if columns.shape[1] == 1 else np.abs(np.diag(r_factor(columns)))
    return float(np.log(sides).sum())


def _belsley(fit: RegressionFit, kept: Ints) -> tuple[float, list[Dependency]]:
    """On the columns as the user gave them, each scaled to length one."""
    solution = fit.solution
    raw = solution.r_factor[:, kept] + np.outer(solution.ones[:-1], solution.basis.columns.shift[kept])
    sizes = lengths(raw)
    # The inverse keeps the digits of the small singular values, which are the ones that matter.
    vectors, inverse_values, _ = np.linalg.svd(solution.basis.to_coefficients[kept] * sizes[:, None])
    indices = inverse_values / inverse_values[-1]
    parts = (vectors * inverse_values) ** 2
    proportions = parts / parts.sum(axis=1, keepdims=True)
    dependencies = []
    for index, shares in zip(indices[indices > _HIGH_CONDITION], proportions.T, strict=False):
        involved = {fit.names[kept[j]]: float(shares[j]) for j in np.flatnonzero(shares > _HIGH_PROPORTION)}
        if len(involved) > 1:
            dependencies.append(Dependency(float(index), involved))
    return float(indices[0]), dependencies


def has_f_without_t(estimates: Estimates, alpha: float) -> bool:
    slopes = estimates.p_values[int(estimates.fit.model.layout.intercept) :]
    try:
        return estimates.overall_f.p_value < alpha and not (slopes < alpha).any()
    except Undefined:
        return False
