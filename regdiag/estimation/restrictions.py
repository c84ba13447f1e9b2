"""Estimation under linear restrictions Rβ = r: restricted least squares and efficient minimum distance."""

from dataclasses import dataclass, replace

import numpy as np

from regdiag.errors import Undefined, UserError
from regdiag.estimation.estimates import Estimates, require_estimated
from regdiag.estimation.linear import beside_constant
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.solution import LinearPredictor
from regdiag.language.equations import linear_equations
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Floats, lengths
from regdiag.numerics.rank import span_of

_FARTHEST = 1e100  # squared residuals must not overflow


@dataclass(frozen=True)
class Restrictions:
    """Independent equations."""

    multipliers: Floats
    values: Floats


@dataclass(frozen=True, eq=False)
class RestrictedPredictor(LinearPredictor):
    """It reports a coefficient that is fixed outright as exactly the value that was asked for."""

    is_fixed: Bools
    fixed_values: Floats

    @property
    def coefficients(self) -> Floats:
        return np.where(self.is_fixed, self.fixed_values, super().coefficients)


def read_restrictions(text: str, fit: RegressionFit, source: str, *, whole_terms: bool = False) -> Restrictions:
    """Equations that others imply are dropped, and ones that contradict others are refused.

    With `whole_terms`, a term's name sets all its coefficients to zero, but for any that are aliased.
    """
    multipliers, values = linear_equations(text, fit.names, source, _columns_by_term(fit) if whole_terms else None)
    require_estimated(fit, multipliers, source)
    sizes = np.abs(multipliers * _error_scales(fit)).max(axis=1)
    if not (np.abs(values) / _FARTHEST < sizes).all():
        raise UserError(f"{source} '{text}' puts a coefficient too far from the data to compute with.")
    scaled, targets = (multipliers * _error_scales(fit)).T / sizes, values / sizes
    span = span_of(scaled, 1e-12 * lengths(scaled))
    in_kept = span.whitener @ span.coordinates
    tolerance = 1e-9 * np.abs(targets) @ np.abs(in_kept) + 1e-14 * np.abs(targets).max()
    if (np.abs(targets - targets @ in_kept) > tolerance)[~span.kept].any():
        raise UserError(f"The equations of {source} contradict one another: '{text}'.")
    return Restrictions(multipliers[span.kept], values[span.kept])


def restricted_least_squares(fit: RegressionFit, restrictions: Restrictions) -> RegressionFit:
    bound, _, gaps = _split_directions(fit, restrictions)
    return _moved(fit, restrictions, bound @ gaps)


def minimum_distance(unrestricted: Estimates, restrictions: Restrictions) -> Estimates:
    """The nearest point that meets the restrictions, in the metric of the unrestricted covariance."""
    fit, covariance = unrestricted.fit, unrestricted.covariance
    try:
        unrestricted.test(restrictions.multipliers, restrictions.values)
    except Undefined as reason:
        raise UserError(
            f"Minimum distance is undefined here: {reason}. Try {option('restrict_method', 'rls')}."
        ) from None
    bound, free, gaps = _split_directions(fit, restrictions)
    gain = np.linalg.solve(bound.T @ covariance.matrix @ bound, bound.T @ covariance.matrix).T
    restricted = _moved(fit, restrictions, gain @ gaps)
    left = free.T @ (np.eye(len(gain)) - gain @ bound.T)
    return Estimates(restricted, covariance.mapped(left, restricted.df_residual))


def _columns_by_term(fit: RegressionFit) -> dict[str, list[int]]:
    places = {name: place for place, name in enumerate(fit.names)}
    listed = {term.label: [places[name] for name in term.names if name in places] for term in fit.model.layout.terms}
    return {label: [at for at in each if fit.basis.kept[at]] or each for label, each in listed.items() if each}


def _error_scales(fit: RegressionFit) -> Floats:
    """Measuring each coefficient in its own standard errors makes rank decisions free of units."""
    return lengths(fit.solution.basis.to_coefficients.T)


def _split_directions(fit: RegressionFit, restrictions: Restrictions) -> tuple[Floats, Floats, Floats]:
    """The directions of the basis that the restrictions bind, those left free, and how far to go along the first."""
    count = len(restrictions.values)
    directions, scales = np.linalg.qr((restrictions.multipliers @ fit.basis.to_coefficients).T, mode="complete")
    gaps = np.linalg.solve(scales[:count].T, restrictions.values - restrictions.multipliers @ fit.mean.coefficients)
    return directions[:, :count], directions[:, count:], gaps


def _moved(fit: RegressionFit, restrictions: Restrictions, step: Floats) -> RegressionFit:
    bound, free, _ = _split_directions(fit, restrictions)
    solution, scales = fit.solution, _error_scales(fit)
    scaled = (restrictions.multipliers * scales).T
    implied = span_of(np.hstack([scaled, np.eye(len(scales))]), np.zeros(len(restrictions.values)))
    is_fixed = implied.residual_lengths < 1e-12
    fixed_values = np.array([float(f"{value:.15g}") for value in restrictions.values @ implied.coefficients * scales])
    line = solution.line
    mean = RestrictedPredictor(
        line.columns,
        line.level,
        line.slopes + fit.basis.whitener @ step,
        is_fixed,
        fixed_values,
        target_effects=line.target_effects,
    )
    constant = solution.constant
    keeps_constant = constant is None or np.linalg.norm(constant @ bound) < 1e-10 * np.linalg.norm(constant)
    slopes = None
    if keeps_constant and not restrictions.values.any() and free.size:
        slopes = beside_constant((solution.effects + step) @ free, None if constant is None else constant @ free)
    return replace(
        fit,
        mean=mean,
        basis=replace(fit.basis, whitener=fit.basis.whitener @ free),
        k=free.shape[1] + solution.rank - solution.basis.rank,
        rss=fit.rss + float(step @ step),
        overall_contrasts=slopes,
        fixed=[name for name, fixed in zip(fit.names, is_fixed, strict=True) if fixed],
    )
