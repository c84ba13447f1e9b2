"""From a model and its textbook tests to the verdicts, what they come to, and the model to try next."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from regdiag.diagnostics.battery import TestOutcome
from regdiag.diagnostics.collinearity import Collinearity
from regdiag.errors import Undefined, UserError
from regdiag.estimation.estimates import Estimates
from regdiag.options import ModelOptions
from regdiag.verdicts.assessment import not_checked
from regdiag.verdicts.collinearity import check_collinearity
from regdiag.verdicts.instruments import check_instruments
from regdiag.verdicts.model import ModelUnderTest, overlooked_time
from regdiag.verdicts.normality import check_normality
from regdiag.verdicts.search import Diagnosis, Step, diagnose, search_cures
from regdiag.verdicts.summary import conclusion
from regdiag.verdicts.textbook import weigh_tests
from regdiag.verdicts.variance import on_all_rows
from regdiag.verdicts.verdict import ASSUMPTIONS, Verdict, judge, may_be_chance

_OF_A_SERIES = ("independence", "stability", "stationarity")


@dataclass(frozen=True)
class Judgement:
    verdicts: Sequence[Verdict]
    conclusion: str
    steps: Sequence[Step]
    cured: ModelOptions | None
    """The model to try next, if something is violated and there is one."""


def judge_model(
    model: ModelUnderTest,
    outcomes: Sequence[TestOutcome],
    collinearity: Collinearity,
    asked: Collection[str] | None,
    refit: Callable[[ModelOptions], ModelUnderTest],
    with_hc3: Callable[[], Estimates],
) -> Judgement:
    """`asked` are the assumptions to judge, or None for all. The cause of a fault in one is judged too."""
    wanted, alpha = ASSUMPTIONS if asked is None else asked, model.familywise_alpha
    ordered = _in_time_order(model, refit) if set(wanted) & set(_OF_A_SERIES) else model
    diagnosis = _with_tests(ordered, model, outcomes, with_hc3 if "variance" in wanted else None)
    weighed = diagnosis.assessments
    is_wrong = any(diagnosis.violates(name) for name in weighed if name in wanted)
    steps = search_cures(diagnosis, refit) if is_wrong else []
    judged = {*wanted, *(step.cure.assumption for step in steps)}
    assessments = [
        *(
            each if name in judged else not_checked(name, "no test of it was asked for")
            for name, each in weighed.items()
        ),
        check_normality(outcomes, model, alpha),
        check_collinearity(collinearity, model.estimates, alpha),
        *([check_instruments(outcomes, model.corrected, alpha)] if model.options.has("instrument") else []),
    ]
    verdicts = sorted(
        (judge(each, steps, alpha) for each in assessments), key=lambda each: ASSUMPTIONS.index(each.name)
    )
    if is_wrong and model.models > 1:
        corrected = _with_tests(ordered.corrected, model.corrected, outcomes, with_hc3)
        certain = {*filter(corrected.violates, weighed), *(step.cure.assumption for step in steps if _survives(step))}
        verdicts = [
            each if each.name in certain or each.name not in weighed else may_be_chance(each) for each in verdicts
        ]
        is_wrong = any(each.status == "violated" for each in verdicts)
    last = (steps[-1].after if steps else diagnosis).model.options
    cured = last if is_wrong and last != model.options else None
    return Judgement(verdicts, conclusion(verdicts, diagnosis.model, model.options), steps, cured)


def _with_tests(
    ordered: ModelUnderTest,
    tested: ModelUnderTest,
    outcomes: Sequence[TestOutcome],
    with_hc3: Callable[[], Estimates] | None,
) -> Diagnosis:
    """The checks of one model, and the textbook tests of the same one in the user's order."""
    weighed = {name: weigh_tests(each, outcomes, tested) for name, each in diagnose(ordered).assessments.items()}
    if with_hc3:
        weighed["variance"] = on_all_rows(weighed["variance"], tested, with_hc3)
    return Diagnosis(ordered, weighed)


def _survives(step: Step) -> bool:
    """Whether its cure is still called for after correction across the models."""
    assessments = diagnose(step.before.model.corrected).assessments.values()
    return any(cure.remedy == step.cure.remedy for each in assessments for cure in each.cures)


def _in_time_order(model: ModelUnderTest, refit: Callable[[ModelOptions], ModelUnderTest]) -> ModelUnderTest:
    if time := overlooked_time(model):
        with suppress(UserError, Undefined):
            ordered = refit(replace(model.options, time=time))
            fit, same = model.estimates.fit, ordered.estimates.fit
            if (same.n, same.names) == (fit.n, fit.names):
                return ordered
    return model
