"""The estimate under every choice of controls: a specification curve (Simonsohn, Simmons and Nelson 2020)."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec import Struct

from regdiag.numerics.arrays import Floats
from regdiag.robustness.focus import Focus
from regdiag.selection.problem import ReducedProblem, problem_of, reduce_rows
from regdiag.selection.space import ModelSpace, Subset
from regdiag.selection.tree import OutOfReach, Tree
from regdiag.traits import Trait

_MOST_TERMS_EXACT = 20
_MOST_WORK = 2e9
_SAMPLED_WORK = 2e9  # in cubes of the model's width
_SAMPLED = (16, 1000)  # the fewest and the most models
_FEWEST_REFITS = 4


class Controls(Struct, frozen=True, eq=False):
    estimates: Floats
    """One for each model, rising."""
    given: float
    is_exact: bool
    """Otherwise the models are a sample."""

    def record(self) -> dict[str, Any]:
        return {
            "models": len(self.estimates),
            "exact": self.is_exact,
            "low": float(self.estimates[0]),
            "high": float(self.estimates[-1]),
            "median": float(np.median(self.estimates)),
            "same_sign": float(np.mean(np.sign(self.estimates) == np.sign(self.given))),
        }


def choices_of_controls(focus: Focus, seed: int) -> Sequence[Controls | None]:
    """One for each effect. None where a term cannot be dropped by itself, or refits would take too long."""
    case, none = focus.case, [None] * len(focus.values)
    if case.has(Trait.NONLINEAR) or case.has(Trait.RESTRICTED):
        return none
    space = ModelSpace(focus.fit.model.equation, case.sample.design, focus.kept)
    if not space.free:
        estimates, is_exact = focus.values[:, None], True
    elif case.has(Trait.ORDINARY) and space.is_additive and not space.kept.intersection(space.recoded):
        estimates, is_exact = _from_one_factor(focus, space, seed)
    elif (most := focus.affordable_refits) >= min(_FEWEST_REFITS, 2 ** len(space.free)):
        subsets, is_exact = _some_subsets(space, most, seed)
        models = (case.sample.design.model_of(space.equation_of(subset)) for subset in subsets if subset != space.full)
        estimates = np.column_stack([focus.values, *(focus.refitted(case.sample, model) for model in models)])
    else:
        return none
    return [
        Controls(np.sort(found[np.isfinite(found)]), float(given), is_exact) if np.isfinite(given) else None
        for found, given in zip(estimates, focus.values, strict=True)
    ]


def _from_one_factor(focus: Focus, space: ModelSpace, seed: int) -> tuple[Floats, bool]:
    """Effect × model, and whether those are all the models. Least squares needs no rows for that."""
    fit = focus.fit
    problem = (
        focus.case.sample.run(reduce_rows(space, fit.weighting))
        if space.recoded
        else problem_of(space, fit.weighting, fit.solution)
    )
    gradients, constants = _as_linear_functions(focus, problem)
    if len(space.free) <= _MOST_TERMS_EXACT:
        # Wide terms go first, while the branches are few.
        free = sorted(space.free, key=lambda term: (len(space.needs[term]), -len(space.term_columns[term])))
        tree = Tree(problem, [*sorted(space.kept), *free], gradients)
        with suppress(OutOfReach):
            leaves = tree.leaves(lambda branches: np.ones(len(branches), dtype=bool), _MOST_WORK, lambda *_: None)
            return np.hstack([batch.estimates for batch in leaves]) + constants[:, None], True
    subsets, is_exact = _some_subsets(space, int(np.clip(_SAMPLED_WORK / space.layout.width**3, *_SAMPLED)), seed)
    slopes = np.column_stack([problem.fit(subset).slopes for subset in subsets])
    return gradients @ slopes + constants[:, None], is_exact


def _as_linear_functions(focus: Focus, problem: ReducedProblem) -> tuple[Floats, Floats]:
    """The effects as gradients on the slopes of the space's centred columns, and constants."""
    fit, layout = focus.fit, problem.space.layout
    kept = fit.basis.kept
    raw = np.zeros((len(focus.values), len(kept)))
    raw[:, kept] = np.linalg.solve(fit.bread[kept].T, focus.contrasts.T).T
    own = {*fit.names[: layout.intercept], *(name for term in focus.kept for name in layout.terms[term].names)}
    on_space = np.zeros((len(raw), layout.width))
    on_space[:, np.isin(layout.names, list(own))] = raw[:, np.isin(fit.names, list(own))]
    gradients = on_space @ problem.rows.line.columns.unshifted(np.eye(layout.width))
    return gradients, focus.values - gradients @ problem.full.slopes


def _some_subsets(space: ModelSpace, most: int, seed: int) -> tuple[list[Subset], bool]:
    """All of them if they are few; else the two extremes and some in which each term was tossed for."""
    if len(space.free) < most.bit_length() + 3 and len(subsets := space.all_subsets()) <= most:
        return subsets, True
    drawn = dict.fromkeys([space.kept, space.full])
    for tosses in np.random.default_rng(seed).random((most - 2, len(space.free))) < 0.5:
        chosen = space.kept.union(np.compress(tosses, space.free).tolist())
        drawn[frozenset(term for term in chosen if space.needs[term] <= chosen)] = None
    return list(drawn), False
