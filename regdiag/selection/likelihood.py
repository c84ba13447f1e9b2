"""Scores models by their likelihood. Each is fitted to the rows, and those of one step share their passes."""

import math
from collections.abc import Iterable
from typing import Self

from msgspec import field

from regdiag.design.sample import Sample
from regdiag.engine.plans import Plan, all_of
from regdiag.errors import UserError
from regdiag.estimation.estimator import Estimator
from regdiag.estimation.glm.fitting import maximum_of
from regdiag.estimation.glm.likelihood import Likelihood
from regdiag.estimation.glm.newton import Maximum, NoMaximum
from regdiag.estimation.glm.result import likelihood_of
from regdiag.estimation.result import Problem
from regdiag.estimation.solution import LinearPredictor
from regdiag.language.kinds import unwrapped
from regdiag.mentions import option
from regdiag.records import replace
from regdiag.selection.criteria import Criterion
from regdiag.selection.ranking import leaders
from regdiag.selection.results import ScoredModel, SearchResult
from regdiag.selection.scoring import NO_COEFFICIENT, ModelScorer
from regdiag.selection.space import ModelSpace, Subset

_MODELS_AT_ONCE = 8  # each keeps its own columns of a block in memory


class LikelihoodScorer(ModelScorer, frozen=True):
    models: ModelSpace
    likelihood: Likelihood
    _start: list[LinearPredictor] = field(default_factory=list)
    """The best fit of the last call, which is close to those of the next step."""

    @classmethod
    def of(cls, sample: Sample, space: ModelSpace, estimator: Estimator, criterion: str) -> Self:
        plan = likelihood_of(estimator, Problem.of(sample)._replace(model=space.model))
        return cls(sample, Criterion(criterion, sample.n), space, sample.run(plan, "Checking values"))

    @property
    def space(self) -> ModelSpace:
        return self.models

    def each(self, subsets: Iterable[Subset]) -> list[ScoredModel]:
        listed, scored, least, start = list(subsets), [], math.inf, self._start[:]
        for first in range(0, len(listed), _MODELS_AT_ONCE):
            batch = listed[first : first + _MODELS_AT_ONCE]
            maxima = self.sample.run(all_of([self._maximum(subset, *start) for subset in batch]), "Fitting")
            for subset, maximum in zip(batch, maxima, strict=True):
                scored.append(self._scored(subset, maximum))
                if isinstance(maximum, Maximum) and scored[-1].loss < least:
                    least, self._start[:] = scored[-1].loss, [maximum.solution.line]
        return scored

    def misfit(self, subset: Subset) -> float:
        maximum = self.sample.run(self._maximum(subset), "Fitting")
        return -2 * maximum.log_likelihood if isinstance(maximum, Maximum) else math.inf

    def _maximum(self, subset: Subset, start: LinearPredictor | None = None) -> Plan[Maximum | str]:
        """Or why there is none."""
        model = self.sample.design.model_of(self.space.equation_of(subset))
        if not (model.layout.width or model.effects):
            return NO_COEFFICIENT
        try:
            return (yield from maximum_of(replace(self.likelihood, model=model), self.sample.n, start))
        except NoMaximum:
            return "some responses can be predicted perfectly, so its likelihood has no maximum"

    def _scored(self, subset: Subset, maximum: Maximum | str) -> ScoredModel:
        if isinstance(maximum, str):
            return ScoredModel(self.space, subset, len(self.space.columns(subset)), math.inf, math.nan, maximum)
        k = maximum.solution.rank
        loss = float(self.criterion.penalised(-2 * maximum.log_likelihood, k + self.likelihood.family.own_parameters))
        return ScoredModel(self.space, subset, k, loss, *self.criterion.score(loss, math.inf))


def compare_likelihoods(sample: Sample, estimator: Estimator, criterion: str, top: int) -> SearchResult:
    """The formula and each candidate."""
    design = sample.design
    equations = [design.spec.equation, *design.spec.candidates]
    if len({unwrapped(equation.response) for equation in equations}) > 1:
        raise UserError(f"Under {estimator.mention}, every {option('candidate')} must have the same response.")
    spaces = [ModelSpace(equation, design, keep=range(len(equation.terms.terms))) for equation in equations]
    models = [LikelihoodScorer.of(sample, space, estimator, criterion).one(space.full) for space in spaces]
    return SearchResult(leaders(models, Criterion(criterion, sample.n), top), len(models), is_exact=True, trail=models)
