"""Forward, backward and stepwise selection: the best single move, for as long as there is a good one."""

import math
from collections.abc import Iterator

from regdiag.selection.neighbours import shortlist
from regdiag.selection.ranking import leaders, ranked
from regdiag.selection.results import ScoredModel, SearchResult, SelectionStep
from regdiag.selection.scoring import Scorer
from regdiag.selection.space import Subset


def greedy_search(scorer: Scorer, method: str, top: int) -> SearchResult:
    space, criterion = scorer.space, scorer.criterion
    trail = [scorer.one(space.kept if method == "forward" else space.full)]
    seen = {trail[0].terms: trail[0]}
    considered = {hash(trail[0].terms)}
    steps: list[SelectionStep] = []
    while True:
        current = trail[-1]
        terms = space.addable(current.terms) if method != "backward" else []
        terms += space.droppable(current.terms) if method != "forward" else []
        considered.update(hash(current.terms ^ {term}) for term in terms)
        been = {model.terms for model in trail}
        moves = _scored_moves(scorer, current.terms, [term for term in terms if current.terms ^ {term} not in been])
        seen |= {model.terms: model for model in moves}
        best = _next_model(scorer, current, moves)
        if best is None:
            break
        (term,) = best.terms ^ current.terms
        steps.append(SelectionStep("add" if term in best.terms else "drop", space.labels[term], best))
        trail.append(best)
        scorer.progress("Stepping", len(steps), len(space.free) + len(steps) // 2 + 1)
    scorer.progress("Stepping", 1, 1)
    others = ranked((model for model in seen.values() if model.terms != current.terms), criterion)
    models = [*leaders([current], criterion, 1), *others][:top]
    return SearchResult(models, len(considered), is_exact=False, steps=steps, trail=trail)


def forward_trail(scorer: Scorer) -> Iterator[ScoredModel]:
    """Forward selection carried on to the full model."""
    current = scorer.one(scorer.space.kept)
    yield current
    while terms := scorer.space.addable(current.terms):
        current = ranked(_scored_moves(scorer, current.terms, terms), scorer.criterion)[0]
        yield current


def _scored_moves(scorer: Scorer, subset: Subset, terms: list[int]) -> list[ScoredModel]:
    return scorer.each(subset ^ {term} for term in shortlist(scorer, subset, terms))


def _next_model(scorer: Scorer, current: ScoredModel, moves: list[ScoredModel]) -> ScoredModel | None:
    """A term that adds nothing to the span goes first, as in R's step: it would shield the terms that explain it."""
    drops = [model for model in moves if model.terms < current.terms and model.k]
    if idle := [model for model in drops if model.k == current.k and scorer.space.is_additive]:
        return ranked(idle, scorer.criterion)[0]
    best = ranked([current, *moves], scorer.criterion)[0]
    if math.isinf(best.loss):
        return _towards_a_score(scorer, current, drops)
    return None if best is current else best


def _towards_a_score(scorer: Scorer, current: ScoredModel, drops: list[ScoredModel]) -> ScoredModel | None:
    """Where no neighbour has a score, drop a term that lacks one even on its own, or else the least useful."""
    space = scorer.space

    def blame(model: ScoredModel) -> tuple[bool, float]:
        (term,) = current.terms - model.terms
        alone = scorer.one(space.kept | space.needs[term] | {term})
        return math.isfinite(alone.loss), scorer.problem.fit(model.terms).rss

    return min(drops, key=blame, default=None)
