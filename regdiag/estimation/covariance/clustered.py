"""Covariances for errors that are correlated within clusters: cr1, cr2 and cr3."""

from collections.abc import Sequence
from typing import NamedTuple, Self, cast

import numpy as np
import pyarrow as pa

from regdiag.design.blocks import Block
from regdiag.design.codes import labels_in
from regdiag.engine.group_factors import MOST_CELLS, Taker, group_factors
from regdiag.engine.groups import code_sums, group_sums
from regdiag.engine.plans import Plan, all_of, attempt, together
from regdiag.errors import Undefined
from regdiag.estimation.basis import Values
from regdiag.estimation.covariance.by_level import factors_by_level, scores_by_level
from regdiag.estimation.covariance.choice import CovarianceChoice
from regdiag.estimation.covariance.matrix import Covariance
from regdiag.estimation.covariance.satterthwaite import ClusterShares
from regdiag.estimation.fit import ProjectionFit
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Bools, Floats, side_by_side
from regdiag.numerics.arrow import Texts
from regdiag.records import replace
from regdiag.sources.frame import Field

_LEVERAGE_NOISE = 1e-8  # a cluster's leverage that is this close to 1 is 1
_ONE_CLUSTER = "all the rows are in one cluster"


def clustered(classical: Covariance, fit: ProjectionFit, choice: CovarianceChoice) -> Plan[Covariance]:
    """Liang and Zeger's (1986), and for two columns Cameron, Gelbach and Miller's (2011). Matches sandwich::vcovCL."""
    fields = choice.clusters

    def part(*by: Field) -> Plan[tuple[int, Floats]]:
        # The short cut holds where the scores are q times the residuals.
        is_plain = len(by) == 1 and isinstance(fit, RegressionFit) and type(fit).scores is RegressionFit.scores
        sums = (yield from scores_by_level(cast(RegressionFit, fit), by[0])) if is_plain else None
        if sums is None:
            sums = yield from _cluster_scores(fit, by)
        groups = len(sums)
        return groups, sums.T @ sums * (groups / max(1, groups - 1))

    plans = [*map(part, fields), part(*fields)] if len(fields) == 2 else [part(*fields)]
    parts, df = yield from together(all_of(plans), fit.df_clustered(fields))
    counts = tuple(groups for groups, _ in parts[: len(fields)])
    meat = parts[0][1] if len(fields) == 1 else parts[0][1] + parts[1][1] - parts[2][1]
    covariance = replace(classical, matrix=meat * (fit.n - 1) / df, df=min(counts) - 1, clusters=counts)
    return covariance if min(counts) > 1 else covariance.undefined_because(_ONE_CLUSTER)


def _cluster_scores(fit: ProjectionFit, by: tuple[Field, ...]) -> Plan[Floats]:
    if term := fit.absorbed_term(by):
        sums, rows = yield from together(
            code_sums(term.codes, fit.scores, term.count),
            code_sums(term.codes, lambda block: np.ones(len(block)), term.count),
        )
        return np.asarray(sums[rows[:, 0] > 0])
    return (yield from group_sums(lambda block: labels_in(by, block.frame), fit.scores))[1]


def is_one_pass(n: int, clusters: int, rank: int) -> bool:
    """Whether cr2 and cr3 can hold what they need of all the clusters at once."""
    return min(n, clusters * rank) * (rank + 1) <= MOST_CELLS


def bias_reduced(classical: Covariance, fit: ProjectionFit, choice: CovarianceChoice) -> Plan[Covariance]:
    """Bell and McCaffrey's (2002) cr2, or the jackknife, cr3. Matches clubSandwich::vcovCR in R.

    Both multiply a cluster's residuals by a power of I − QQ', where Q is its rows of the orthonormal columns. Any rows
    with the same Gram product give the same result, so a large cluster is first cut down to as many rows as columns.
    """
    field = choice.clusters[0]
    crossing = yield from attempt(fit.partialled(field))
    sums = _ClusterSums(classical.kind, len(classical.matrix))
    yield from _cluster_factors(fit, field, crossing, sums.add)
    groups = sums.groups
    covariance = replace(
        classical,
        matrix=sums.meat * ((groups - 1) / groups if classical.kind == "cr3" else 1),
        df=groups - 1,
        clusters=(groups,),
        unit_leverage=sums.lone if sums.lone.any() else None,
        shares=sums.shares,
    )
    if groups < 2:
        return covariance.undefined_because(_ONE_CLUSTER)
    if isinstance(crossing, Undefined):
        # The effects then get the allowance that cr1 makes for them.
        allowance = max(1, (fit.n - sums.rank) / (yield from fit.df_clustered([field])))
        return replace(covariance, matrix=covariance.matrix * allowance, holds_effects_fixed=True)
    return covariance


