"""The words for each kind of evidence. No status is decided here."""

import math
from functools import singledispatch

import numpy as np

from regdiag.influence.measures import denoised
from regdiag.influence.wording import opening
from regdiag.numerics.arrays import lengths, ratio
from regdiag.phrasing import agree, count, listing, number, p_clause, percent, sentence
from regdiag.verdicts.assessment import SUGGESTIVE, Evidence, NotChecked, NothingFound
from regdiag.verdicts.autocorrelation import Autocorrelation
from regdiag.verdicts.clustering import FewClusters
from regdiag.verdicts.collinearity import Inflated
from regdiag.verdicts.confounders import CommonTrend, GroupEffects
from regdiag.verdicts.far_rows import FarRows
from regdiag.verdicts.form import MissedPattern
from regdiag.verdicts.influence import Influence
from regdiag.verdicts.instruments import InstrumentQuality
from regdiag.verdicts.intraclass import Grouped
from regdiag.verdicts.normality import NonNormal
from regdiag.verdicts.stability import ParameterChange
from regdiag.verdicts.stationarity import UnitRoot
from regdiag.verdicts.textbook import Rejection
from regdiag.verdicts.variance import Overdispersion, UnequalVariance


@singledispatch
def describe(evidence: Evidence) -> str:
    """One or two sentences on what was seen."""
    raise TypeError(type(evidence).__name__)


@describe.register
def _nothing(_: NothingFound) -> str:
    return "No fault found."


@describe.register
def _not_checked(evidence: NotChecked) -> str:
    return sentence(evidence.reason)


@describe.register
def _missed_pattern(evidence: MissedPattern) -> str:
    subject = listing(evidence.subject)
    what = {
        "curve": f"The effect of {subject} is curved",
        "flattening": f"The effect of {subject} is curved, most of all at its low values",
        "cubic": f"The effect of {subject} is too curved for a square",
        "interaction": f"{subject} interact",
        "trend": "The residuals have a trend",
        "season": f"The residuals follow the {subject}",
        "lag": f"Earlier values of {subject} matter too",
        "scale": f"The relation is straighter with {subject} in logs",
        "fitted": "The residuals curve with the fitted values",
        "intercept": "The formula needs an intercept",
        "restriction": "The data reject the restriction",
        "bounds": "A straight line misses the curve of a probability",
        "factors": "The regressors multiply the mean, where a straight line adds to it",
    }[evidence.pattern]
    if math.isnan(evidence.p_value) or evidence.pattern == "scale":
        return f"{what}."
    return f"{what} ({percent(evidence.share)} of the residual variance, {p_clause(evidence.p_value)})."


@describe.register
def _common_trend(evidence: CommonTrend) -> str:
    return f"{evidence.response} and {evidence.regressor} both trend, which may be all that links them."


@describe.register
def _group_effects(evidence: GroupEffects) -> str:
    chance = p_clause(evidence.p_value)
    moves = "moves" if evidence.p_value < SUGGESTIVE else "may move"
    return f"Each {evidence.column} has a level of its own, which {moves} with the regressors ({chance})."


@describe.register
def _break(evidence: ParameterChange) -> str:
    if evidence.slopes:
        slopes = agree(len(evidence.slopes), "slope", "slopes")
        what = f"The {slopes} of {listing(evidence.slopes)} {agree(len(evidence.slopes), 'changes', 'change')}"
    else:
        what = f"The level shifts by {number(evidence.shift, 2)}"
    until = f", until {evidence.until}" if evidence.until else ""
    return f"{what} after {evidence.after}{until} ({p_clause(evidence.p_value)})."


@describe.register
def _unit_root(evidence: UnitRoot) -> str:
    series = (
        f"{listing(evidence.series)} may wander like {agree(len(evidence.series), 'a random walk', 'random walks')}"
    )
    if evidence.is_cointegrated:
        return f"{series}, but the residuals do not: they move together (cointegration)."
    return f"{series}, and so may the residuals. The fit may be spurious."


@describe.register
def _autocorrelation(evidence: Autocorrelation) -> str:
    which = "Neighbouring residuals" if evidence.lag == 1 else f"Residuals {evidence.lag} periods apart"
    parts = [f"{which} are correlated ({evidence.correlation:.2f}, {p_clause(evidence.p_value)})."]
    if evidence.biases:
        parts.append("Beside the response's own lag, that biases the estimates.")
    elif evidence.coverage is not None:
        parts.append(
            f"Intervals from these errors would hold the truth about {percent(evidence.coverage)} of the time."
        )
    return " ".join(parts)


@describe.register
def _grouped(evidence: Grouped) -> str:
    size = "" if math.isnan(evidence.correlation) else f"correlation {evidence.correlation:.2f} in "
    groups = f"{size}{count(evidence.groups, 'group')}, {p_clause(evidence.p_value)}"
    return f"Residuals move together within each {evidence.column} ({groups})."


@describe.register
def _few_clusters(evidence: FewClusters) -> str:
    if not evidence.misleads:
        return f"With {evidence.clusters} clusters, the usual clustered errors run a little small."
    return (
        f"These {evidence.clusters} clusters are too few, or too unequal, for the usual clustered errors: intervals "
        f"would hold the truth about {percent(evidence.coverage)} of the time."
    )


@describe.register
def _unequal_variance(evidence: UnequalVariance) -> str:
    is_larger, along = not evidence.ratio < 1, evidence.along
    what = {
        "monotone": f"{'grows' if is_larger else 'shrinks'} with {along}",
        "ends": f"is {'largest' if is_larger else 'smallest'} at the extremes of {along}",
        "levels": f"is {'larger' if is_larger else 'smaller'} for {along}",
        "drift": f"{'grows' if is_larger else 'shrinks'} over time",
        "arch": "comes in bursts",
    }[evidence.shape]
    factor = max(evidence.ratio, 1 / evidence.ratio) if evidence.ratio > 0 else math.nan
    size = f"by a factor of {number(factor, 2)}, " if math.isfinite(factor) else ""
    return f"The residuals' spread {what} ({size}{p_clause(evidence.p_value)})."


