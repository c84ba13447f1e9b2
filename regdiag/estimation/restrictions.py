"""Linear equations Rβ = r in the coefficients, as restrictions and hypotheses state them."""

import numpy as np
from msgspec import Struct

from regdiag.errors import UserError
from regdiag.estimation.estimates import require_estimated
from regdiag.estimation.regression import RegressionFit
from regdiag.language.equations import linear_equations
from regdiag.numerics.arrays import Floats, lengths
from regdiag.numerics.rank import span_of

_FARTHEST = 1e100  # squared residuals must not overflow


class Restrictions(Struct, frozen=True):
    """Independent equations."""

    multipliers: Floats
    values: Floats


def read_restrictions(text: str, fit: RegressionFit, source: str, *, whole_terms: bool = False) -> Restrictions:
    """Equations that others imply are dropped, and ones that contradict others are refused.

    With `whole_terms`, a term's name sets all its coefficients to zero, but for any that are aliased.
    """
    multipliers, values = linear_equations(text, fit.names, source, _columns_by_term(fit) if whole_terms else None)
    require_estimated(fit, multipliers, source)
    sizes = np.abs(multipliers * error_scales(fit)).max(axis=1)
    if not (np.abs(values) / _FARTHEST < sizes).all():
        raise UserError(f"{source} '{text}' puts a coefficient too far from the data to compute with.")
    scaled, targets = (multipliers * error_scales(fit)).T / sizes, values / sizes
    span = span_of(scaled, 1e-12 * lengths(scaled))
    in_kept = span.whitener @ span.coordinates
    tolerance = 1e-9 * np.abs(targets) @ np.abs(in_kept) + 1e-14 * np.abs(targets).max()
    if (np.abs(targets - targets @ in_kept) > tolerance)[~span.kept].any():
        raise UserError(f"The equations of {source} contradict one another: '{text}'.")
    return Restrictions(multipliers[span.kept], values[span.kept])


def _columns_by_term(fit: RegressionFit) -> dict[str, list[int]]:
    places = {name: place for place, name in enumerate(fit.names)}
    listed = {term.label: [places[name] for name in term.names if name in places] for term in fit.model.layout.terms}
    return {label: [at for at in own if fit.basis.kept[at]] or own for label, own in listed.items() if own}


def error_scales(fit: RegressionFit) -> Floats:
    """Measuring each coefficient in its own standard errors makes rank decisions free of units."""
    return lengths(fit.solution.basis.to_coefficients.T)
