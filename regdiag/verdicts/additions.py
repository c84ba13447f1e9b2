"""Do some further columns belong in the model, and what would they do to the effects? One test serves the whole mean.

Each textbook form has a weakness that the others lack: the F test trusts the errors to be alike and light-tailed, and
HC3 trusts a few rows to show their own variance. So columns must pass both, and a mild weighted test where the
spread differs much, as the noisiest rows can fool both. In a series both are taken after the
autocorrelation that remains with the columns in the model, since a missing trend or shift looks like autocorrelation.
And errors with a longer memory look like a shift or a missing lag, so the columns must also beat those.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from regdiag.design.counterfactual import DataColumn
from regdiag.formatting import number, p_clause, percent
from regdiag.numerics.ar1_likelihood import quasi_difference, whitened
from regdiag.numerics.arrays import Bools, Floats, lengths, side_by_side
from regdiag.numerics.autoregression import Autoregression
from regdiag.numerics.distributions import chi_squared_p
from regdiag.numerics.forward import Gram
from regdiag.numerics.ols import Ols, group_totals, is_whole
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change
from regdiag.verdicts.check import SPOILS, Finding

_MOST_TESTED_FULLY = 8
_STATIONARY_LR = 14.0  # a likelihood ratio against a unit root that the best of many breaks seldom gives a random walk
_BEYOND_CHANCE = 2.25  # standard errors. A randomised regressor passes for a confounded one in 2.5% of samples
NEARLY = 0.8
"""Of a move that matters. It is predicted from a sample or to first order, and only a refit settles it."""


class Addition(Struct, frozen=True, eq=False):
    text: str
    """What it would mean: 'The residuals have a trend'."""
    change: Change
    columns: Floats
    """Already weighted and within the effects."""
    corrected: Callable[[float], float]
    """Turns its p into one that allows for all the others that were tried."""
    involves: frozenset[DataColumn] = frozenset()
    most_lags: int | None = None
    """Of the errors that it must beat. Errors that repeat a cycle later are a season too, and no rival to one."""


class Improvement(NamedTuple):
    p_value: float
    """Corrected."""
    gain: float
    """The fall in BIC."""
    share: float
    """Of the residual sum of squares."""

    @property
    def figures(self) -> str:
        return f"{percent(self.share)} of the residual variance, {p_clause(self.p_value)}"


def bonferroni(count: float) -> Callable[[float], float]:
    return lambda p: min(1.0, p * count)


def gram_of(fit: Ols, additions: Sequence[Addition]) -> Gram:
    return Gram.of(fit, [addition.columns for addition in additions])


def proven(case: Case, additions: Sequence[Addition], alpha: float, gram: Gram | None = None) -> dict[int, Improvement]:
    """Those that belong, by their place."""
    rows = case.rows
    if not additions:
        return {}
    rough = (gram or gram_of(rows.ols, additions)).p_values()
    if rows.is_series:
        filtered = [quasi_difference(addition.columns, rows.ar1.rho, rows.starts) for addition in additions]
        rough = np.minimum(rough, Gram.of(rows.whitened, filtered).p_values())
    hopeful = [int(j) for j in np.argsort(rough, kind="stable") if rough[j] < alpha]
    hopeful = [j for j in hopeful if additions[j].corrected(float(rough[j])) < alpha][:_MOST_TESTED_FULLY]
    tested = {j: improvement(case, additions[j]) for j in hopeful}
    return {j: found for j, found in tested.items() if found.p_value < alpha}


def improvement(case: Case, addition: Addition) -> Improvement:
    rows, plain = case.rows, case.rows.ols
    directions = plain.new_directions(addition.columns)
    count, share = directions.shape[1], plain.share(directions)
    p_value, gain = plain.classical_p(share, count), -rows.n * np.log(max(1 - share, 1e-300))
    if rows.is_series and p_value < 1 and not is_whole(share):
        most, positions = addition.most_lags, rows.block.positions
        before = Autoregression.of(plain, positions, most) if most else rows.autoregression
        after = Autoregression.of(plain.plus(directions), positions, most)
        gain, calm = before.deviance - after.deviance, whitened(plain, after.ar1.rho, rows.starts)
        filtered = calm.new_directions(quasi_difference(directions, after.ar1.rho, rows.starts))
        small_sample = (plain.df - count / 2 - 1) / rows.n  # Bartlett's factor
        p_value = max(chi_squared_p(gain * small_sample, count), calm.jackknife_p(filtered, rows.clusters))
        # Beside residuals that wander, only columns that calm them can be believed.
        wandering = case.residuals.wandering
        if wandering and wandering.is_spurious and after.long_run.likelihood_ratio(1) < _STATIONARY_LR:
            p_value = 1.0
    else:
        p_value = max(p_value, plain.jackknife_p(directions, rows.clusters))
        if addition.corrected(p_value) < case.residuals.alpha and rows.evened:
            weights, even = rows.evened
            evened = even.jackknife_p(even.new_directions(rows.reweighted(directions, weights)), rows.clusters)
            p_value = 1.0 if evened > case.residuals.alpha and not is_whole(share) else p_value
    return Improvement(addition.corrected(p_value), float(gain - count * np.log(rows.n)), share)


def fitted_part(fit: Ols, columns: Floats) -> Floats:
    """What the columns add to the fitted values, before the model's own coefficients make way for it."""
    return np.asarray(columns @ np.linalg.lstsq(fit.partial_out(columns), fit.residuals, rcond=1e-9)[0])


