"""The order of models. Aliased terms make ties, which must not be broken by rounding."""

from collections.abc import Iterable

import numpy as np

from regdiag.errors import UserError
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Floats, Ints
from regdiag.selection.criteria import TITLES, Criterion
from regdiag.selection.results import ScoredModel


def best_first(losses: Floats, chosen: Bools, criterion: Criterion) -> Ints:
    """`chosen` has a row for each term and a column for each model. Ties go to fewer terms, then to earlier terms,
    and then to the earlier model."""
    order = np.argsort(losses, kind="stable")
    chosen, is_worse = chosen[:, order], _is_worse(losses[order], criterion)
    return order[np.lexsort([order, *~chosen[::-1], chosen.sum(axis=0), np.cumsum(is_worse)])]


def ranked(models: Iterable[ScoredModel], criterion: Criterion) -> list[ScoredModel]:
    """Best first, with ties broken as in `best_first`."""
    listed = list(models)
    losses = np.array([model.loss for model in listed])
    order = np.argsort(losses, kind="stable")
    if _is_worse(losses[order], criterion)[1:].all():
        return [listed[i] for i in order]
    chosen = np.zeros((max(len(model.space.full) for model in listed), len(listed)), dtype=bool)
    for column, model in zip(chosen.T, listed, strict=True):
        column[list(model.terms)] = True
    return [listed[i] for i in best_first(losses, chosen, criterion)]


def _is_worse(rising: Floats, criterion: Criterion) -> Bools:
    """Whether each loss is more than a tie above the one before."""
    return np.append(False, rising[1:] > rising[:-1] + criterion.tie(rising[:-1]))[: len(rising)]


def leaders(models: Iterable[ScoredModel], criterion: Criterion, top: int) -> list[ScoredModel]:
    """The best few, of which at least the first can be chosen."""
    best = ranked(models, criterion)[:top]
    if np.isinf(best[0].loss):
        raise UserError(
            f"No model has a defined {TITLES[criterion.name]}. For {best[0].formula}, {best[0].undefined}. "
            f"Try another {option('criterion')}."
        )
    return best
