"""The fewest rows found whose removal overturns an effect."""

from functools import partial

from regdiag.design.sample import Sample
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.marginal_errors import infer_marginal
from regdiag.influence.sensitivity import Reading, Removal, coefficient_reader, most_removed, overturn
from regdiag.records import replace
from regdiag.robustness.focus import Focus
from regdiag.traits import Trait
from regdiag.verdicts.answers import measure
from regdiag.verdicts.case import Case
from regdiag.verdicts.question import Effect

_MOST_ROWS = 100_000
_MOST_EFFECTS = 6
_MOST_MODELS = 20


def overturning_rows(
    focus: Focus, place: int, alpha: float, models: int
) -> tuple[Removal | None, Removal | None] | None:
    """Those that flip the sign, and those that flip the significance. None if no search was made."""
    case, contrast = focus.case, focus.contrasts[place]
    is_affordable = case.sample.n <= _MOST_ROWS and place < _MOST_EFFECTS and models <= _MOST_MODELS
    # An imputed effect has no row's influence to rank by.
    if not (is_affordable and most_removed(case.sample.n) and contrast.any()) or case.has(Trait.IMPUTES):
        return None
    column = case.measure.coefficients[place]
    read = (
        partial(_average, case, case.question.effects[place], alpha)
        if column is None
        else coefficient_reader(focus.fit, column, alpha)
    )
    return overturn(case.sample, case.estimation, case.estimates, contrast, read, alpha)


def _average(case: Case, effect: Effect, alpha: float, sample: Sample, estimates: Estimates) -> Reading:
    fit, choice = estimates.fit, case.estimation.estimator.covariance
    averages = sample.run(measure(replace(case.question, effects=[effect]), fit, sample.design, ())).averages
    if not averages.names:
        return Reading()
    found = sample.run(infer_marginal(fit, averages, estimates, choice, 1 - alpha))
    margin = (found["conf_high"] - found["conf_low"]) / 2
    return Reading(*(float(values[0]) for values in (found["estimate"], found["p_value"], margin)))
