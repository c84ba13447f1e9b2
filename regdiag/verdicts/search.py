"""The one mechanism of advice: check a model, try the cures that the checks propose in order of promise, and go on from
the first that works. What a cure removes besides its own fault was a symptom."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from regdiag.design.layout import INTERCEPT
from regdiag.errors import Undefined, UserError
from regdiag.mentions import option
from regdiag.options import ModelOptions
from regdiag.verdicts.assessment import Assessment, Cure, Stage, not_checked
from regdiag.verdicts.autocorrelation import check_autocorrelation
from regdiag.verdicts.clustering import check_clustering
from regdiag.verdicts.form import check_form
from regdiag.verdicts.influence import check_influence
from regdiag.verdicts.model import ModelUnderTest
from regdiag.verdicts.outlying_rows import is_still_wild, still_stand_out
from regdiag.verdicts.stability import check_stability
from regdiag.verdicts.stationarity import check_stationarity
from regdiag.verdicts.variance import check_variance

_MOST_STEPS = 8
_MOST_TRIES_IN_A_STEP = 8
_LEAST_KEPT = 0.6
# A term may only have bent the fit towards bad rows, and weights may only have muted them.
_HIDES_ROWS = {Stage.MEAN: still_stand_out, Stage.SPREAD: is_still_wild}


@dataclass(frozen=True, eq=False)
class Diagnosis:
    model: ModelUnderTest
    assessments: Mapping[str, Assessment]

    def violates(self, assumption: str) -> bool:
        return self.assessments[assumption].status == "violated"


@dataclass(frozen=True, eq=False)
class Step:
    cure: Cure
    before: Diagnosis
    after: Diagnosis
    kept: Mapping[str, str]
    """The user's own coefficients that still have their meaning: each one's name before this cure, and after it."""


def step_of(cure: Cure, before: Diagnosis, after: Diagnosis) -> Step:
    """As if it were the first."""
    moves_origin = cure.remedy.formula or any(map(cure.remedy.options.get, ("absorb", "family")))
    fit, lost = after.model.estimates.fit, {*cure.redefines, *([INTERCEPT] if moves_origin else [])}
    names = {name: cure.renames.get(name, name) for name in before.model.estimates.fit.names if name not in lost}
    estimated = set(fit.names) - set(fit.aliased)
    return Step(cure, before, after, {old: new for old, new in names.items() if new in estimated})


def diagnose(model: ModelUnderTest) -> Diagnosis:
    assessments = {each.assumption: each for each in _assessments(model)}
    model.subsample.block.forget()  # of a wide model, these matrices would be held beside those of every cure
    return Diagnosis(model, assessments)


def search_cures(first: Diagnosis, refit: Callable[[ModelOptions], ModelUnderTest]) -> list[Step]:
    """Every cure adds to the model or moves to a stronger covariance, so the path cannot return to a model."""
    steps: list[Step] = []
    while len(steps) < _MOST_STEPS and (step := _next_step(steps[-1].after if steps else first, refit)):
        if steps and (instead := _in_place_of(steps[-1], step.cure, refit)):
            step = instead
            steps.pop()
        known = steps[-1].kept.values() if steps else step.kept
        steps.append(replace(step, kept={old: new for old, new in step.kept.items() if old in known}))
    return steps


def _next_step(before: Diagnosis, refit: Callable[[ModelOptions], ModelUnderTest]) -> Step | None:
    cures: Sequence[Cure] = [cure for each in before.assessments.values() for cure in each.cures]
    tried, fallback = [before.model.options], None
    for cure in sorted(cures, key=lambda cure: (cure.stage, -cure.gain)):
        if cure.stage == Stage.VARIANCE and before.violates("independence"):
            break  # errors that take the rows to be independent would only look like a cure
        if fallback and cure.must_clear != "influence":
            continue
        try:
            options = cure.remedy.apply(before.model.options)
            if options in tried or len(tried) > _MOST_TRIES_IN_A_STEP:
                continue
            tried.append(options)
            after = diagnose(refit(options))
        except (UserError, Undefined):  # it cannot go with the user's other options, or with these rows
            continue
        if _works(cure, before, after):
            step = step_of(_credited(cure, before), before, after)
            hides_rows = _HIDES_ROWS.get(cure.stage)
            if not (hides_rows and hides_rows(before.model, after.model)):
                return step
            fallback = fallback or step
    return fallback


def _credited(cure: Cure, before: Diagnosis) -> Cure:
    """If weights cure the rows, unequal variance was the cause, unless the errors allowed for it."""
    if cure.adds_weights and before.violates("variance"):
        return replace(cure, assumption="variance", evidence=before.assessments["variance"].evidence)
    return cure


def _in_place_of(earlier: Step, cure: Cure, refit: Callable[[ModelOptions], ModelUnderTest]) -> Step | None:
    """The later cure alone, if the earlier one had only treated a symptom of its fault."""
    # A term can bend the fit towards outlying rows, and weights can mute the rows at which a straight line fails.
    was_bent = earlier.cure.stage == Stage.MEAN and not earlier.cure.must_clear and cure.assumption == "influence"
    was_muted = earlier.cure.adds_weights and cure.stage == Stage.MEAN
    if not (was_muted or (was_bent and not cure.remedy.formula)):  # a formula would hold that term
        return None
    with suppress(UserError, Undefined):
        after = diagnose(refit(cure.remedy.apply(earlier.before.model.options)))
        symptom = "influence" if was_muted else earlier.cure.assumption
        if _works(cure, earlier.before, after) and not after.violates(symptom):
            return step_of(_credited(cure, earlier.before), earlier.before, after)
    return None


def _works(cure: Cure, before: Diagnosis, after: Diagnosis) -> bool:
    if after.model.subsample.fit.n < _LEAST_KEPT * before.model.subsample.fit.n:
        return False
    if after.model.estimates.covariance.undefined and not after.model.subsample.fit.is_exact:
        return False
    return not (cure.must_clear and after.violates(cure.must_clear))


def _assessments(model: ModelUnderTest) -> Iterator[Assessment]:
    rows = model.subsample
    yield check_influence(model)
    if rows.fit.is_exact or rows.ols.df < 2:
        why = "the model fits exactly" if rows.fit.is_exact else "with one degree of freedom the residuals show nothing"
        yield from (
            not_checked(name, why) for name in ("form", "variance", "independence", "stability", "stationarity")
        )
        return
    yield check_form(model)
    yield check_variance(model)
    if rows.is_series:
        serial, grouped = check_autocorrelation(model), check_clustering(model)
        yield grouped if grouped and grouped.status == "violated" and serial.status != "violated" else serial
        yield check_stability(model)
        yield check_stationarity(model)
        return
    add_time = f"no time order is known; if there is one, add {option('time', placeholder='COLUMN')}"
    yield check_clustering(model) or not_checked("independence", add_time)
    why = "a panel is not a single series" if model.spec.unit else add_time
    yield from (not_checked(name, why) for name in ("stability", "stationarity"))
