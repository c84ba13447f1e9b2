"""Errors that move together in groups of rows, and too few groups to allow for that."""

from functools import partial
from typing import NamedTuple

import numpy as np

from regdiag.formatting import count, listing, number, p_clause, percent
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, Ints
from regdiag.numerics.distributions import normal_quantiles
from regdiag.numerics.ols import cells_of, ranks
from regdiag.traits import Trait
from regdiag.verdicts.answers import WIDER, Answers
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change, with_covariance
from regdiag.verdicts.check import Check, Finding, Stage, in_doubt, no_fault
from regdiag.verdicts.coverage import cluster_coverage
from regdiag.verdicts.intraclass import about_the_mean, correlation_in, intraclass, moulton
from regdiag.verdicts.policies import policies_in_focus, time_of
from regdiag.verdicts.subsample import declared_groups
from regdiag.verdicts.unused import Label

_ENOUGH_CLUSTERS = 200  # beyond which the jackknife and cr1 agree
_TOLERATED = 0.03  # the shortfall in coverage of errors that are meant for clusters
_MANY = 20
_MOST_SLOPES = 10


class _Dependence(NamedTuple):
    inflation: float
    """Of the variance of the effect that suffers most."""
    text: str
    label: Label
    is_in_levels: bool = False
    """Whether the groups' intercepts differ, and not only their slopes."""


class Groups(Check):
    """Groups. Each label is tried by an analysis of variance of the residuals, and of their products with each effect's
    regressor, which shows a slope that differs by group. Beside `--cluster`, a cluster counts once, so that wider
    groups and crossing ones are found. The cure clusters by the label that widens the errors most."""

    assumption, stage, share_of_alpha = "independence", Stage.GROUPS, 0.1

    def find(self, case: Case, alpha: float) -> Finding | None:
        covariance, declared = case.estimates.covariance, [field.name for field in declared_groups(case.spec)]
        is_clustered = bool(covariance.clusters) and case.rows.clusters is not None
        if covariance.periods or len(covariance.clusters) > 1:
            return no_fault()
        # A policy's effect may well differ by period, and it is the average over these periods that is asked for.
        known = [time_of(case, policy) for policy, _ in policies_in_focus(case)] + declared * is_clustered
        labels = [label for label in case.residuals.labels if label.name not in known]
        found = [found for label in labels if (found := _dependence(case, label, is_clustered, alpha / len(labels)))]
        if not found:
            return no_fault() if is_clustered or any(label.is_unit for label in labels) else None
        worst = max(found, key=_priority)
        if worst.inflation <= WIDER**2:
            return Finding(f"{worst.text} That hardly widens the errors.", "caution")
        label, names = worst.label, [worst.label.name]
        if is_clustered and _cells(case, label).max() > label.rows.codes(declared_groups(case.spec)[0]).max():
            if not (label.is_unit or label.is_time or label.is_named):
                return Finding(f"{worst.text} If it is a cause, and not a group, add it to the formula.", "caution")
            names = [declared[0], label.name]
        kinds = ["cr3", None] if len(names) == 1 and label.codes.max() < _ENOUGH_CLUSTERS else [None]
        changes = [
            with_covariance(kind, f"errors clustered by {listing(names)}", cluster=tuple(names)) for kind in kinds
        ]
        may_be_random = worst.is_in_levels and case.has(Trait.ORDINARY) and not case.spec.absorbed
        aside = f"To predict within each {label.name}, use {option('random', label.name)}."
        return Finding(worst.text, changes=changes, aside=aside if may_be_random and not label.is_time else "")


def _priority(found: _Dependence) -> tuple[bool, bool, bool, float]:
    """Of the labels that matter, a panel's unit; then one with many groups, which is seldom an omitted regressor."""
    matters = found.inflation > WIDER**2
    return matters, matters and found.label.is_unit, matters and found.label.codes.max() >= _MANY, found.inflation


def _cells(case: Case, label: Label) -> Ints:
    return cells_of(label.rows.codes(declared_groups(case.spec)[0]), label.codes)


