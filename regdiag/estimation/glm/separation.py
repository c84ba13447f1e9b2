"""Names the terms that predict some responses perfectly, and so have no finite coefficients."""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.codebook import level_name
from regdiag.design.layout import Factor
from regdiag.engine.columns import extent
from regdiag.engine.plans import Plan, all_of, scan, together, total
from regdiag.estimation.absorb.effects import Dummies
from regdiag.estimation.glm.likelihood import Likelihood
from regdiag.formatting import agree, count, listing
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats


def separation(likelihood: Likelihood, direction: Floats, *, is_proved: bool) -> Plan[str]:
    """The error's message. `direction` is where the coefficients were heading. The simplest cause is the one named."""
    model, response = likelihood.model, likelihood.model.equation.response.text
    layout = model.layout
    factors = [term.factors[0] for term in layout.terms if term.is_categorical and len(term.factors) == 1]
    levels, cuts, spread = yield from together(
        all_of([_pure_levels(likelihood, factor) for factor in factors]), _cuts(likelihood), extent(layout.matrix)
    )
    if pure := [level for found in levels for level in found]:
        names, rows = [name for name, _ in pure], sum(rows for _, rows in pure)
        where = f"{agree(len(names), 'in', 'in each of')} {listing(names)} ({count(rows, 'row')})"
        return (
            f"Separation: {response} {likelihood.family.at_a_bound} {where}, so there is no finite estimate. "
            f"Merge {agree(len(names), 'that level', 'those levels')} with another, "
            f"leave {agree(len(names), 'it', 'them')} out with {option('where')}, or drop the term."
        )
    advice = f"Drop or coarsen a term, or leave the rows that it settles out with {option('where')}."
    if cuts:
        return f"Separation: {listing(cuts, limit=3)}, so there is no finite estimate. {advice}"
    reach = np.abs(direction) * (spread.high - spread.low)
    least = 1e-4 * max(reach.max(), 1e-2)
    terms = [term.label for term, at in zip(layout.terms, layout.slices, strict=True) if reach[at].max() > least]
    terms += [f"the effects of {Dummies.of(term).label}" for term in model.effects]
    named = listing(terms or layout.names, limit=8)
    if is_proved:
        verb = agree(len(terms), "predicts", "together predict")
        return f"Separation: {named} {verb} {response} perfectly in some rows, so there is no finite estimate. {advice}"
    return (
        f"The {likelihood.family.name} fit did not converge: the coefficients of {named} keep moving, "
        f"as they do when {response} is all but separated. {advice}"
    )


def _pure_levels(likelihood: Likelihood, factor: Factor) -> Plan[list[tuple[str, int]]]:
    """Each with its number of rows."""
    size = len(factor.levels)

    def counts(block: Block) -> Floats:
        codes, sides = factor.codes(block), likelihood.family.sides(likelihood.response(block))
        return np.array([np.bincount(codes, minlength=size), np.bincount(codes, sides, size)])

    rows, balance = yield from total(counts)
    is_pure = (rows > 0) & (np.abs(balance) == rows)
    return [
        (f"{factor.variable.text}[{level_name(factor.levels[int(j)])}]", int(rows[j])) for j in np.flatnonzero(is_pure)
    ]


def _cuts(likelihood: Likelihood) -> Plan[list[str]]:
    """A clause for each column that separates the response by itself."""
    model, family = likelihood.model, likelihood.family
    response = model.equation.response.text

    def maxima(block: Block) -> Floats:
        # A row between the bounds is in both parts, and so must lie on the cut itself.
        matrix, sides = model.layout.matrix(block), family.sides(likelihood.response(block))
        parts = matrix[sides <= 0], matrix[sides >= 0]
        return np.array([(sign * part).max(axis=0, initial=-np.inf) for part in parts for sign in (-1, 1)])

    ends = (yield from scan(maxima, lambda earlier, later: np.maximum(earlier, later))) * np.array(
        [[-1], [1], [-1], [1]]
    )
    clauses = []
    for name, (zero_low, zero_high, low, high) in zip(model.layout.names, ends.T, strict=True):
        if min(zero_low, low) == max(zero_high, high):
            continue
        if zero_high <= low:
            side, cut = ("below", low) if zero_low < low else ("above", zero_high)
        elif zero_low >= high:
            side, cut = ("above", high) if zero_high > high else ("below", zero_low)
        else:
            continue
        if zero_high < low or zero_low > high:
            clauses.append(f"{name} alone tells {response} in every row")
        else:
            clauses.append(f"{response} {family.at_a_bound} where {name} is {side} {cut + 0:.10g}")
    return clauses
