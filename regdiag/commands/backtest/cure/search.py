"""Which of the changed models forecast the fitted rows better than the user's, by nested cross-validation.

The terms are chosen afresh in each fold, so a fold's error includes the cost of having searched for them.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from regdiag.commands.backtest.cure.candidates import MOST_TERMS, Term, changes_of, starting_points, terms_in_order
from regdiag.commands.backtest.cure.folds import Fold, Folds, Losses
from regdiag.design.spec import Equation
from regdiag.errors import Undefined, UserError
from regdiag.estimation.result import estimate
from regdiag.numerics.arrays import Floats
from regdiag.options import TestOptions
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change, changed
from regdiag.verdicts.refitting import case_of

_SIZES = (0, 1, 3, 6, MOST_TERMS)
_LEAST_ROWS = 20  # forecast in all the folds together
_LEAST_GAIN = 0.02  # of the mean loss, which is 1% of the RMSE
_LEAST_T = 1.0, 1.5  # of the gain, without new terms and with them, which can do more harm
_COST_OF_A_TERM = 0.0005  # of the mean loss, so that near ties go to the shorter formula


class Candidate(NamedTuple):
    changes: Sequence[Change]
    options: TestOptions
    before: float
    after: float
    """The mean loss in the folds."""


class Search:
    def __init__(self, options: TestOptions, equation: Equation, folds: Folds) -> None:
        self._options, self._equation, self._folds = options, equation, folds
        self._terms, self._losses = cache(self._find_terms), cache(folds.losses)
        self._given: dict[Fold, Losses] = {}
        for fold in folds.folds:
            with suppress(UserError, Undefined):  # a fold may leave too few rows to fit
                self._given[fold] = self._losses(options, fold)
        self.is_possible = sum(len(losses.rows) for losses in self._given.values()) >= _LEAST_ROWS

    def better_models(self) -> Iterator[Candidate]:
        """The best first. Where it has a log, models without one follow, since the new rows may hold a zero."""
        if not self.is_possible:
            return
        case = self._case(self._options, None)
        for candidate in self._ranked(starting_points(case, takes_logs=True)):
            yield candidate
            if any(change.replaced for change in candidate.changes):
                yield from self._ranked(starting_points(case, takes_logs=False))
                return

    def _ranked(self, starts: Sequence[list[Change]]) -> Iterator[Candidate]:
        """By their gain less its standard error. The gain must be beyond chance, and show in most folds."""
        before, ranked = [losses.values for losses in self._given.values()], []
        loss = float(np.concatenate(before).mean())
        for start, size in product(starts, _SIZES):
            with suppress(UserError, Undefined):  # the changes do not go with these options or rows
                gains = [old - new for old, new in zip(before, self._errors(start, size), strict=True)]
                every = np.concatenate(gains)
                gain, error = float(every.mean()), float(every.std()) / math.sqrt(len(every))
                is_usual = 2 * sum(fold.sum() > 0 for fold in gains) > len(gains)
                if gain > max(_LEAST_T[bool(size)] * error, _LEAST_GAIN * loss) and is_usual:
                    ranked.append((gain - error - _COST_OF_A_TERM * size * (loss - gain), start, size, loss - gain))
        for _, start, size, after in sorted(ranked, key=lambda entry: -entry[0]):
            with suppress(UserError, Undefined):
                if changes := self._changes(start, size, None):
                    yield Candidate(changes, self._changed(changes), loss, after)

    def _errors(self, start: list[Change], size: int) -> Iterator[Floats]:
        """Fold by fold, on the rows that the user's model scores."""
        for fold, given in self._given.items():
            found = self._losses(self._changed(self._changes(start, size, fold)), fold)
            if not np.array_equal(found.rows, given.rows):
                raise Undefined("it scores other rows")
            yield found.values

    def _changes(self, start: list[Change], size: int, fold: Fold | None) -> list[Change]:
        return [*start, *changes_of(self._terms(self._changed(start), fold)[:size])]

    def _find_terms(self, options: TestOptions, fold: Fold | None) -> list[Term]:
        return terms_in_order(self._case(options, fold))

    def _case(self, options: TestOptions, fold: Fold | None) -> Case:
        sample = self._folds.sample(options, fold)
        estimation = sample.run(estimate(sample, options.estimator), "Trying a cure")
        return case_of(options, sample, estimation, options.significance_level, finds_outlying=False)

    def _changed(self, changes: Sequence[Change]) -> TestOptions:
        return changed(self._options, self._equation, changes) if changes else self._options
