"""Is the mean rightly specified? Each way in which it may be wrong is tested by the very terms that would cure it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from regdiag.language.parser import spell_name
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats
from regdiag.numerics.ols import is_whole
from regdiag.phrasing import listing
from regdiag.traits import Trait
from regdiag.verdicts import missing_terms
from regdiag.verdicts.assessment import (
    SUGGESTIVE,
    Assessment,
    Cure,
    Evidence,
    Remedy,
    Stage,
    not_checked,
    nothing_found,
)
from regdiag.verdicts.confounders import common_trend, group_effects
from regdiag.verdicts.log_tests import bends_the_mean, decisive_logs
from regdiag.verdicts.logs import InLogs, exponential_gain
from regdiag.verdicts.missing_terms import MissingTerms, Pattern
from regdiag.verdicts.model import ModelUnderTest
from regdiag.verdicts.regressors import is_amount
from regdiag.verdicts.rewriting import with_intercept, with_terms
from regdiag.verdicts.screening import Addition, Improvement, bonferroni, screen
from regdiag.verdicts.skedastic import skedastic_function
from regdiag.verdicts.stationarity import has_unit_root
from regdiag.verdicts.subsample import Subsample

_HINT = 0.2  # a level, for a precaution that costs little
# How the chance of a false alarm is shared out among the patterns that apply.
_ALPHA_WEIGHTS = {
    "curve": 3,
    "flattening": 1,
    "cubic": 1,
    "scale": 1,
    "fitted": 1,
    "interaction": 2,
    "trend": 3,
    "season": 1,
    "lag": 1,
    "other": 1,
}


@dataclass(frozen=True)
class MissedPattern(Evidence):
    pattern: Pattern | Literal["scale", "fitted", "intercept", "restriction", "bounds", "factors"]
    subject: Sequence[str]
    share: float
    p_value: float


@dataclass(frozen=True, eq=False)
class _Alternative:
    pattern: Pattern | Literal["scale", "fitted", "intercept", "restriction"]
    subject: Sequence[str]
    columns: Floats
    remedy: Remedy | None
    label: str = ""
    redefines: Sequence[str] = ()
    gain: float | None = None
    """Where the cure replaces terms, and so gains something else than the added columns do."""


def check_form(model: ModelUnderTest) -> Assessment:
    terms = _check_terms(model)
    if levels := group_effects(model):
        return replace(levels if levels.status == "violated" else terms, cures=[*levels.cures, *terms.cures])
    return terms


def _check_terms(model: ModelUnderTest) -> Assessment:
    rows = model.subsample
    alternatives = [each for each in _alternatives(model) if rows.ols.df > each.columns.shape[1] + 1]
    additions = _additions(alternatives)
    found = screen(rows, additions, model.alpha_per_check, has_unit_root=has_unit_root(model))
    found = _confirmed_with_weights(model, additions, found)
    if not any(each.matters for each in found.values()) and (other := common_trend(model) or _hidden_log(model)):
        return other
    if not found:
        if any(rows.ols.new_directions(each.columns).size for each in alternatives):
            return nothing_found("form")
        return not_checked("form", "the rows leave no room for a curve or an interaction")
    serious = {j: each for j, each in found.items() if each.matters}
    if not serious:
        j = max(found, key=lambda j: found[j].gain)
        return Assessment("form", "caution", _evidence(alternatives[j], found[j]))
    # Once something is wrong, a change of scale needs only to be plausible, and so does any term if none stands out.
    is_vague = all(alternatives[j].remedy is None for j in serious)
    plausible = [j for j, each in enumerate(alternatives) if j not in serious and (is_vague or each.pattern == "scale")]
    lenient = [replace(additions[j], corrected=bonferroni(1)) for j in plausible]
    serious |= {
        plausible[j]: each for j, each in screen(rows, lenient, SUGGESTIVE, has_unit_root=has_unit_root(model)).items()
    }
    cures = sorted(_cures(model, alternatives, serious), key=lambda cure: -cure.gain)
    worst = min(serious, key=lambda j: found[j].p_value if j in found else 1)
    evidence = cures[0].evidence if cures else _evidence(alternatives[worst], serious[worst])
    return Assessment("form", "violated", evidence, cures)


def _confirmed_with_weights(
    model: ModelUnderTest, additions: Sequence[Addition], found: dict[int, Improvement]
) -> dict[int, Improvement]:
    """Where the farthest rows are also the noisiest, one or two of them can fool even the jackknife."""
    rows = model.subsample
    if not found or not model.is_least_squares or rows.is_autocorrelated:
        return found
    best = rows.ols.plus(rows.ols.new_directions(additions[max(found, key=lambda j: found[j].gain)].columns))
    if is_whole(1 - best.rss / rows.ols.rss):
        return found
    if not (spread := skedastic_function(model.regressors, best.residuals, _HINT)):
        return found
    return {j: each for j, each in found.items() if spread.confirms(rows, additions[j].columns, model.alpha_per_check)}


def _evidence(alternative: _Alternative, found: Improvement) -> MissedPattern:
    return MissedPattern(alternative.pattern, alternative.subject, found.share, found.p_value)


def _cures(
    model: ModelUnderTest, alternatives: Sequence[_Alternative], found: dict[int, Improvement]
) -> Iterator[Cure]:
    squared = [alternatives[j].subject for j in found if alternatives[j].pattern in ("curve", "flattening")]
    for j, improved in found.items():
        each = alternatives[j]
        if each.remedy and not (each.pattern == "cubic" and each.subject in squared):  # the simpler curve first
            gain = improved.gain if each.gain is None else each.gain
            if each.gain is None or gain > 0:
                yield Cure(
                    "form", _evidence(each, improved), each.remedy, Stage.MEAN, each.label, gain, "", each.redefines
                )
    if model.estimation.method in ("ols", "wls"):
        yield from _other_family(model.subsample, max(found.values(), key=lambda each: each.gain))


def _other_family(rows: Subsample, best: Improvement) -> Iterator[Cure]:
    """For outcomes of 0 and 1, and for those whose zeros rule out a log."""
    y = rows.fit.model.response(rows.block)
    if np.isin(y, (0, 1)).all():
        evidence, logit = MissedPattern("bounds", [], best.share, best.p_value), Remedy(options={"family": "logit"})
        yield Cure("form", evidence, logit, Stage.MEAN, option("family", "logit"), np.inf, "form", rows.fit.names)
    elif y.min() == 0 and is_amount(rows.spec.equation.response, y) and (gain := exponential_gain(rows)) > 0:
        evidence, poisson = MissedPattern("factors", [], np.nan, np.nan), Remedy(options={"family": "poisson"})
        yield Cure("form", evidence, poisson, Stage.MEAN, option("family", "poisson"), gain, "", rows.fit.names)


def _additions(alternatives: Sequence[_Alternative]) -> list[Addition]:
    families = [each.pattern if each.pattern in _ALPHA_WEIGHTS else "other" for each in alternatives]
    whole = sum(_ALPHA_WEIGHTS[family] for family in set(families))
    return [
        Addition(
            each.columns,
            bonferroni(families.count(family) * whole / _ALPHA_WEIGHTS[family]),
            each.redefines,
            is_season=family == "season",
        )
        for each, family in zip(alternatives, families, strict=True)
    ]


def _alternatives(model: ModelUnderTest) -> Iterator[_Alternative]:
    rows, equation, fit = model.subsample, model.spec.equation, model.subsample.fit
    for each in _missing_terms(model):
        remedy = None if equation.mean else Remedy(with_terms(equation, each.terms))
        columns = rows.weighted_within(each.columns)
        yield _Alternative(each.pattern, each.subject, columns, remedy, " + ".join(each.terms), each.redefines)
    yield from (_in_logs(model, each) for each in model.in_logs)
    if np.ptp(rows.linear_predictor) > 0 and (len(model.regressors) != 1 or not fit.is_linear):
        index = rows.linear_predictor - (rows.linear_predictor.mean() if fit.is_centred else 0)
        yield _Alternative(
            "fitted", [], rows.weighted_within((index / np.abs(index).max()) ** 2), None, redefines=fit.names
        )
    if not fit.is_centred:
        yield _Alternative(
            "intercept", [], rows.weighted_within(np.ones(rows.n)), Remedy(with_intercept(equation)), "one"
        )
    if model.estimation.has(Trait.RESTRICTED):
        remedy = Remedy(options={"restrict": None, "restrict_method": None})
        yield _Alternative("restriction", [], model.estimation.unrestricted.q(rows.block), remedy, "no restriction")


def _missing_terms(model: ModelUnderTest) -> Iterator[MissingTerms]:
    rows, time = model.subsample, model.spec.time
    yield from missing_terms.curves(rows, model.regressors)
    yield from missing_terms.flattening_curves(rows, model.regressors)
    yield from missing_terms.interactions(rows, model.regressors)
    if time and rows.is_series:
        yield from missing_terms.trends(rows)
        yield from missing_terms.seasons(rows, model.design.codebook.types[time].kind, spell_name(time.name))
        if not (model.options.family or has_unit_root(model)):  # a lag would calm any wandering series
            yield from missing_terms.lags(rows, model.regressors)
            yield from missing_terms.lags(rows, model.regressors, 2, of_response=False)


def _in_logs(model: ModelUnderTest, rival: InLogs) -> _Alternative:
    subject, names = [variable.text for variable in rival.logged], model.subsample.fit.names
    redefined = names if model.spec.equation.response in rival.logged else subject
    columns = rival.as_column(model.subsample)
    return _Alternative("scale", subject, columns, rival.remedy, listing(rival.labels), redefined, rival.gain)


def _hidden_log(model: ModelUnderTest) -> Assessment | None:
    """A response that needs a log spreads so unequally that a test without weights may miss it.

    Under classical errors the check of the variance finds it. Under others, this takes that check's false alarms.
    """
    if model.estimates.covariance.kind == "classical":
        return None
    rivals = [each for each in decisive_logs(model) if model.spec.equation.response in each.logged]
    cures = [log_cure(model, each, Stage.MEAN, "") for each in rivals if bends_the_mean(model, each)]
    return Assessment("form", "violated", cures[0].evidence, cures) if cures else None


def log_cure(model: ModelUnderTest, rival: InLogs, stage: Stage, must_clear: str) -> Cure:
    """For a fault of another assumption that the wrong scale may have caused."""
    each = _in_logs(model, rival)
    evidence = MissedPattern("scale", each.subject, np.nan, np.nan)
    return Cure("form", evidence, rival.remedy, stage, each.label, rival.gain, must_clear, each.redefines)
