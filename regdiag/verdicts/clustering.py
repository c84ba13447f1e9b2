"""Do the errors move together in groups of rows, and are there enough groups to allow for that?"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from regdiag.mentions import option
from regdiag.numerics.ols import cells_of
from regdiag.phrasing import listing
from regdiag.traits import Trait
from regdiag.verdicts.assessment import Assessment, Cure, Evidence, Stage, nothing_found, with_covariance
from regdiag.verdicts.confounders import absorbing
from regdiag.verdicts.coverage import TOLERATED, cluster_coverage
from regdiag.verdicts.groupings import Grouping
from regdiag.verdicts.intraclass import Grouped, beyond_clusters, by_levels, by_scores, intraclass
from regdiag.verdicts.model import ModelUnderTest
from regdiag.verdicts.subsample import Subsample, declared_groups

_LEAST_PERIODS = 10  # to cluster by
_ENOUGH_CLUSTERS = 200
_INFLATED = 1.3  # times a slope's variance, which takes a 95% interval down to 91%


@dataclass(frozen=True)
class FewClusters(Evidence):
    clusters: int
    coverage: float
    misleads: bool


def check_clustering(model: ModelUnderTest) -> Assessment | None:
    """None if the user names no groups, and no column turns out to make any."""
    declared = declared_groups(model.spec)
    is_allowed_for = bool(model.estimates.covariance.clusters) or model.estimates.covariance.periods
    if is_allowed_for:
        return _period_effects(model) or _wider_groups(model) or _few_clusters(model) or _allowed_for(model)
    if declared:
        evidence = by_levels(model.subsample, model.subsample.codes(declared[0]), declared[0].name)
        cure = Cure("independence", evidence, with_covariance("cr1"), Stage.GROUPS, "clustered errors")
        return (
            _violated([cure], evidence)
            if _is_serious(evidence, model.alpha_per_check)
            else nothing_found("independence")
        )
    if model.unused is None:
        return None
    found = [(_dependence(model, model.unused.subsample, each), each) for each in model.groupings]
    if not (serious := _serious(found, model)):
        return None
    evidence, grouping = max(serious, key=lambda each: (bool(each[1].time), -each[0].p_value, each[0].correlation))
    remedies = grouping.remedies(has_time=bool(model.spec.time))
    # Groups that follow the calendar may only be the symptom of a season.
    stage = Stage.DEPENDENCE if model.subsample.is_series and grouping.come_in_turn else Stage.GROUPS
    label = f"errors clustered by {evidence.column}"
    return _violated([Cure("independence", evidence, each, stage, label) for each in remedies], evidence)


def _violated(cures: list[Cure], evidence: Grouped) -> Assessment:
    return Assessment("independence", "violated", evidence, cures)


def _is_serious(evidence: Grouped, alpha: float) -> bool:
    return evidence.p_value < alpha and evidence.inflation > _INFLATED


def _serious(found: list[tuple[Grouped, Grouping]], model: ModelUnderTest) -> list[tuple[Grouped, Grouping]]:
    return [each for each in found if _is_serious(each[0], model.alpha_per_check / (4 * len(found)))]


def _dependence(model: ModelUnderTest, rows: Subsample, grouping: Grouping) -> Grouped:
    if grouping.is_absorbed:
        return by_scores(rows, grouping.codes, grouping.name)
    allows_runs = rows.is_series and bool(
        model.estimation.has(Trait.MODELS_AUTOCORRELATION) or model.estimates.covariance.allows_dependence
    )
    return by_levels(rows, grouping.codes, grouping.name, grouping.numbers, allows_runs=allows_runs)


def _period_effects(model: ModelUnderTest) -> Assessment | None:
    """In a panel, shocks that hit every unit at once."""
    rows, time = model.subsample, model.spec.time
    if not (time and model.spec.unit) or model.estimates.covariance.periods or time.name in model.options.cluster:
        return None
    periods = np.unique(rows.block.frame.columns[time], return_inverse=True)[1]
    if _is_serious(evidence := by_levels(rows, periods, time.name), model.alpha_per_check / 4):
        remedy, label = absorbing(model, time.name), f"effects of {time.name}"
        return _violated([Cure("independence", evidence, remedy, Stage.GROUPS, label, -1)], evidence)
    if periods.max() >= _LEAST_PERIODS and _is_serious(
        evidence := by_scores(rows, periods, time.name), model.alpha_per_check / 4
    ):
        both = (declared_groups(model.spec)[0].name, time.name)
        remedy, label = with_covariance(None, cluster=both), f"errors clustered by {time.name}"
        return _violated([Cure("independence", evidence, remedy, Stage.DEPENDENCE, label)], evidence)
    return None


def _wider_groups(model: ModelUnderTest) -> Assessment | None:
    """Groups that hold several of the clusters, as states do counties, or that cut across them.

    Their cure comes first, since every other test would rest on errors that are too small.
    """
    declared, candidates = declared_groups(model.spec), [each for each in model.groupings if not each.is_absorbed]
    if model.unused is None or len(declared) != 1 or model.estimates.covariance.periods or model.subsample.is_series:
        return None
    rows = model.unused.subsample
    clusters = rows.codes(declared[0])
    found = [(beyond_clusters(rows, clusters, each), each) for each in candidates]
    if not (serious := _serious(found, model)):
        return None
    evidence, grouping = max(serious, key=lambda each: each[0].inflation)
    is_wider = cells_of(clusters, grouping.codes).max() == clusters.max()
    names = (grouping.name,) if is_wider else (declared[0].name, grouping.name)
    remedy, label = with_covariance(None, cluster=names), f"errors clustered by {listing(names)}"
    return _violated([Cure("independence", evidence, remedy, Stage.GROUPS, label, np.inf)], evidence)


def _few_clusters(model: ModelUnderTest) -> Assessment | None:
    rows, covariance = model.subsample, model.estimates.covariance
    if (
        covariance.kind != "cluster"
        or len(covariance.clusters) > 1
        or rows.clusters is None
        or not 1 < min(covariance.clusters) <= _ENOUGH_CLUSTERS
    ):
        return None
    coverage = cluster_coverage(rows, rows.clusters, intraclass(rows.ols, rows.clusters)[0], covariance, model.level)
    # Clusters that the search adds should have the best errors. The user's own fail only if they mislead.
    if coverage >= model.level - TOLERATED / (2 if model.users_groups else 8):
        return None
    evidence = FewClusters(min(covariance.clusters), coverage, coverage < model.level - TOLERATED / 2)
    cure = partial(Cure, "independence", evidence, is_precaution=not evidence.misleads)
    cures = [cure(with_covariance(kind), Stage.DEPENDENCE, option("cov", kind)) for kind in ("cr3", "cr2")]
    return Assessment("independence", "violated", evidence, cures)


def _allowed_for(model: ModelUnderTest) -> Assessment:
    field = declared_groups(model.spec)[0]
    evidence = by_levels(model.subsample, model.subsample.codes(field), field.name)
    if _is_serious(evidence, model.alpha_per_check):
        return Assessment("independence", "caution", evidence, is_allowed_for=True)
    return nothing_found("independence")
