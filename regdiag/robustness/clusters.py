"""The estimate without one cluster at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regdiag.design.blocks import Block
from regdiag.engine.groups import group_sums
from regdiag.engine.plans import Plan, attempt
from regdiag.errors import Undefined
from regdiag.estimation.covariance.clustered import shifts_without_clusters
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Bools, Floats
from regdiag.numerics.arrow import Texts, from_numpy, to_bools
from regdiag.robustness.focus import Focus
from regdiag.sources.frame import Field
from regdiag.traits import Trait


@dataclass(frozen=True)
class Clusters:
    low: float
    high: float
    column: str
    cluster: str
    """That which moves the estimate most."""
    estimate: float
    """Without that cluster. It is NaN if the effect rests on it alone."""
    exact: bool
    """Otherwise only the clusters that pull hardest were left out."""


def without_each_cluster(focus: Focus) -> Sequence[Clusters | None]:
    """One for each effect. Under two-way clustering, the clusters of both columns are left out in turn."""
    fields = focus.case.estimation.estimator.covariance.clusters
    if not fields:
        return [None] * len(focus.values)
    labels, parts, exact = zip(*(_estimates(focus, field) for field in fields), strict=True)
    columns = np.repeat([field.name for field in fields], list(map(len, labels)))
    names, found = pa.concat_arrays(labels), list[Clusters | None]()
    for given, estimates in zip(focus.values, np.vstack(parts).T, strict=True):
        if np.isnan(estimates).all():
            found.append(None)
            continue
        worst = int(np.argmax(np.nan_to_num(np.abs(estimates - given), nan=np.inf)))
        low, high = float(np.nanmin(estimates)), float(np.nanmax(estimates))
        found.append(Clusters(low, high, str(columns[worst]), names[worst].as_py(), estimates[worst], all(exact)))
    return found


def _estimates(focus: Focus, field: Field) -> tuple[Texts, Floats, bool]:
    """Some clusters, a row of estimates without each, and whether those are all the clusters."""
    case = focus.case
    if case.has(Trait.EXACT_DELETION) and None not in case.measure.coefficients:
        shifted = case.sample.run(attempt(shifts_without_clusters(focus.fit, field, focus.contrasts)), "Jackknifing")
        if not isinstance(shifted, Undefined):
            return shifted[0], focus.values + shifted[1], True
    labels, pulls = case.sample.run(_pulls(focus.fit, field, focus.contrasts))
    ranks = np.argsort(np.argsort(pulls, axis=0), axis=0)
    hardest = np.argsort(np.minimum(ranks, len(ranks) - 1 - ranks).min(axis=1), kind="stable")
    tried = labels.take(from_numpy(hardest[: max(2, focus.affordable_refits)]))
    estimates = [focus.refitted(case.sample.where(partial(_is_outside, field, label))) for label in tried]
    return tried, np.array(estimates), len(tried) == len(labels)


def _pulls(fit: RegressionFit, field: Field, contrasts: Floats) -> Plan[tuple[Texts, Floats]]:
    """Each cluster's influence on each effect, to first order."""
    return group_sums(lambda block: block.frame.columns[field], lambda block: fit.scores(block) @ contrasts.T)


def _is_outside(field: Field, label: pa.Scalar, block: Block) -> Bools:
    return to_bools(pc.not_equal(block.frame.columns[field], label))
