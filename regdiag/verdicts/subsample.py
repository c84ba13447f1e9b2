"""The rows on which faults are sought and cures are screened: all of a small sample, or part of a large one."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.sample import rows_at
from regdiag.design.spec import ModelSpec
from regdiag.engine.gather import top
from regdiag.engine.plans import Plan
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.ar1_likelihood import Ar1Likelihood, whitened
from regdiag.numerics.arrays import Bools, Floats, Ints, as_matrix, side_by_side
from regdiag.numerics.arrow import positions, to_ints
from regdiag.numerics.autoregression import Autoregression
from regdiag.numerics.hashing import uniform_at
from regdiag.numerics.ols import Ols, cells_of, group_totals
from regdiag.sources.frame import Field

MOST_ROWS = 10_000
"""Enough to find, nearly always, any pattern that explains 1% of the residuals."""
RUN_LENGTH = 200
"""Of the runs that are drawn from a large series."""
_SWEEPS = 5
_LEAST_ROWS_IN_A_GROUP = 10


class Subsample(Struct, frozen=True, eq=False, dict=True):
    spec: ModelSpec
    fit: RegressionFit
    block: Block

    @property
    def n(self) -> int:
        return len(self.block)

    @cached_property
    def ols(self) -> Ols:
        """The model's residuals on its regressors, fitted to these rows alone."""
        fit, block = self.fit, self.block
        if self.n == fit.n:
            return Ols(fit.q(block), fit.residuals(block), fit.n - fit.df_residual - fit.basis.rank)
        absorbed = sum(int(codes.max()) + 1 for codes in self.absorbed_codes)
        return Ols.of(self._within(fit.q(block)), self._within(fit.residuals(block))[:, 0], absorbed)

    def gradients(self, contrasts: Floats) -> Floats:
        """Columns of gradients in the fit's basis, in that of `ols`.

        In a sample the fit's basis is not quite orthogonal, and a regressor freed by it would still follow the others.
        """
        return np.asarray(self._from_the_fit @ contrasts) if self.is_sampled else contrasts

    @cached_property
    def _from_the_fit(self) -> Floats:
        return np.linalg.pinv(self.fit.q(self.block).T @ self.ols.q)

    @cached_property
    def sqrt_weights(self) -> Floats:
        return self.fit.weighted(np.ones(self.n), self.block)

    def weighted_within(self, columns: Floats) -> Floats:
        """Weighted, and within the absorbed effects or a share of the random ones, as the regressors are."""
        roots, columns = self.sqrt_weights[:, None], as_matrix(columns)
        if self.spec.random:
            codes = self.codes(self.spec.random)
            means = group_totals(columns * roots**2, codes) / group_totals(roots**2, codes)
            columns = columns - self.fit.demeaned_shares(self.block)[:, None] * means[codes]
        return self._within(columns * roots)

    @cached_property
    def linear_predictor(self) -> Floats:
        """The part of the fitted values that the regressors explain, and so not any row's own error."""
        fit, q = self.fit, self.ols.q
        if self.spec.random:
            return fit.mean.values(self.block)
        fitted = self.sqrt_weights * fit.mean.values(self.block)
        return np.asarray(q @ (fitted @ q) / self.sqrt_weights)

    def codes(self, *fields: Field) -> Ints:
        """The groups that these columns' labels form together, numbered from 0."""
        codes: Ints = np.zeros(self.n, dtype=np.int64)
        for field in fields:
            own = to_ints(self.block.frame.columns[field].dictionary_encode().indices)
            codes = cells_of(codes, own)
        return codes

    @cached_property
    def absorbed_codes(self) -> Sequence[Ints]:
        return [self.codes(*fields) for fields in self.spec.absorbed]

    @cached_property
    def clusters(self) -> Ints | None:
        """The groups within which the errors may move together, if there are several. Of two kinds, the fewer."""
        declared = (self.codes(field) for field in declared_groups(self.spec))
        return min((codes for codes in declared if codes.any()), key=np.max, default=None)

    @property
    def is_sampled(self) -> bool:
        return self.n < self.fit.n

    @cached_property
    def response(self) -> Floats:
        return self.fit.model.response(self.block)

    @property
    def is_series(self) -> bool:
        return is_series(self.spec)

    @property
    def trend(self) -> Floats:
        """From -0.5 to 0.5 over all the rows."""
        return self.block.positions / self.fit.n - 0.5

    @property
    def local_times(self) -> Floats:
        """In days, on the clock by which a formula compares them."""
        assert self.spec.dates
        return np.asarray(self.block.frame.columns[self.spec.dates])

    @cached_property
    def starts(self) -> Bools:
        """The rows that do not follow the row before them."""
        return np.asarray(np.diff(self.block.positions, prepend=-2) != 1)

    @cached_property
    def autoregression(self) -> Autoregression:
        return Autoregression.of(self.ols, self.block.positions)

    @property
    def ar1(self) -> Ar1Likelihood:
        return self.autoregression.ar1

    @cached_property
    def whitened(self) -> Ols:
        """Without the first-order autocorrelation of a series."""
        return whitened(self.ols, self.ar1.rho, self.starts) if self.is_series else self.ols

    def lagged(self, values: Floats, lag: int = 1) -> Floats:
        """Zero where the earlier row is unknown."""
        known = self.block.positions - np.roll(self.block.positions, lag) == lag
        return np.asarray(np.where(known, np.roll(values, lag), 0))

    def reweighted(self, columns: Floats, sqrt_weights: Floats) -> Floats:
        """Columns that are like the regressors, under further weights."""
        return self._within(as_matrix(columns) * sqrt_weights[:, None], sqrt_weights)

    @cached_property
    def evened(self) -> tuple[Floats, Ols] | None:
        """Glejser's (1969) weights and the fit under them, if the spread differs fivefold along the fitted values."""
        sizes, index = np.abs(self.ols.residuals), self.linear_predictor - self.linear_predictor.mean()
        if self.fit.link or not (index.any() and sizes.any()):
            return None
        spread = np.maximum(sizes.mean() + index * (index @ sizes) / (index @ index), sizes.mean() / 3)
        weights = spread.min() / spread
        return (weights, self.reweighted_ols(weights)) if weights.min() < 0.2 else None

    def reweighted_ols(self, sqrt_weights: Floats) -> Ols:
        both = self.reweighted(side_by_side(self.ols.q, self.ols.residuals), sqrt_weights)
        return Ols.of(both[:, :-1], both[:, -1], self.ols.absorbed)

    def _within(self, columns: Floats, further: Floats | float = 1.0) -> Floats:
        """A few sweeps leave a trace of crossed effects, which can only make a test of the columns more cautious."""
        columns, sqrt_weights = as_matrix(columns), (self.sqrt_weights * further)[:, None]
        for codes in [*self.absorbed_codes] * (_SWEEPS if len(self.absorbed_codes) > 1 else 1):
            columns = (
                columns
                - sqrt_weights
                * (group_totals(columns * sqrt_weights, codes) / group_totals(sqrt_weights**2, codes))[codes]
            )
        return columns


