"""A policy that too few units have for their residuals to show its error."""

import math

import numpy as np

from regdiag.design.policy import FEW_UNITS, Policy
from regdiag.engine.groups import group_sums
from regdiag.formatting import agree, count, listing
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools
from regdiag.numerics.arrow import from_numpy
from regdiag.traits import Trait
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import with_covariance
from regdiag.verdicts.check import Check, Finding, Stage, worst_of
from regdiag.verdicts.policies import clusters_of, policies_in_focus, unit_of

_LEAST_PLACEBOS = 20  # whose extremes cover 90%


class FewTreated(Check):
    """Few treated units. With one to five treated units, controls, or clusters of either, clustered errors are far too
    small. The cure is `--cov placebo`. With two or more, `cr2` and `wild` pass too. Nothing is sure with under 20
    ways to choose them."""

    assumption, stage = "independence", Stage.ERRORS

    def find(self, case: Case, alpha: float) -> Finding | None:
        return worst_of(_counted(case, policy, effects) for policy, effects in policies_in_focus(case))


def _counted(case: Case, policy: Policy, effects: Bools) -> Finding | None:
    clusters, timing, scarce = clusters_of(case, policy), policy.timing, policy.fewer_side
    noun, column, names, units = "unit", unit_of(policy), policy.names_of(scarce), policy.unit.count
    if (clusters,) != policy.unit.columns and clusters in case.spec.clusters:
        labels, rows = case.residuals.sample.run(
            group_sums(lambda block: block.frame.columns[clusters], lambda block: 1.0 * scarce[timing.units(block)])
        )
        if not rows.all():  # or else the policy varies within the clusters
            noun, column, units = "cluster", clusters.name, len(labels)
            names = labels.filter(from_numpy(rows[:, 0] > 0)).to_pylist()
    kind, treated = case.options.estimator.covariance.kind, len(names)
    if treated > FEW_UNITS or (treated > 1 and kind in ("cr2", "wild")):
        return None
    verb = agree(treated, "gets", "get") if policy.switches[scarce].any() else agree(treated, "lacks", "lack")
    text = f"Only {column} {listing(sorted(names), FEW_UNITS)} {verb} {policy.name}"
    if math.comb(units, treated) < _LEAST_PLACEBOS:
        text = f"{text}, and {count(units, noun)} are too few to tell its effect from their own ups and downs."
        return Finding(text, overturns=effects, is_unknown=True)
    if kind == "placebo":
        return None
    cluster = () if case.options.unit == clusters.name else (clusters.name,)
    changes = [with_covariance(cov, cluster=cluster) for cov in ("placebo", "cr2")]
    if case.has(Trait.IMPUTES):
        label = f"{option('cov', 'placebo')} and no {option('did')}"
        changes = [with_covariance("placebo", label, did=None, absorb=case.spec.model_text.absorb, cluster=cluster)]
    text = f"{text}, and so few cannot show their own error."
    return Finding(text, changes=changes, gain=np.inf, overturns=effects)