def shifts_without_clusters(fit: RegressionFit, field: Field, contrasts: Floats) -> Plan[tuple[Texts, Floats]]:
    """The clusters, and how far the contrasts move without each: NaN for one that rests on that cluster alone."""
    labels, shifts, rank = [], [], fit.basis.rank

    def take(names: Texts, stacks: Sequence[Floats]) -> None:
        labels.append(names)
        for stack in stacks:
            found = _Corrected.of(stack, "cr3", rank)
            alone = (found.rotated[:, :, :rank] @ contrasts.T) * (found.inflation == 0)[:, :, None]
            resting = (alone**2).sum(axis=1) > _LEVERAGE_NOISE * (contrasts**2).sum(axis=1)
            shifts.append(-found.scores @ contrasts.T)
            shifts[-1][found.is_heavy] += np.where(resting, np.nan, 0)

    yield from _cluster_factors(fit, field, (yield from fit.partialled(field)), take)
    return pa.concat_arrays(labels), np.vstack(shifts)


def _cluster_factors(fit: ProjectionFit, field: Field, crossing: Values | Undefined | None, take: Taker) -> Plan[None]:
    """Of q, any columns for the effects that cross the clusters, and the residuals."""
    beside = None if isinstance(crossing, Undefined) else crossing

    def rows(block: Block) -> Floats:
        if beside is None:
            return side_by_side(fit.q(block), fit.residuals(block))
        return side_by_side(fit.q(block), beside(block), fit.residuals(block))

    if not (isinstance(fit, RegressionFit) and crossing is None and (yield from factors_by_level(fit, field, take))):
        yield from group_factors(lambda block: block.frame.columns[field], rows, fit.n, fit.bread.shape[1] + 1, take)


class _Corrected(NamedTuple):
    """A stack of clusters, with their residuals corrected for leverage."""

    scores: Floats
    is_heavy: Bools
    """The clusters whose hat matrices were decomposed. The other fields are of these alone."""
    rotated: Floats
    """Their rows, turned so that the hat matrix is diagonal."""
    inflation: Floats
    """Zero for a row of leverage 1."""

    @classmethod
    def of(cls, stack: Floats, kind: str, rank: int) -> Self:
        """The stack's last column is the residuals, and only the first `rank` are the fit's own."""
        q, residuals = stack[:, :, :-1], stack[:, :, -1:]
        hats, scores = q @ q.mT, np.empty((len(stack), rank))
        # Solving is quicker than eigenvalues, and safe where even the sum of the leverages is well below 1.
        is_light = (np.einsum("gii->g", hats) < 0.9) & (kind == "cr3")
        if is_light.any():
            solved = np.linalg.solve(np.eye(q.shape[1]) - hats[is_light], residuals[is_light])
            scores[is_light] = (solved.mT @ q[is_light])[:, 0, :rank]
            q, residuals, hats = q[~is_light], residuals[~is_light], hats[~is_light]
        leverages, vectors = np.linalg.eigh(hats)
        rotated = vectors.mT @ q
        inflation = np.where(leverages > 1 - _LEVERAGE_NOISE, np.inf, 1 - leverages) ** (-1 if kind == "cr3" else -0.5)
        scores[~is_light] = ((inflation[:, None] * (residuals.mT @ vectors)) @ rotated)[:, 0, :rank]
        return cls(scores, ~is_light, rotated, inflation)


class _ClusterSums:
    """What cr2 and cr3 add up over the clusters."""

    def __init__(self, kind: str, rank: int) -> None:
        self.kind, self.rank, self.groups = kind, rank, 0
        self.meat, self.lone = np.zeros((rank, rank)), np.zeros((rank, rank))
        self.shares: ClusterShares | None = None

    def add(self, labels: Texts, stacks: Sequence[Floats]) -> None:
        self.groups += len(labels)
        spectra = []
        for stack in stacks:
            found = _Corrected.of(stack, self.kind, self.rank)
            self.meat += found.scores.T @ found.scores
            lone = found.rotated[found.inflation == 0][:, : self.rank]
            self.lone += lone.T @ lone
            spectra.append((found.rotated, found.inflation))
        if self.kind == "cr2":
            shares = ClusterShares.of(spectra, self.rank)
            self.shares = (self.shares.joined(shares) if self.shares else shares).within(MOST_CELLS)