def is_series(spec: ModelSpec) -> bool:
    return spec.time is not None and spec.unit is None


def declared_groups(spec: ModelSpec) -> list[Field]:
    return spec.clusters or [*filter(None, [spec.unit or spec.random])]


def draw_subsample(spec: ModelSpec, fit: RegressionFit) -> Plan[Subsample]:
    """Of a large series, evenly spaced runs; of many small groups, whole groups; else one row from each stretch.

    It takes no seed, so that a gate cannot depend on one.
    """
    n = fit.n
    if n <= MOST_ROWS:
        return Subsample(spec, fit, (yield from rows_at(np.arange(n))))
    if is_series(spec):
        runs = np.linspace(0, n - RUN_LENGTH, MOST_ROWS // RUN_LENGTH).astype(np.int64)[:, None] + np.arange(RUN_LENGTH)
        return Subsample(spec, fit, (yield from rows_at(np.unique(runs))))
    edges = np.arange(MOST_ROWS + 1) * n // MOST_ROWS
    block = yield from rows_at(edges[:-1] + (uniform_at(np.arange(MOST_ROWS), 0) * np.diff(edges)).astype(np.int64))
    fields = [*(fields[0] for fields in spec.absorbed), *declared_groups(spec)]
    seen = {field: block.frame.columns[field].unique() for field in fields}
    field = max(seen, key=lambda field: len(seen[field]), default=None)
    if field is None or len(seen[field]) * _LEAST_ROWS_IN_A_GROUP <= MOST_ROWS:
        return Subsample(spec, fit, block)
    labels, turns = seen[field], uniform_at(np.arange(len(seen[field])), 0)

    def in_turn(block: Block) -> Floats:
        places = positions(block.frame.columns[field], labels)
        return np.column_stack([turns[places], block.positions])[places >= 0]

    chosen = (yield from top(in_turn, MOST_ROWS))[:, 1]
    return Subsample(spec, fit, (yield from rows_at(np.sort(chosen).astype(np.int64))))
