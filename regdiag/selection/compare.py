"""Named candidates on the same rows, with the response on its own scale or as a logarithm."""

from collections.abc import Sequence

import numpy as np

from regdiag.design.sample import Sample
from regdiag.design.spec import Equation
from regdiag.engine.plans import Plan, all_of, known, total
from regdiag.errors import UserError
from regdiag.estimation.result import column_weights
from regdiag.language.functions import LOG_OF_BASE
from regdiag.language.kinds import unwrapped
from regdiag.language.syntax import Call, Node
from regdiag.mentions import option
from regdiag.records import replace
from regdiag.selection.assignment import FoldAssignment, assign_folds
from regdiag.selection.criteria import Criterion
from regdiag.selection.folds import reduce_folds
from regdiag.selection.problem import reduce_rows
from regdiag.selection.ranking import leaders
from regdiag.selection.results import SearchResult
from regdiag.selection.scoring import Scorer
from regdiag.selection.settings import LIKELIHOOD_CRITERIA, SearchSettings
from regdiag.selection.space import ModelSpace


def compare_candidates(
    sample: Sample, settings: SearchSettings, seed: int
) -> tuple[SearchResult, FoldAssignment | None]:
    """By least squares. The folds are those of cross-validation, if that is the criterion."""
    design, name, split = sample.design, settings.criterion, None
    equations = [design.spec.equation, *design.spec.candidates]
    jacobians = sample.run(all_of(_jacobians(equations, name)))
    fitted = [*equations, *([_union(equations)] if name == "cp" else [])]
    spaces = [ModelSpace(equation, design, keep=range(len(equation.terms.terms))) for equation in fitted]
    problems = sample.run(all_of([reduce_rows(space, column_weights(design)) for space in spaces]), "Fitting")
    shared = Criterion.of(name, problems[-1 if name == "cp" else 0])
    problems = problems[: len(equations)]
    if name == "cv":
        split = sample.run(assign_folds(design.spec, problems[0], settings.folds, seed), "Folding")
    folds = sample.run(
        all_of([reduce_folds(problem, split) if split else known(()) for problem in problems]), "Folding"
    )
    models = []
    for problem, own_folds, jacobian in zip(problems, folds, jacobians, strict=True):
        model = Scorer(sample, replace(shared, floor=problem.floor), problem, own_folds).one(problem.space.full)
        models.append(replace(model, loss=model.loss + jacobian, score=model.score + jacobian))
    return SearchResult(leaders(models, shared, settings.top), len(models), is_exact=True, trail=models), split


def _jacobians(equations: Sequence[Equation], criterion: str) -> list[Plan[float]]:
    """What puts each candidate's −2ℓ on the scale of the untransformed response."""
    responses = [unwrapped(equation.response) for equation in equations]
    if len(set(responses)) == 1:
        return [known(0.0) for _ in responses]
    texts = " and ".join(list(dict.fromkeys(equation.response.text for equation in equations))[:3])
    for plain in (*responses, *filter(None, map(_logged, responses))):
        if all(plain in (response, _logged(response)) for response in responses):
            break
    else:
        raise UserError(f"Models of {texts} cannot be compared. Each response must be one variable, or its log.")
    if criterion not in LIKELIHOOD_CRITERIA:
        raise UserError(
            f"{option('criterion', criterion)} cannot compare {texts}. Use {', '.join(LIKELIHOOD_CRITERIA)}."
        )
    return [
        _log_jacobian(plain, LOG_OF_BASE[response.function])
        if isinstance(response, Call) and response != plain
        else known(0.0)
        for response in responses
    ]


def _logged(response: Node) -> Node | None:
    """What the response is the logarithm of."""
    if isinstance(response, Call) and response.function in LOG_OF_BASE and len(response.arguments) == 1:
        return unwrapped(response.arguments[0])
    return None


def _log_jacobian(plain: Node, log_of_base: float) -> Plan[float]:
    return total(lambda block: 2 * float(np.log(block.values(plain) * log_of_base).sum()))


def _union(equations: Sequence[Equation]) -> Equation:
    """The model that holds every candidate, which gives Cp its error variance."""
    if len({frozenset(equation.terms.offsets) for equation in equations}) > 1:
        cp, aic = option("criterion", "cp"), option("criterion", "aic")
        raise UserError(f"{cp} cannot compare models with different offsets. Use {aic}.")
    distinct = {frozenset(term): term for equation in equations for term in equation.terms.terms}
    terms = tuple(sorted(distinct.values(), key=len))
    intercept = any(equation.terms.intercept for equation in equations)
    return replace(equations[0], terms=replace(equations[0].terms, terms=terms, as_typed=terms, intercept=intercept))
