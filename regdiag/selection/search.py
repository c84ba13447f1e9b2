"""Sets up the problem that the wishes describe, and runs their method on it."""

import math
from dataclasses import dataclass, replace

from regdiag.design.design import Design
from regdiag.design.sample import Sample
from regdiag.errors import LimitError
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimator import column_weights
from regdiag.estimation.omitted import named_terms
from regdiag.language.equations import coefficient_index
from regdiag.phrasing import count, listing
from regdiag.report import Notice
from regdiag.selection.compare import compare_candidates
from regdiag.selection.criteria import TITLES, Criterion
from regdiag.selection.focus import Focus
from regdiag.selection.folds import Split, reduce_folds, split_rows
from regdiag.selection.general_to_specific import general_to_specific
from regdiag.selection.greedy import greedy_search
from regdiag.selection.ordered import best_ordered
from regdiag.selection.outcome import Outcome
from regdiag.selection.problem import reduce_rows
from regdiag.selection.scoring import Scorer
from regdiag.selection.shrinkage import shrink
from regdiag.selection.smoothed_average import smoothed_average
from regdiag.selection.space import Space, Subset
from regdiag.selection.subsets import best_subsets
from regdiag.selection.tree import MOST_FREE_TERMS, OutOfReach
from regdiag.selection.wishes import PENALTIES, Wishes


@dataclass(frozen=True)
class Search:
    wishes: Wishes
    outcome: Outcome
    split: Split | None
    kept: Subset = frozenset()
    scorer: Scorer | None = None
    """None when the candidates are separate formulas."""


def search(sample: Sample, wishes: Wishes, choice: CovarianceChoice, seed: int) -> Search:
    design, split = sample.design, None
    if wishes.criterion == "cv":
        split = sample.run(split_rows(design.statement, sample.n, wishes.folds, seed), "Folding")
    if wishes.method == "compare":
        return Search(wishes, compare_candidates(sample, wishes.criterion, split, wishes.top), split)
    focus = None if wishes.focus is None else coefficient_index(wishes.focus, design.model.layout.names, "--focus")
    kept = _terms_to_keep(design, wishes.keep, focus)
    # A penalty acts on the full model's columns, so no term is ever recoded.
    fixed = range(len(design.model.layout.terms)) if wishes.method in PENALTIES else kept
    space = Space(design.statement.equation, design.codebook, fixed)
    if focus is not None or wishes.method == "average":
        space.require_fixed_coding("--method average" if focus is None else "--criterion fic")
    if wishes.spans_all_subsets and len(space.free) > MOST_FREE_TERMS:
        raise _out_of_reach(space, wishes)
    problem = sample.run(reduce_rows(space, column_weights(design)), "Fitting")
    scorer = Scorer(
        sample,
        problem,
        Criterion.of(wishes.criterion, problem),
        sample.run(reduce_folds(problem, split), "Folding") if split else (),
        None if focus is None else Focus.on(focus, problem),
    )
    if wishes.method in PENALTIES:
        return Search(wishes, shrink(scorer, wishes.method, kept, wishes.strength, wishes.top), split, kept, scorer)
    try:
        outcome = _run(scorer, wishes, choice)
    except OutOfReach:
        raise _out_of_reach(space, wishes) from None
    return Search(
        wishes, replace(outcome, warnings=[*outcome.warnings, *_passed_over(scorer)]), split, space.kept, scorer
    )


def _run(scorer: Scorer, wishes: Wishes, choice: CovarianceChoice) -> Outcome:
    match wishes.method:
        case "subsets":
            return best_subsets(scorer, wishes.top)
        case "ordered":
            return best_ordered(scorer, wishes.top)
        case "gts":
            return general_to_specific(scorer, choice, wishes.alpha, wishes.top)
        case "average" if wishes.spans_all_subsets:
            return smoothed_average(scorer, wishes.top)
        case "average":
            from regdiag.selection.nested_average import nested_average  # scipy's optimisers are slow to load

            return nested_average(scorer, wishes.top)
    return greedy_search(scorer, wishes.method, wishes.top)


def _terms_to_keep(design: Design, keep: str | None, focus: int | None) -> Subset:
    layout = design.model.layout
    named = [] if keep is None else named_terms(keep, layout, "--keep")
    return frozenset(
        i
        for i, (term, columns) in enumerate(zip(layout.terms, layout.slices, strict=True))
        if term in named or focus in range(columns.start, columns.stop)
    )


def _out_of_reach(space: Space, wishes: Wishes) -> LimitError:
    terms = count(len(space.free), "term")
    if wishes.method == "average":
        return LimitError(
            f"An average over all subsets of {terms} is out of reach. "
            "Use --criterion cp or loo, which average the ordered models, or --keep some terms."
        )
    sharper = " --criterion bic rules out more subsets, and may be within reach." * (
        wishes.criterion != "bic" and len(space.free) <= MOST_FREE_TERMS
    )
    return LimitError(
        f"An exact search of {terms} by {TITLES[wishes.criterion]} is out of reach on these data. "
        f"Use --method stepwise or --method lasso, which are not exact, or --keep some terms.{sharper}"
    )


def _passed_over(scorer: Scorer) -> list[Notice]:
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
