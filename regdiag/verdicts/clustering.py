"""Do the errors move together in groups of rows, and are there enough groups to allow for that?"""

from functools import partial

import numpy as np

from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, Ints, ratio
from regdiag.numerics.distributions import f_p, normal_p
from regdiag.numerics.ols import Ols, group_totals, ranks
from regdiag.structs import dataclass
from regdiag.verdicts.assessment import Assessment, Cure, Evidence, Stage, nothing_found, with_covariance
from regdiag.verdicts.confounders import absorbing
from regdiag.verdicts.coverage import TOLERATED, cluster_coverage
from regdiag.verdicts.groupings import Grouping
from regdiag.verdicts.model import ModelUnderTest
from regdiag.verdicts.subsample import Subsample, declared_groups

_LEAST_PERIODS = 10  # to cluster by
_ENOUGH_CLUSTERS = 200
_INFLATED = 1.3  # times a slope's variance, which takes a 95% interval down to 91%


@dataclass(frozen=True)
class Grouped(Evidence):
    column: str
    groups: int
    correlation: float
    """Of two residuals in the same group."""
    inflation: float
    """Of the variance of the slope that suffers most."""
    p_value: float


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
        return _period_effects(model) or _few_clusters(model) or _allowed_for(model)
    if declared:
        evidence = _grouped(model.subsample, model.subsample.codes(declared[0]), declared[0].name)
        cure = Cure("independence", evidence, with_covariance("cr1"), Stage.GROUPS, "clustered errors")
        return (
            _violated([cure], evidence)
            if _is_serious(evidence, model.alpha_per_check)
            else nothing_found("independence")
        )
    if model.unused is None:
        return None
    found = [(_dependence(model.unused.subsample, each), each) for each in model.groupings]
    serious = [each for each in found if _is_serious(each[0], model.alpha_per_check / (4 * len(found)))]
    if not serious:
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


def _dependence(rows: Subsample, grouping: Grouping) -> Grouped:
    if grouping.is_absorbed:
        return _by_scores(rows, grouping.codes, grouping.name)
    return _grouped(rows, grouping.codes, grouping.name, grouping.numbers)


def _grouped(rows: Subsample, codes: Ints, name: str, numbers: Floats | None = None) -> Grouped:
    """By analysis of variance and Moulton's (1986) factor. A smooth effect of a number merely predicts the response."""
    fit, groups = rows.ols, int(codes.max()) + 1
    if numbers is not None:
        shapes = np.column_stack([ranks(numbers) - 0.5, (numbers - numbers.mean()) / numbers.std()])
        fit = fit.plus(fit.new_directions(rows.weighted_within(np.hstack([shapes, shapes**2, shapes**3]))))
    correlation, p_value = _intraclass(fit, codes)
    if p_value < 0.05:  # which one wild row in a small group can bring about, but not in ranks
        ranked = Ols(fit.q, fit.partial_out(ranks(fit.residuals) - 0.5), fit.absorbed)
        p_value = max(p_value, _intraclass(ranked, codes)[1])
        p_value = max(p_value, _across_runs(fit.residuals, codes)) if rows.is_series else p_value
    sums = group_totals(rows.loadings, codes)
    shared = (sums**2).sum(axis=0) / (rows.loadings**2).sum(axis=0)
    return Grouped(name, groups, correlation, float(1 + correlation * (shared.max() - 1)), p_value)


def _across_runs(residuals: Floats, codes: Ints) -> float:
    """The p for what a group's separate runs of rows share. Within a run, such as a year, it is autocorrelation."""
    is_first = np.diff(codes, prepend=-1) != 0
    runs = np.cumsum(is_first) - 1
    means = np.bincount(runs, residuals) / np.bincount(runs)
    return _intraclass(Ols.of(np.ones((len(means), 1)), means), codes[is_first])[1]


