"""Two groups that are so unlike that comparing them is extrapolation."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.codebook import Level, level_name
from regdiag.design.layout import Layout
from regdiag.errors import Undefined, UserError
from regdiag.formatting import number, percent
from regdiag.numerics.arrays import Bools, Floats, Ints, lengths, ratio, side_by_side
from regdiag.numerics.ols import Ols, cells_of
from regdiag.numerics.probabilities import logistic
from regdiag.traits import Trait
from regdiag.verdicts.answers import Answers
from regdiag.verdicts.case import Case
from regdiag.verdicts.check import Check, Finding, Stage, no_fault, worst_of
from regdiag.verdicts.policies import absorbing_the_panel
from regdiag.verdicts.variables import Variable, key_of

_MOST_NEGATIVE = 0.2
"""Of a group's weights, which add up to 1. A normal control gives this if its means are 1.4 deviations apart and one
group is much the larger, and 2.8 if the groups are of one size."""


class Overlap(Check):
    """A regression compares weighted means of the two groups (Chattopadhyay and Zubizarreta 2023). It extrapolates if
    the controls tell the groups apart beyond chance, and one group's negative weights add up to over 0.2. The checked
    figures are then of the rows that Crump, Hotz, Imbens and Mitnik's (2009) rule keeps, by a logit's propensities.
    Differences in differences are not judged, and a discontinuity is a caution."""

    assumption, stage, share_of_alpha = "overlap", Stage.TESTS, 0.1
    needs_residuals = False

    def find(self, case: Case, alpha: float) -> Finding | None:
        is_comparison = not (case.rows.is_series or case.spec.absorbed[1:] or case.has(Trait.INSTRUMENTS))
        if not (case.question.has_focus and is_comparison):
            return None
        return worst_of(_compared(case, place, alpha) for place in range(len(case.question.effects)))


def _compared(case: Case, place: int, alpha: float) -> Finding | None:
    rows, focus = case.rows, _focus(case, place)
    controls = [variable for variable in case.variables if variable is not focus]
    if not (focus and focus.distinct == 2 and controls):
        return None
    inside = focus.values == focus.values.max()
    if _is_a_product(inside, controls, rows.absorbed_codes):
        return None
    weights = case.loadings[:, place] * rows.sqrt_weights
    groups = [ratio(weights[members], weights[members].sum()) for members in (inside, ~inside)]
    layout = _without(focus, rows.fit.model.layout)
    columns = layout.matrix(rows.block)
    if not max(-np.minimum(group, 0).sum() for group in groups) > _MOST_NEGATIVE:
        return no_fault()
    alone = Ols.of(np.ones((rows.n, 1)), 1.0 * inside)
    directions = alone.new_directions(columns)
    p_value = alone.classical_p(alone.share(directions), directions.shape[1])
    if p_value >= alpha or (rows.clusters is not None and alone.jackknife_p(directions, rows.clusters) >= alpha):
        return no_fault()
    if (panel := absorbing_the_panel(case)) and focus.text not in panel.replaced:
        return None  # units are compared with themselves at other times
    if cut := _cut(inside, controls):
        text = f"{focus.text} is decided by {cut}, so the data show its effect at that cut alone."
        is_listed = np.isclose(case.answers.values[place], case.estimates.fit.coefficients, atol=0).any()
        if (at := case.question.effects[place].at) and at[1] and not is_listed:
            text += f" Its coefficient is that effect only if {at[0].text} is centred there."
        return Finding(text, "caution")
    zeros, ones = (f"{focus.text} {level_name(level)}" for level in _values_of(focus))
    scale, about = rows.fit.n / rows.n, "about " * rows.is_sampled
    counts = [f"{scale / (group @ group):,.0f} of {scale * len(group):,.0f}" for group in groups]
    means = np.array([columns[members].mean(axis=0) for members in (inside, ~inside)])
    spreads = np.sqrt(columns[inside].var(axis=0) + columns[~inside].var(axis=0))
    worst = int(np.nan_to_num(ratio(np.abs(means[0] - means[1]), spreads)).argmax())
    text = (
        f"The groups are so unlike that the estimate extrapolates. In effect it uses {about}{counts[0]} rows with "
        f"{ones}, and {counts[1]} with {zeros}. {layout.names[worst]} averages {number(means[0, worst])} "
        f"against {number(means[1, worst])}."
    )
    keep = _alike(layout, rows.block, inside)
    kept = keep(rows.block).mean()
    overturns, proviso = np.arange(len(case.question.effects)) == place, f"On the {percent(kept)} of rows that overlap"
    return Finding(
        text, overturns=overturns, instead=partial(_trimmed, keep), keeps_terms=True, proviso=proviso, is_unknown=True
    )


def _focus(case: Case, place: int) -> Variable | None:
    effect = case.question.effects[place]
    if not effect.variable:
        return None
    return next((variable for variable in case.variables if key_of(variable.node) == key_of(effect.variable)), None)


def _values_of(focus: Variable) -> list[Level]:
    found = np.unique(focus.values).tolist()
    return [focus.levels[int(code)] for code in found] if focus.levels else list(found)


def _without(focus: Variable, layout: Layout) -> Layout:
    return Layout(False, [term for term in layout.terms if term not in focus.terms])


def _is_a_product(inside: Bools, controls: Sequence[Variable], absorbed: Sequence[Ints]) -> bool:
    """Whether categories among the controls decide it, as group and period do in a difference in differences."""
    discrete = [np.unique(v.values, return_inverse=True)[1] for v in controls if v.levels or v.distinct == 2]
    codes = sorted([*discrete, *absorbed], key=np.max)
    if len(codes) < 2:
        return False
    is_block = (np.logical_and.reduce([np.isin(own, own[inside]) for own in codes]) == inside).all()
    cells = cells_of(codes[-1], codes[-2])
    return bool(is_block or not np.intersect1d(cells[inside], cells[~inside]).size)


def _cut(inside: Bools, controls: Sequence[Variable]) -> str:
    """Of a control that parts the groups exactly."""
    for control in controls:
        if (cut := control.cut_between(inside)) is not None:
            return f"{control.text} at {cut:z.15g}"
    return ""


def _alike(layout: Layout, block: Block, inside: Bools) -> Callable[[Block], Bools]:
    """Marks the rows whose propensity p has 1/(p(1 − p)) at most twice its mean among them."""
    centre = (columns := layout.matrix(block)).mean(axis=0)
    scales = np.nan_to_num(ratio(np.sqrt(len(block)), lengths(columns - centre)))
    ones = np.ones(len(block))
    events = (inside * len(block) + 0.5) / (len(block) + 1)  # never 0 or 1, so that a separated logit settles too
    fitted = np.array(logistic(side_by_side(ones, (columns - centre) * scales), events, ones, 0 * ones))
    slopes = fitted[1:] * scales
    intercept = fitted[0] - centre @ slopes
    logits = np.sort(np.abs(columns @ slopes + intercept).clip(max=50))
    costs = 2 + 2 * np.cosh(logits)
    most = logits[costs <= 2 * np.cumsum(costs) / np.arange(1, len(costs) + 1)].max(initial=0)
    return partial(_is_within, layout, slopes, intercept, most)


def _is_within(layout: Layout, slopes: Floats, intercept: float, most: float, block: Block) -> Bools:
    return np.asarray(np.abs(layout.matrix(block) @ slopes + intercept) <= most + 1e-9)


def _trimmed(keep: Callable[[Block], Bools], case: Case) -> Answers:
    """Of the user's own terms, since curves matter little between rows that are alike."""
    try:
        return case.answers_on(case.residuals.sample.where(keep), case.options.estimator.covariance)
    except (UserError, Undefined):
        return case.answers.centred_on(np.nan * case.answers.values)