@describe.register
def _overdispersion(evidence: Overdispersion) -> str:
    return (
        f"The counts have {number(evidence.factor, 2)} times the variance of a Poisson ({p_clause(evidence.p_value)})."
    )


@describe.register
def _instruments(evidence: InstrumentQuality) -> str:
    parts, strength, p_value = [], evidence.strength, evidence.overidentification_p
    if strength:
        kind, quality = (
            "conditional" if strength.is_conditional else "first-stage",
            "weak" if strength.is_weak else "strong enough",
        )
        parts.append(f"They are {quality} for {strength.term} ({kind} F = {number(strength.f)}, limit 10).")
    if p_value is not None:
        agreement = "disagree, so some may be invalid" if evidence.disagree else "agree with one another"
        parts.append(f"They {agreement} ({p_clause(p_value)}).")
    if strength and strength.is_weak and evidence.robust_set:
        parts.append(evidence.robust_set.sentence)
    return " ".join(parts)


@describe.register
def _rejection(evidence: Rejection) -> str:
    return f"{evidence.title} rejects: {evidence.equation}, {p_clause(evidence.p_value)}."


@describe.register
def _non_normal(evidence: NonNormal) -> str:
    shape = f"Skewness {evidence.skewness:.2f}, kurtosis {evidence.kurtosis:.1f}."
    if abs(evidence.skewness) < 0.5 and abs(evidence.kurtosis - 3) < 0.5:
        return f"{shape} That matters only far in the tails."
    rough = ", and with so few rows p-values are rough" if evidence.has_few_rows else ""
    return f"{shape} That biases nothing, but normal forecast intervals do not hold{rough}."


@describe.register
def _inflated(evidence: Inflated) -> str:
    parts = []
    if high := evidence.high:
        vif, others = high[0].per_column, [each.term for each in high[1:]]
        parts.append(
            f"{high[0].term} has VIF {number(vif)}, so its standard error is {number(vif**0.5, 2)} times what "
            "uncorrelated regressors would give."
        )
        parts += [f"Also above 10: {listing(others)}."] if others else []
        parts.append("That costs precision, but causes no bias.")
    elif not math.isnan(evidence.largest):
        pooling = ", taking each variable's columns together" if evidence.is_pooled else ""
        parts.append(f"Largest VIF {number(evidence.largest)}{pooling}.")
    if evidence.aliased:
        parts.append(f"The other terms explain {listing(evidence.aliased)} exactly.")
    if evidence.f_without_t:
        parts.append("The regressors are significant together (F), but not one of them is alone (t).")
    return " ".join(parts)


@describe.register
def _influence(evidence: Influence) -> str:
    rows, parts = evidence.rows, []
    assert rows.worst is not None
    if rows.masking and (evidence.is_masked or not rows.influential):
        hidden = len(rows.masking.positions)
        pull = (
            "may be pulling the fit"
            if not evidence.is_masked
            else agree(hidden, "pulls the fit", "pull the fit together")
        )
        parts.append(
            f"{opening(_some(rows.masked, hidden))} {pull}: "
            f"a resistant fit gives {agree(hidden, 'it', 'them')} no weight."
        )
    elif rows.influential:
        more, distance = rows.influential - 1, number(rows.worst.cooks_distance)
        parts.append(f"{opening(rows.worst.name)} has Cook's distance {distance} (limit {rows.limit:.2g}).")
        parts.append(_without_worst(evidence))
        parts += [f"{count(more, 'more row')} {agree(more, 'is', 'are')} above the limit."] if more else []
    for names, one, many in (
        (rows.unit_leverage, "has leverage 1: it alone fixes", "have leverage 1: each alone fixes"),
        (
            rows.singletons,
            "is alone in its category, so it alone fixes",
            "are alone in their categories, so each fixes",
        ),
    ):
        if names:
            parts.append(
                f"{opening(listing(names))} {agree(len(names), one, many)} a coefficient, which nothing can check."
            )
    return " ".join(parts) or f"Largest Cook's distance {number(rows.worst.cooks_distance, 2)}, for {rows.worst.name}."


@describe.register
def _far_rows(evidence: FarRows) -> str:
    which = f"The {percent(evidence.share)} of rows with {listing(evidence.conditions, conjunction='or')}"
    return f"{which} lie apart from the others, and off their line ({p_clause(evidence.p_value)})."


def _without_worst(evidence: Influence) -> str:
    assert evidence.rows.worst is not None
    fit, errors, shifts = evidence.estimates.fit, evidence.estimates.std_errors, evidence.rows.worst.shifts
    sizes = np.nan_to_num(
        np.abs(ratio(shifts, np.where(errors > 0, errors, lengths(fit.bread.T) * np.sqrt(fit.variance))))
    )
    skip = int(fit.model.layout.intercept and sizes[1:].any())
    j = skip + int(sizes[skip:].argmax())
    before, after = (number(denoised(each, fit)[j]) for each in (fit.coefficients, fit.coefficients + shifts))
    about = "" if fit.is_linear else "about "
    return f"Without it {fit.names[j]} moves from {before} to {about}{after}, {number(sizes[j], 2)} standard errors."


def _some(names: list[str], total: int) -> str:
    return listing(names) if total <= 4 else f"{', '.join(names[:3])} and {total - 3:,} more"