def _intraclass(fit: Ols, codes: Ints) -> tuple[float, float]:
    """The correlation within groups, and the p of its F test."""
    sizes = np.bincount(codes)
    between_df = len(sizes) - float((group_totals(fit.q, codes) ** 2 / sizes[:, None]).sum())
    within_df, between = fit.df - between_df, float((np.bincount(codes, fit.residuals) ** 2 / sizes).sum())
    if min(between_df, within_df) < 0.5 or between >= fit.rss:
        return 0.0, 1.0
    f = between / between_df / ((fit.rss - between) / within_df)
    size = (fit.n - sizes @ sizes / fit.n) / (len(sizes) - 1)
    return max(0.0, (f - 1) / (f - 1 + size)), f_p(f, between_df, within_df)


def _by_scores(rows: Subsample, codes: Ints, name: str) -> Grouped:
    """Dependence other than a shared level, which is all that absorbed effects leave, shows in the scores' products."""
    scores, sizes = rows.loadings * rows.ols.residuals[:, None], np.bincount(codes)[:, None]
    own = group_totals(scores**2, codes)
    expected = own * sizes / np.maximum(sizes - 1, 1)
    clustered = (group_totals(scores, codes) ** 2).sum(axis=0)
    crossed = np.maximum(1 - ratio(group_totals(scores**4, codes), own**2), 0)
    spread = np.sqrt(2 * (expected**2 * crossed).sum(axis=0, where=own > 0))
    inflation = np.nan_to_num(ratio(clustered, expected.sum(axis=0)))
    worst = int(inflation.argmax())
    # A sum of squares is skewed, and its cube root is not (Wilson and Hilferty 1931).
    z = np.nan_to_num(ratio(3 * (np.cbrt(inflation) - 1) * expected.sum(axis=0), spread))[worst]
    return Grouped(name, len(sizes), np.nan, float(inflation[worst]), min(1.0, len(inflation) * normal_p(float(z))))


def _period_effects(model: ModelUnderTest) -> Assessment | None:
    """In a panel, shocks that hit every unit at once."""
    rows, time = model.subsample, model.spec.time
    if not (time and model.spec.unit) or model.estimates.covariance.periods or time.name in model.options.cluster:
        return None
    periods = np.unique(rows.block.frame.columns[time], return_inverse=True)[1]
    if _is_serious(evidence := _grouped(rows, periods, time.name), model.alpha_per_check / 4):
        remedy, label = absorbing(model, time.name), f"effects of {time.name}"
        return _violated([Cure("independence", evidence, remedy, Stage.GROUPS, label, -1)], evidence)
    if periods.max() >= _LEAST_PERIODS and _is_serious(
        evidence := _by_scores(rows, periods, time.name), model.alpha_per_check / 4
    ):
        both = (declared_groups(model.spec)[0].name, time.name)
        remedy, label = with_covariance(None, cluster=both), f"errors clustered by {time.name}"
        return _violated([Cure("independence", evidence, remedy, Stage.DEPENDENCE, label)], evidence)
    return None


def _few_clusters(model: ModelUnderTest) -> Assessment | None:
    rows, covariance = model.subsample, model.estimates.covariance
    if (
        covariance.kind != "cluster"
        or len(covariance.clusters) > 1
        or rows.clusters is None
        or not 1 < min(covariance.clusters) <= _ENOUGH_CLUSTERS
    ):
        return None
    coverage = cluster_coverage(rows, rows.clusters, _intraclass(rows.ols, rows.clusters)[0], covariance, model.level)
    # Clusters that the search adds should have the best errors. The user's own fail only if they mislead.
    if coverage >= model.level - TOLERATED / (2 if model.users_groups else 8):
        return None
    evidence = FewClusters(min(covariance.clusters), coverage, coverage < model.level - TOLERATED / 2)
    cure = partial(Cure, "independence", evidence, is_precaution=not evidence.misleads)
    cures = [cure(with_covariance(kind), Stage.DEPENDENCE, option("cov", kind)) for kind in ("cr3", "cr2")]
    return Assessment("independence", "violated", evidence, cures)


def _allowed_for(model: ModelUnderTest) -> Assessment:
    field = declared_groups(model.spec)[0]
    evidence = _grouped(model.subsample, model.subsample.codes(field), field.name)
    if _is_serious(evidence, model.alpha_per_check):
        return Assessment("independence", "caution", evidence, is_allowed_for=True)
    return nothing_found("independence")
