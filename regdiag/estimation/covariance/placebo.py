"""Conley and Taber's (2011) inference for a policy that few units have, from the same policy given to the others.

It is their permutation form, in which the treated units are drawn from too, under the null. Each reassignment is as
extreme as the estimate at just one null, so the interval needs no search.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.policy import Policy, policies_in
from regdiag.engine.groups import code_maxima, code_sums, label_index
from regdiag.engine.plans import Plan, all_of
from regdiag.errors import Undefined
from regdiag.estimation.covariance.choice import CovarianceChoice
from regdiag.estimation.covariance.resampling import DRAWS
from regdiag.estimation.regression import RegressionFit
from regdiag.formatting import count
from regdiag.numerics.arrays import Bools, Floats, Ints, ratio, side_by_side
from regdiag.numerics.labels import sorted_places
from regdiag.sources.frame import Field

_TIE = 1e-9
_CELLS_AT_ONCE = 1 << 17


class _Reference(Struct, frozen=True):
    """What the error of one policy's estimate might have been."""

    name: str
    direction: Floats
    errors: Floats
    """In rising order."""
    ties: int
    """Reassignments that change nothing, and so are as extreme as the estimate at every null."""
    untreated: int

    @property
    def draws(self) -> int:
        return len(self.errors) + self.ties

    def p_value(self, estimate: float) -> float:
        slack = _TIE * abs(estimate)
        tail = min((self.errors >= estimate - slack).sum(), (self.errors <= estimate + slack).sum())
        return min(1.0, 2 * (int(tail) + self.ties) / self.draws)

    def beyond(self, level: float) -> int:
        """How many errors lie outside each limit. It is negative if even the extremes cover less than `level`."""
        return math.floor((1 - level) / 2 * self.draws + _TIE) - self.ties


class Placebos(Struct, frozen=True):
    references: Sequence[_Reference]

    def p_values(self, values: Floats, contrasts: Floats) -> Floats:
        found = np.full(len(values), np.nan)
        for row, reference, multiple in self._served(contrasts):
            found[row] = reference.p_value(values[row] / multiple)
        return found

    def limits(self, values: Floats, contrasts: Floats, level: float) -> Floats:
        found = np.full((len(values), 2), np.nan)
        for row, reference, multiple in self._served(contrasts):
            beyond = max(0, reference.beyond(level))
            found[row] = np.sort(values[row] - multiple * reference.errors[[beyond, -1 - beyond]])
        return found

    def describe(self, level: float) -> str:
        sentences = []
        for reference in self.references:
            others = count(reference.untreated, "untreated unit")
            sentences.append(f"p and the limits of {reference.name} come from placebos in {others}.")
            if reference.beyond(level) < 0:
                covered = max(0.0, 1 - 2 * reference.ties / reference.draws)
                sentences.append(f"Those are too few for {100 * level:g}%: their extremes cover {covered:.1%}.")
        return " ".join(sentences)

    def _served(self, contrasts: Floats) -> Iterator[tuple[int, _Reference, float]]:
        """The rows that are multiples of a policy's coefficient."""
        for reference in self.references:
            multiples = contrasts @ reference.direction / (reference.direction @ reference.direction)
            left = np.linalg.norm(contrasts - np.outer(multiples, reference.direction), axis=1)
            for row in np.flatnonzero(left < _TIE * np.linalg.norm(contrasts, axis=1)):
                yield int(row), reference, float(multiples[row])


def placebos(fit: RegressionFit, choice: CovarianceChoice) -> Plan[Placebos]:
    """Undefined without a policy."""
    policies = yield from policies_in(fit.model, choice.panel)
    estimated = [policy for policy in policies if fit.basis.kept[policy.timing.column]]
    references = yield from all_of([_reference(fit, policy, choice) for policy in estimated])
    if not any(references):
        raise Undefined("the model has no policy that could be given to other units")
    return Placebos(list(filter(None, references)))