def _dependence(case: Case, label: Label, is_clustered: bool, alpha: float) -> _Dependence | None:
    rows, codes = label.rows, label.codes
    # What neighbours in a series share is autocorrelation, which has a check of its own.
    fit, loadings = rows.whitened, case.residuals.loadings_in(rows)
    cells = _cells(case, label) if is_clustered else None
    if rows.is_series:
        cells = np.cumsum(np.diff(codes, prepend=codes[0]) != 0) if cells is None else cells
    if cells is not None and cells.max() <= codes.max():
        return None
    # A sample of the rows has fewer in each group than the data have, unless it is of whole groups.
    scale = rows.fit.n / rows.n if rows is case.rows else 1.0
    allowed: Floats | float = 1.0
    if is_clustered and rows.clusters is not None:
        allowed = 1 + intraclass(fit, rows.clusters)[0] * (moulton(loadings, rows.clusters) - 1)
    groups, found = count(int(codes.max()) + 1, "group") if scale > 1 or not rows.is_sampled else "", []

    def shared(values: Floats) -> Floats:
        return scale * (moulton(values, codes) - (1 if cells is None else moulton(values, cells))) / allowed

    correlation, p_value = correlation_in(fit, codes, cells)
    if p_value < alpha / 2:
        figures = ", ".join(filter(None, [f"correlation {number(correlation, 2)}", groups, p_clause(p_value)]))
        text = f"Residuals move together within each {label.name} ({figures})."
        found.append(_Dependence(float(1 + correlation * shared(loadings).max()), text, label, is_in_levels=True))
    within = fit.residuals - (np.bincount(codes, fit.residuals) / np.bincount(codes))[codes]
    slopes = list(zip(case.question.names, loadings.T, strict=True))[:_MOST_SLOPES]
    for name, loading in slopes:
        scores = loading * within
        if np.ptp(scores) > 0 and (
            p_value := correlation_in(about_the_mean(ranks(scores)), codes, cells)[1]
        ) < alpha / 2 / len(slopes):
            text = f"The slope of {name} differs by {label.name} ({p_clause(p_value)})."
            inflation = 1 + np.max(shared(scores[:, None]))
            first = found[0] if found and found[0].is_in_levels else _Dependence(1, text, label)
            found.append(first._replace(inflation=float(inflation)))
    return max(found, key=lambda found: found.inflation, default=None)


class FewClusters(Check):
    """Few clusters. The coverage that `cr1` would have with these clusters (Imbens and Kolesár 2016) must be within 3
    points of `--level`. The checked errors are the cluster jackknife's, with up to 200 clusters."""

    assumption, stage = "independence", Stage.ERRORS

    def find(self, case: Case, alpha: float) -> Finding | None:
        covariance, codes = case.estimates.covariance, case.rows.clusters
        if covariance.clusters and min(covariance.clusters) == 1:
            change = Change(f"no {option('cluster')}", options={"cluster": (), "cov": None})
            text = "All the rows are in one cluster, which gives no errors."
            return Finding(text, changes=[change] if case.options.cluster else [], overturns=case.every_effect)
        if (
            covariance.kind != "cluster"
            or covariance.clusters[1:]
            or codes is None
            or covariance.clusters[0] > _ENOUGH_CLUSTERS
        ):
            return None
        coverages = cluster_coverage(case, codes, intraclass(case.rows.ols, codes)[0])
        changes = [with_covariance("cr3"), with_covariance("cr2")]
        if coverages.min() >= case.level - _TOLERATED:
            return in_doubt(f"{covariance.clusters[0]} clusters leave the errors uncertain.", changes[0])
        text = (
            f"These {covariance.clusters[0]} clusters are too few, or too unequal, for the usual errors: an interval "
            f"would hold the truth {percent(coverages.min())} of the time."
        )
        return Finding(text, changes=changes, instead=partial(_widened, case, coverages))


def _widened(case: Case, coverages: Floats, mended: Case) -> Answers:
    """For an estimator that has no jackknife: by as much as would restore the coverage."""
    answers, quantiles = case.answers, normal_quantiles((1 + np.append(coverages, case.level)) / 2)
    return answers.widened(np.maximum(quantiles[-1] / quantiles[:-1], 1))