def are_confounded(case: Case, missed: Floats) -> Bools:
    """Whether each effect's regressor goes with a missed part of the mean by more than its error allows for.

    `missed` has one column for all the effects, or one for each.
    """
    rows = case.rows
    scores = case.loadings * rows.ols.partial_out(missed)
    chance = lengths(scores if rows.clusters is None else group_totals(scores, rows.clusters))
    return np.asarray(np.abs((case.loadings * missed).sum(axis=0)) > _BEYOND_CHANCE * chance)


def strongest(case: Case, additions: Sequence[Addition], alpha: float) -> Finding | None:
    """Of those that belong, the one that gains most among those that matter."""
    findings = [finding_of(case, additions[j], found) for j, found in proven(case, additions, alpha).items()]
    return max(findings, key=lambda finding: (bool(finding.changes), finding.gain), default=None)


def finding_of(case: Case, addition: Addition, found: Improvement) -> Finding:
    missed = fitted_part(case.rows.ols, addition.columns)
    shifts = np.where(case.question.involving(addition.involves), 0, -missed @ case.loadings)
    moves = are_confounded(case, missed[:, None]) & (np.abs(shifts) > NEARLY * case.answers.tolerances)
    return mean_fault(case, f"{addition.text} ({found.figures}).", addition.change, found, shifts, moves)


def mean_fault(case: Case, text: str, change: Change, found: Improvement, shifts: Floats, moves: Bools) -> Finding:
    """A change is tried only if it would matter. A free-form mean has no terms to change."""
    spoils = found.share >= SPOILS
    if not (moves.any() or (spoils and not case.question.has_focus)):
        return Finding(f"{text} {slight_move(case, shifts)}".strip(), gain=found.gain)
    if case.spec.equation.mean or (change.changes_formula and case.terms_to_spare <= 0):
        return Finding(text, gain=found.gain, spoils=spoils, overturns=moves & bool(case.spec.equation.mean))
    return Finding(text, changes=[change], gain=found.gain, spoils=spoils, suspects=moves)


def slight_move(case: Case, shifts: Floats) -> str:
    """The largest of them, in a sentence."""
    answers = case.answers
    sizes = np.nan_to_num(np.abs(shifts) / np.where(answers.tolerances > 0, answers.tolerances, np.nan))
    if not sizes[j := int(sizes.argmax())]:
        return ""
    name, before, after = case.question.names[j], number(answers.values[j]), number(answers.values[j] + shifts[j])
    chance = ", as chance can" if sizes[j] > 1 else ""
    return (
        f"That leaves {name} at {before}."
        if before == after
        else f"That moves {name} from {before} to {after}{chance}."
    )


def joined(additions: Sequence[Addition]) -> Floats:
    return side_by_side(*(addition.columns for addition in additions))
