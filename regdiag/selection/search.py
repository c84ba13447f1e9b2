"""Sets up the problem that the settings describe, and runs their method on it."""

import math

from msgspec import Struct

from regdiag.design.design import Design
from regdiag.design.layout import named_terms
from regdiag.design.sample import Sample
from regdiag.errors import LimitError
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.result import column_weights
from regdiag.formatting import count, listing
from regdiag.language.equations import coefficient_index
from regdiag.mentions import option
from regdiag.records import replace
from regdiag.report import Notice
from regdiag.selection.assignment import FoldAssignment, assign_folds
from regdiag.selection.compare import compare_candidates
from regdiag.selection.criteria import TITLES, Criterion
from regdiag.selection.focus import Focus
from regdiag.selection.folds import reduce_folds
from regdiag.selection.general_to_specific import general_to_specific
from regdiag.selection.greedy import greedy_search
from regdiag.selection.problem import reduce_rows
from regdiag.selection.ranking import leaders
from regdiag.selection.results import SearchResult
from regdiag.selection.scoring import ModelScorer, Scorer
from regdiag.selection.settings import LIKELIHOOD_CRITERIA, PENALTIES, SearchSettings
from regdiag.selection.smoothed_average import smoothed_average
from regdiag.selection.space import ModelSpace, Subset
from regdiag.selection.subsets import best_subsets
from regdiag.selection.tree import MOST_FREE_TERMS, OutOfReach
from regdiag.traits import Trait

CLOSE_SCORES = 2


class Search(Struct, frozen=True):
    """A finished search."""

    settings: SearchSettings
    result: SearchResult
    split: FoldAssignment | None
    kept: Subset = frozenset()
    scorer: Scorer | None = None
    """None when the candidates are separate formulas, or are not fitted by least squares."""

    @property
    def distances(self) -> list[float]:
        """How much worse each listed model's score is than the selected one's."""
        best, scores = self.result.selected.score, [model.score for model in self.result.models]
        return [best - score if self.settings.criterion == "adj-r2" else score - best for score in scores]

    @property
    def keeps_only_effects(self) -> bool:
        """Whether the selected model has absorbed effects and no term."""
        selected = self.result.selected
        return bool(selected.space.model.effects) and not selected.terms

    @property
    def has_close_rival(self) -> bool:
        """Whether a likelihood criterion chose the model by too little to tell it from another."""
        if self.settings.criterion not in LIKELIHOOD_CRITERIA or self.settings.method == "gts":
            return False
        return any(distance < CLOSE_SCORES for distance in self.distances[1:])


def search(sample: Sample, settings: SearchSettings, choice: CovarianceChoice, seed: int) -> Search:
    """Choose among the terms of the sample's formula. `choice` serves the tests of general-to-specific."""
    design, split = sample.design, None
    if settings.estimator.has(Trait.LIKELIHOOD):
        return _search_by_likelihood(sample, settings)
    if settings.method == "compare":
        return Search(settings, *compare_candidates(sample, settings, seed))
    names = design.model.layout.names
    focus = None if settings.focus is None else coefficient_index(settings.focus, names, option("focus"))
    kept = _terms_to_keep(design, settings.keep, focus)
    # A penalty acts on the full model's columns, so no term is ever recoded.
    fixed = range(len(design.model.layout.terms)) if settings.method in PENALTIES else kept
    space = ModelSpace(design.spec.equation, design, fixed)
    if focus is not None or settings.method == "average":
        space.require_fixed_coding(option("method", "average") if focus is None else option("criterion", "fic"))
    if settings.spans_all_subsets and len(space.free) > MOST_FREE_TERMS:
        raise _out_of_reach(space, settings)
    problem = sample.run(reduce_rows(space, column_weights(design)), "Fitting")
    if settings.criterion == "cv":
        split = sample.run(assign_folds(design.spec, problem, settings.folds, seed), "Folding")
    scorer = Scorer(
        sample,
        Criterion.of(settings.criterion, problem),
        problem,
        sample.run(reduce_folds(problem, split), "Folding") if split else (),
        None if focus is None else Focus.on(focus, problem),
    )
    if settings.method in PENALTIES:
        from regdiag.selection.shrinkage import shrink  # scipy's linear algebra is slow to load

        return Search(
            settings, shrink(scorer, settings.method, kept, settings.lambda_, settings.top), split, kept, scorer
        )
    try:
        result = _run(scorer, settings, choice)
    except OutOfReach:
        raise _out_of_reach(space, settings) from None
    return Search(
        settings, replace(result, warnings=[*result.warnings, *_passed_over(scorer)]), split, space.kept, scorer
    )


