"""Forward, backward and stepwise selection: the best single move, for as long as there is a good one."""

import math
from collections.abc import Iterator

import numpy as np

from regdiag.selection.neighbours import neighbours_of
from regdiag.selection.ranking import leaders, ranked
from regdiag.selection.results import ScoredModel, SearchResult, SelectionStep
from regdiag.selection.scoring import ModelScorer


def greedy_search(scorer: ModelScorer, method: str, top: int) -> SearchResult:
    """`method` is forward, backward or stepwise. The runners-up are the best of the models seen on the way."""
    space, criterion = scorer.space, scorer.criterion
    trail = [scorer.one(space.kept if method == "forward" else space.full)]
    neighbours, best_seen = neighbours_of(scorer, trail[0].terms, top), trail[:1]
    # A model goes by the XOR of random keys of the terms that have moved: sets would cost p² for each step.
    keys = np.random.default_rng(0).integers(2**63, size=len(space.full))
    visited, considered = [0], [np.zeros(1, dtype=np.int64)]
    steps: list[SelectionStep] = []
    while True:
        current = trail[-1]
        terms = space.addable(current.terms) if method != "backward" else []
        terms += space.droppable(current.terms) if method != "forward" else []
        considered.append(visited[-1] ^ keys[terms])
        moves = neighbours.best(np.array(terms)[~np.isin(considered[-1], visited)].tolist())
        best_seen = ranked({model.terms: model for model in [*best_seen, *moves]}.values(), criterion)[:top]
        best = _next_model(scorer, current, moves)
        if best is None:
            break
        (term,) = best.terms ^ current.terms
        neighbours.move(term)
        visited.append(visited[-1] ^ keys[term])
        steps.append(SelectionStep("add" if term in best.terms else "drop", space.labels[term], best))
        trail.append(best)
        scorer.progress("Stepping", len(steps), len(space.free) + len(steps) // 2 + 1)
    scorer.progress("Stepping", 1, 1)
    models = [*leaders([current], criterion, 1), *(model for model in best_seen if model.terms != current.terms)]
    evaluated = len(np.unique(np.concatenate(considered)))
    return SearchResult(models[:top], evaluated, is_exact=False, steps=steps, trail=trail)


def forward_trail(scorer: ModelScorer) -> Iterator[ScoredModel]:
    """Forward selection carried on to the full model."""
    current = scorer.one(scorer.space.kept)
    neighbours = neighbours_of(scorer, current.terms)
    yield current
    while terms := scorer.space.addable(current.terms):
        earlier, current = current, ranked(neighbours.best(terms), scorer.criterion)[0]
        neighbours.move(*current.terms - earlier.terms)
        yield current


def _next_model(scorer: ModelScorer, current: ScoredModel, moves: list[ScoredModel]) -> ScoredModel | None:
    """A term that adds nothing to the span goes first, as in R's step: it would shield the terms that explain it."""
    drops = [model for model in moves if model.terms < current.terms and model.k]
    if idle := [model for model in drops if model.k == current.k and scorer.space.is_additive]:
        return ranked(idle, scorer.criterion)[0]
    best = ranked([current, *moves], scorer.criterion)[0]
    if math.isinf(best.loss):
        return _towards_a_score(scorer, current, drops)
    return None if best is current else best


def _towards_a_score(scorer: ModelScorer, current: ScoredModel, drops: list[ScoredModel]) -> ScoredModel | None:
    """Where no neighbour has a score, drop a term that lacks one even on its own, or else the least useful."""
    space = scorer.space

    def blame(model: ScoredModel) -> tuple[bool, float]:
        (term,) = current.terms - model.terms
        alone = scorer.one(space.kept | space.needs[term] | {term})
        return math.isfinite(alone.loss), scorer.misfit(model.terms)

    return min(drops, key=blame, default=None)
