"""Coefficients that have a number only because a dummy was left out in their place."""

import numpy as np

from regdiag.estimation.regression import RegressionFit
from regdiag.formatting import agree, listing
from regdiag.numerics.arrays import Bools

_NEGLIGIBLE = 1e-6  # of a dummy


def undetermined(fit: RegressionFit) -> dict[str, str]:
    """Each with what it cannot be told from, as years of schooling and a person's dummies cannot.

    Absorbed, the dummies would alias the regressor. Written after it they lose one of their own number, and its
    coefficient then compares that level with the baseline.
    """
    layout, basis, spread = fit.model.layout, fit.solution.basis, fit.spread
    if not (fit.aliased and fit.is_linear and len(basis.kept) == layout.width):
        return {}
    terms = np.repeat(np.arange(-1, len(layout.terms)), [layout.intercept, *(term.width for term in layout.terms)])
    is_dummy, found = (spread.low == 0) & (spread.high == 1), dict[str, str]()
    for aliased, relation in zip(np.flatnonzero(~basis.kept), basis.aliases.T, strict=True):
        takes_part: Bools = np.abs(relation) * (spread.high - spread.low) > _NEGLIGIBLE
        if not is_dummy[aliased] or len((term := layout.terms[terms[aliased]]).factors) > 1:
            continue
        if term.is_categorical and term.width > 1:
            lost, dummies = takes_part & (terms != terms[aliased]), term.label
        elif np.count_nonzero(takes_part & is_dummy) > 1 and not np.allclose(relation[takes_part], 1):
            # Dummies or shares that merely add up to 1 lose their baseline, which does no harm.
            lost, dummies = takes_part & ~is_dummy, f"dummies such as {term.label}"
        else:
            continue
        if others := [layout.names[place] for place in np.flatnonzero(lost)]:
            found |= dict.fromkeys(others, dummies)
            found |= {layout.names[place]: others[0] for place in np.flatnonzero(takes_part & ~lost & basis.kept)}
    return found


def undetermined_sentence(found: dict[str, str]) -> str:
    """For some of what `undetermined` finds."""
    other = next(iter(found.values()))
    names = [name for name in found if found[name] == other]
    depends = agree(len(names), "its estimate depends", "their estimates depend")
    return f"{listing(names)} cannot be told apart from {other}: {depends} on which level is left out."