def _search_by_likelihood(sample: Sample, settings: SearchSettings) -> Search:
    from regdiag.selection.likelihood import LikelihoodScorer, compare_likelihoods  # slow to load

    design, top = sample.design, settings.top
    if settings.method == "compare":
        return Search(settings, compare_likelihoods(sample, settings.estimator, settings.criterion, top), None)
    space = ModelSpace(design.spec.equation, design, _terms_to_keep(design, settings.keep, None))
    scorer = LikelihoodScorer.of(sample, space, settings.estimator, settings.criterion)
    result = _best_ordered(scorer, top) if settings.method == "ordered" else greedy_search(scorer, settings.method, top)
    return Search(settings, replace(result, warnings=_passed_over(scorer)), None, space.kept)


def _run(scorer: Scorer, settings: SearchSettings, choice: CovarianceChoice) -> SearchResult:
    match settings.method:
        case "subsets":
            return best_subsets(scorer, settings.top)
        case "ordered":
            return _best_ordered(scorer, settings.top)
        case "gts":
            return general_to_specific(scorer, choice, settings.alpha, settings.top)
        case "average" if settings.spans_all_subsets:
            return smoothed_average(scorer, settings.top)
        case "average":
            from regdiag.selection.nested_average import nested_average  # scipy's optimisers are slow to load

            return nested_average(scorer, settings.top)
    return greedy_search(scorer, settings.method, settings.top)


def _terms_to_keep(design: Design, keep: str | None, focus: int | None) -> Subset:
    layout = design.model.layout
    named = [] if keep is None else named_terms(keep, layout, option("keep"))
    return frozenset(
        i
        for i, (term, columns) in enumerate(zip(layout.terms, layout.slices, strict=True))
        if term in named or focus in range(columns.start, columns.stop)
    )


def _out_of_reach(space: ModelSpace, settings: SearchSettings) -> LimitError:
    terms = count(len(space.free), "term")
    if settings.method == "average":
        return LimitError(
            f"An average over all subsets of {terms} is out of reach. "
            f"Use {option('criterion', 'cp')} or loo, which average the ordered models, or {option('keep')} some terms."
        )
    message = (
        f"An exact search of {terms} by {TITLES[settings.criterion]} is out of reach on these data. "
        f"Use {option('method', 'stepwise')} or {option('method', 'lasso')}, which are not exact, "
        f"or {option('keep')} some terms."
    )
    if settings.criterion != "bic" and len(space.free) <= MOST_FREE_TERMS:
        message += f" {option('criterion', 'bic')} rules out more subsets, and may be within reach."
    return LimitError(message)


def _passed_over(scorer: ModelScorer) -> list[Notice]:
    """A model that cannot be scored has no larger one that can, so the full model tells whether there are any."""
    space = scorer.space
    full = scorer.one(space.full)
    if math.isfinite(full.loss):
        return []
    alone = scorer.each(space.kept | space.needs[term] | {term} for term in space.free)
    blamed = [space.labels[term] for term, model in zip(space.free, alone, strict=True) if math.isinf(model.loss)]
    which = f"Models with {listing(blamed, conjunction='or')}" if blamed else "Some of the larger models"
    title = TITLES[scorer.criterion.name]
    return [
        Notice("models-unscored", f"{which} have no {title} and were passed over. For the full one, {full.undefined}.")
    ]


def _best_ordered(scorer: ModelScorer, top: int) -> SearchResult:
    """Of the nested models that the formula's order defines."""
    models = scorer.each(scorer.space.nested_subsets())
    return SearchResult(leaders(models, scorer.criterion, top), len(models), is_exact=True, trail=models)
