"""What a cure did to the results, in a sentence."""

import numpy as np

from regdiag.estimation.estimates import Estimates
from regdiag.numerics.arrays import Floats
from regdiag.phrasing import agree, listing, number, p_value, size_change
from regdiag.verdicts.assessment import Stage
from regdiag.verdicts.search import Step, step_of
from regdiag.verdicts.textbook import Rejection

_SAME = 0.05
_MOST_MOVES = 3
_FAR = 2.0  # standard errors


def describe_impact(step: Step, alpha: float, known: Estimates) -> str:
    """`known` are the estimates that the reader has in mind."""
    before, after = step.before.model.estimates.fit, step.after.model.estimates.fit
    lost = [name for name in after.aliased if name in before.names and name not in before.aliased]
    return _change(step, alpha, known) + (f" {listing(lost)} can no longer be estimated." if lost else "")


def _change(step: Step, alpha: float, known: Estimates) -> str:
    before, after, cure = step.before.model.estimates, step.after.model.estimates, step.cure
    is_first = np.array_equal(before.fit.coefficients, known.fit.coefficients, equal_nan=True)
    opening, pairs = f"With {cure.label}{'' if is_first else ' as well'},", _counterparts(step)
    if not pairs and cure.stage >= Stage.DEPENDENCE:
        pairs = _counterparts(step_of(cure, step.before, step.after))
    if not pairs:
        if cure.must_clear == "influence":
            return f"{opening} no row stands out."
        if isinstance(cure.evidence, Rejection):  # whose test is run again only by the next step
            return f"The cure is {cure.label}."
        is_left = step.after.violates(cure.assumption)
        return f"The cure begins with {cure.label}." if is_left else f"{opening} that no longer shows."
    old, new = (np.array(side) for side in zip(*pairs, strict=True))
    moves = np.nan_to_num(np.abs(after.fit.coefficients[new] - before.fit.coefficients[old]) / _errors(before)[old])
    if moves.max() > (1e-6 if cure.stage <= Stage.ROWS or cure.assumption == "stability" else 1):
        first, *others = np.argsort(-moves, kind="stable")[:_MOST_MOVES]
        parts: list[str] = []
        for j in (first, *(j for j in others if moves[j] > _FAR)):
            was, now = number(before.fit.coefficients[old[j]]), number(after.fit.coefficients[new[j]])
            change = f"stays at {was}" if was == now else f"{'' if parts else 'moves '}from {was} to {now}"
            parts.append(f"{before.fit.names[old[j]]} {change}")
        return f"{opening} {listing(parts)}."
    forecasts = (
        " Forecast intervals suffer too."
        if cure.assumption == "variance" and not step.after.model.options.family
        else ""
    )
    return f"{opening} {_inference(before, after, pairs, alpha)}.{forecasts}"


def _counterparts(step: Step) -> list[tuple[int, int]]:
    """The places, before and after, of the slopes that keep their meaning."""
    before, after = step.before.model.estimates.fit.names, step.after.model.estimates.fit.names
    slopes = step.before.model.subsample.slopes.tolist()
    return [(j, after.index(step.kept[before[j]])) for j in slopes if before[j] in step.kept]


def _errors(estimates: Estimates) -> Floats:
    return np.where(estimates.std_errors > 0, estimates.std_errors, np.nan)


def _inference(before: Estimates, after: Estimates, pairs: list[tuple[int, int]], alpha: float) -> str:
    names, changes = before.fit.names, []
    lost = [(j, place) for j, place in pairs if before.p_values[j] < alpha <= after.p_values[place]]
    gained = [(j, place) for j, place in pairs if after.p_values[place] < alpha <= before.p_values[j]]
    for changed, one, many in ((lost, "is no longer", "are no longer"), (gained, "becomes", "become")):
        if changed:
            (j, place), *others = changed
            figures = "" if others else f" (p {p_value(after.p_values[place])}, was {p_value(before.p_values[j])})"
            changes.append(
                f"{listing([names[j] for j, _ in changed])} {agree(len(changed), one, many)} significant{figures}"
            )
    if changes:
        return " and ".join(changes)
    ratios = np.array([_errors(after)[place] / _errors(before)[j] for j, place in pairs])
    sizes = np.nan_to_num(np.abs(np.log(ratios)))
    if sizes.max() < _SAME:
        return "the slopes and their errors hardly change"
    worst = int(sizes.argmax())
    return f"no conclusion changes, though the error of {names[pairs[worst][0]]} is {size_change(ratios[worst])}"