def _reference(fit: RegressionFit, policy: Policy, choice: CovarianceChoice) -> Plan[_Reference | None]:
    timing, direction = policy.timing, fit.bread[policy.timing.column]
    groups, first = yield from _assigned_together(policy, choice.clusters[0])
    starts = np.unique(first[np.isfinite(first)])
    spells = len(starts) + 1

    def cells(block: Block) -> Ints:
        return np.asarray(
            groups[timing.units(block)] * spells + np.searchsorted(starts, timing.periods(block), "right")
        )

    def terms(block: Block) -> Floats:
        """The weight, and its products with the residual and with what the other terms leave of the policy."""
        roots = fit.weighted(np.ones(len(block)), block)
        return (
            side_by_side(roots, fit.residuals(block), fit.q(block) @ direction / (direction @ direction))
            * roots[:, None]
        )

    sums = (yield from code_sums(cells, terms, len(first) * spells)).reshape(len(first), spells, 3)
    before, after = np.cumsum(sums, axis=1)[:, :-1], np.cumsum(sums[:, ::-1], axis=1)[:, -2::-1]
    # For each group and each start: the change in the mean from before it to after. NaN without rows on both sides.
    changes = ratio(after[..., 1:], after[..., :1]) - ratio(before[..., 1:], before[..., :1])
    treated = np.flatnonzero(np.isfinite(first))
    cohorts = np.searchsorted(starts, first[treated])
    switches = ~np.isnan(changes[treated, cohorts, 0])
    treated, cohorts = treated[switches], cohorts[switches]
    weights = 1 / (1 / before[treated, cohorts, 0] + 1 / after[treated, cohorts, 0])
    is_donor = ~np.isnan(changes[..., 0])
    drawn = np.vstack([weights @ changes[to, cohorts] for to in _reassignments(is_donor, cohorts, choice.seed)])
    own = weights @ changes[treated, cohorts, 1]
    differs = (own - drawn[:, 1]) * np.sign(timing.coding.step) > _TIE * abs(own)
    if not differs.any():
        return None
    errors = np.sort(drawn[differs, 0] / (own - drawn[differs, 1]))
    untreated = int((np.isinf(first) & is_donor.any(axis=1)).sum())
    return _Reference(policy.name, direction, errors, max(1, len(drawn) - len(errors)), untreated)


def _assigned_together(policy: Policy, cluster: Field) -> Plan[tuple[Ints, Floats]]:
    """Each unit's group, by the order of the labels, and each group's first treated period.

    The groups are the clusters if whole clusters switch, as people do with their states, and otherwise the units.
    """
    timing = policy.timing
    if policy.unit.columns != (cluster,):
        index = yield from label_index(lambda block: block.frame.columns[cluster])
        ranks = np.argsort(sorted_places(index.labels))

        def extremes(block: Block) -> Floats:
            return np.outer(ranks[index.codes(block.frame.columns[cluster])], [1.0, -1.0])

        highs = yield from code_maxima(timing.units, extremes, policy.unit.count)
        groups, first = highs[:, 0].clip(0).astype(np.int64), np.full(len(index), np.inf)
        np.minimum.at(first, groups, timing.first_treated)
        if (highs.sum(axis=1) <= 0).all() and (policy.last_untreated < first[groups]).all():
            return groups, first
    order = sorted_places(policy.unit.labels)
    return np.argsort(order), timing.first_treated[order]


def _reassignments(is_donor: Bools, cohorts: Ints, seed: int) -> Iterator[Ints]:
    """Some rows at once, with the group that gets each treated group's policy: in all the ways, if those are few."""
    pool, random = np.flatnonzero(is_donor.any(axis=1)), np.random.default_rng(seed)
    if len(cohorts) < 8 and math.perm(len(pool), len(cohorts)) <= DRAWS:
        ways = np.array(list(permutations(pool, len(cohorts))))
        yield ways[is_donor[ways, cohorts].all(axis=1)]
        return
    for start in range(0, DRAWS, size := max(1, _CELLS_AT_ONCE // len(cohorts))):
        to = np.array([random.choice(pool, len(cohorts), replace=False) for _ in range(min(size, DRAWS - start))])
        # A group without rows on both sides of a start cannot stand in for it.
        while (unfit := ~is_donor[to, cohorts]).any():
            to[unfit] = random.choice(pool, unfit.sum())
        yield to
