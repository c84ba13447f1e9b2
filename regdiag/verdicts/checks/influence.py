"""A few rows that decide the fit."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.lookup import names_of
from regdiag.design.sample import rows_at
from regdiag.formatting import agree, listing, number, opening
from regdiag.influence.masking import Masking
from regdiag.influence.measures import cooks_distances
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, Ints, lengths, ratio
from regdiag.numerics.distributions import normal_p
from regdiag.numerics.ols import ranks
from regdiag.traits import Trait
from regdiag.verdicts.answers import Answers
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change
from regdiag.verdicts.check import Check, Finding, Stage, no_fault, not_checked

_LIGHTEST_TAIL = 3.0  # the index that is assumed at best: that of t(3), whose far values are no errors
_MOST_ROWS_IN_DOUBT = 60  # with more, a resistant fit that differs within chance is no ground for caution


class Influence(Check):
    """Wrong rows. Rows are wrong, and not the tail of a skewed outcome, if a gap sets their residuals apart from the
    rest: one that the data's own tail, or a t(3), would seldom leave. They are sought where a Cook's distance is above
    1, and among the rows that a resistant fit rejects. Any other influential row is a caution, as the errors allow for
    its pull."""

    assumption, stage, share_of_alpha = "influence", Stage.MEAN, 0.2
    needs_residuals = False

    def find(self, case: Case, alpha: float) -> Finding | None:
        outlying, fit = case.residuals.outlying, case.residuals.estimation.fit
        if outlying.worst is None:
            return not_checked(f"{'the model fits exactly, so ' if fit.is_exact else ''}no row has a Cook's distance")
        masking = outlying.masking
        if not case.has(Trait.REJECTS_ROWS):
            if masking and masking.is_beyond_chance and (finding := _masked(case, masking, alpha)):
                return finding
            if finding := _wild(case, alpha):
                return finding
        if pivotal := _pivotal(case):
            return pivotal
        if outlying.influential:
            limited = " The resistant fit limits that." if case.has(Trait.REJECTS_ROWS) else ""
            return Finding(f"{_without_the_worst(case, outlying.worst)}{limited}", "caution")
        if masking and (masking.is_beyond_chance or fit.n <= _MOST_ROWS_IN_DOUBT):
            who, rejected = _who(case, masking.positions), len(masking.positions)
            return Finding(
                f"A resistant fit gives {who} no weight, but {agree(rejected, 'it', 'they')} may be only the tail.",
                "caution",
            )
        return no_fault()


def _gap(sizes: Floats, most: int, rarity: float = 1.0) -> tuple[int, float]:
    """How many of the largest sizes, up to `most`, are most clearly apart, and the chance of such a gap.

    In a Pareto tail of index a, the log of the ratio of the mth size to the next is exponential with rate a·m.
    `rarity` is the chance that the largest would fall on so prominent a row as it does.
    """
    sizes = np.maximum(np.sort(sizes)[::-1], 1e-12 * sizes.max())
    spacings = np.arange(1, len(sizes)) * -np.diff(np.log(sizes[: len(sizes)]))
    chances = []
    for count in range(1, min(most, len(sizes) // 2) + 1):
        rest = spacings[count : count + max(5, int(np.sqrt(len(sizes)) * 2))][: len(sizes) // 4 + 1]
        index = min(_LIGHTEST_TAIL, 1 / max(rest.mean(), 1e-9)) if len(rest) else _LIGHTEST_TAIL
        chances.append(np.exp(-index * spacings[count - 1]) * count * (count + 1) * (rarity if count == 1 else 1))
    return (int(np.argmin(chances)) + 1, float(min(chances))) if chances else (0, 1.0)


def _wild(case: Case, alpha: float) -> Finding | None:
    """By the residuals that the fit without the worst row would leave."""
    outlying, fit, rows = case.residuals.outlying, case.residuals.estimation.fit, case.rows
    worst, tail = outlying.worst, outlying.tail
    assert worst
    assert tail
    leverage, residual = float(fit.leverages(worst)[0]), float(fit.residuals(worst)[0])
    pull = fit.q(worst)[0] * residual / (1 - leverage)
    others = np.abs(fit.residuals(tail) + fit.q(tail) @ pull)[tail.positions != worst.positions[0]]
    if not len(others) or (size := abs(residual) / np.sqrt(1 - leverage)) <= others.max():
        return None
    # Unless far rows are noisier anyway, it is a further coincidence that the largest error falls on one.
    ordinary, leverages = np.abs(rows.ols.residuals + fit.q(rows.block) @ pull), ranks(rows.ols.leverages)
    is_even = np.ptp(leverages) == 0 or normal_p(np.corrcoef(ranks(ordinary), leverages)[0, 1] * np.sqrt(rows.n)) > 0.05
    rarity = min(1.0, 2 * fit.k / (fit.n * leverage)) if is_even else 1.0
    # Nor is it in any tail if a gap sets its regressors apart, however the spread may grow with them.
    distances = np.sqrt(rows.ols.leverages[rows.block.positions != worst.positions[0]] * (rows.n / fit.n))
    is_farthest = (distance := np.sqrt(leverage / (1 - leverage))) > distances.max()
    apart = _gap(np.append(distance, distances), 1)[1] if is_farthest and outlying.influential else 1.0
    count, chance = _gap(np.append(size, others), len(others) // 4, rarity)
    if min(_gap(np.append(size, others), 1, rarity)[1], apart) >= alpha:
        return None
    beside = tail.positions[tail.positions != worst.positions[0]][np.argsort(-others)[: (count - 1) * (chance < alpha)]]
    positions = np.sort(np.append(worst.positions, beside))
    lie, are = agree(len(positions), "lies", "lie"), agree(len(positions), "is", "are")
    text = f"{opening(_who(case, positions))} {lie} far off the line of the others, and {are} likely wrong."
    return _wrong(case, text, positions, np.inf)


def _masked(case: Case, masking: Masking, alpha: float) -> Finding | None:
    rows = case.rows
    sizes = np.abs(rows.response - masking.fitted(rows.block)) * rows.sqrt_weights
    is_rejected = np.isin(rows.block.positions, masking.positions)
    if rows.absorbed_codes or not is_rejected.any():
        count, chance = int(is_rejected.sum()), float(not is_rejected.any())
    else:
        count, chance = _gap(sizes, int(is_rejected.sum()))
    is_wrong = np.isin(np.arange(rows.n), np.argsort(-sizes)[:count]) & is_rejected
    # The rows of a persistent unit lie off the line together, and are not wrong.
    units = [label.codes for label in case.residuals.labels if label.is_unit and label.rows is rows]
    if chance >= alpha or not is_wrong.any() or any(2 * len(np.unique(codes[is_wrong])) <= count for codes in units):
        return None
    positions = masking.positions if rows.is_sampled else rows.block.positions[is_wrong]
    pull = agree(len(positions), "pulls the fit", "pull the fit together")
    text = f"{opening(_who(case, positions))} {pull}, far off the line of the others."
    # A curve can reach a separate cluster whatever it is, and a missing term can scatter rows off the line.
    points = rows.ols.q[is_wrong]
    outwards = points @ points.mean(axis=0)
    is_apart = outwards.mean() > max(2 * np.mean(rows.ols.leverages), 3 * outwards.std())
    return _wrong(case, text, positions, np.inf if is_apart else -np.inf)


def _wrong(case: Case, text: str, positions: Ints, gain: float) -> Finding:
    dummies = [":".join(f"factor({part.text})" for part in term) for term in case.spec.absorbed_terms]
    options = {"resistant": True, "cov": case.options.serial_cov, "absorb": None}  # its own errors are robust
    can_write_out = not dummies or case.residuals.outlying.masking is not None
    changes = [Change(option("resistant", True), dummies, options=options)] if can_write_out else []
    without = partial(_without, case, positions)

    def keeps_the_mean(resistant: Case) -> bool:
        """On a skewed or piled-up response, a resistant fit passes over sound rows too."""
        if len(positions) > 1:  # some may be left, and so there is no mean to compare with
            return not (resistant.estimates.fit.is_exact or (resistant.answers.errors == 0).any())
        mean = without(case)
        return not (np.abs(resistant.answers.values - mean.values) > np.fmax(mean.margins, mean.tolerances)).any()

    return Finding(text, changes=changes, gain=gain, spoils=True, accepts=keeps_the_mean, instead=without)


def _without(case: Case, positions: Ints, mended: Case) -> Answers:
    """For an estimator that has no resistant form."""
    mended = mended if mended.rows.fit.n == case.rows.fit.n and mended.spec.time == case.spec.time else case
    return mended.answers_on(mended.residuals.sample.without(positions), mended.options.estimator.covariance)


def _pivotal(case: Case) -> Finding | None:
    outlying, fit = case.residuals.outlying, case.residuals.estimation.fit
    if not (pivotal := outlying.pivotal):
        return None
    names, is_alone = names_of(case.spec, pivotal.frame), np.asarray(outlying.is_alone)
    if is_alone.all():
        what = agree(
            len(names), "is alone in its category, so it alone fixes", "are alone in their categories, so each fixes"
        )
    else:
        names = [name for name, alone in zip(names, is_alone, strict=True) if not alone]
        what = agree(len(names), "has leverage 1: it alone fixes", "have leverage 1: each alone fixes")
    contrasts = case.residuals.contrasts
    rests = lengths(fit.q(pivotal) @ contrasts.T) > 1e-6 * lengths(contrasts.T)
    text = f"{opening(listing(names))} {what} a coefficient, which nothing can check."
    is_fault = rests.any() and (case.question.has_focus or not is_alone.all())
    return Finding(text, overturns=rests) if is_fault else Finding(text, "caution")


def _without_the_worst(case: Case, worst: Block) -> str:
    fit, answers = case.residuals.estimation.fit, case.answers
    shifts = -case.residuals.contrasts @ fit.q(worst)[0] * fit.residuals(worst)[0] / (1 - fit.leverages(worst)[0])
    j = int(np.nan_to_num(ratio(np.abs(shifts), answers.errors)).argmax())
    about, distance = "" if case.has(Trait.EXACT_DELETION) else "about ", number(float(cooks_distances(fit, worst)[0]))
    before, after = number(answers.values[j]), number(answers.values[j] + shifts[j])
    return (
        f"{opening(names_of(case.spec, worst.frame)[0])} has Cook's distance {distance}. Without it "
        f"{case.question.names[j]} moves from {before} to {about}{after}."
    )


def _who(case: Case, positions: Ints) -> str:
    names: Sequence[str] = names_of(case.spec, case.residuals.sample.run(rows_at(positions[:4])).frame)
    return listing(names) if len(positions) <= 4 else f"{', '.join(names[:3])} and {len(positions) - 3:,} more"
