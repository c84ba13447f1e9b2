"""The effect in each period since the switch, and the leads before it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.groups import code_maxima, code_sums
from regdiag.engine.plans import Plan, all_of, attempt, together
from regdiag.errors import Undefined
from regdiag.estimation.absorb.effects import Dummies, reciprocal
from regdiag.estimation.absorb.nesting import crossing_terms
from regdiag.estimation.auxiliary import AuxiliaryFit
from regdiag.estimation.basis import row_weights
from regdiag.estimation.covariance import CovarianceChoice, estimate_covariance
from regdiag.estimation.estimates import infer
from regdiag.estimation.imputation import TOLERANCE, ImputedFit
from regdiag.estimation.untreated import LEADS
from regdiag.numerics.arrays import Floats, Ints, side_by_side, times
from regdiag.numerics.distributions import t_critical
from regdiag.numerics.labels import keys_of
from regdiag.sources.frame import Field

_AT_ONCE = 32  # periods, each of which takes a table of effects


class _Periods(AuxiliaryFit, frozen=True, eq=False):
    """The mean gaps of some periods since the switch."""

    fit: ImputedFit
    periods: range
    weights: Floats
    effects: Floats
    terms: Sequence[Dummies]
    tables: Sequence[Floats]
    """What an untreated row's levels add to each period's imputed mean."""
    through_slopes: Floats
    """And what its coordinates do."""

    @property
    def n(self) -> int:
        return self.fit.n

    @property
    def df_residual(self) -> int:
        return self.fit.df_residual

    @property
    def variance(self) -> float:
        return self.fit.variance

    @property
    def coefficients(self) -> Floats:
        return self.effects

    def df_clustered(self, clusters: Sequence[Field]) -> Plan[int]:
        return self.fit.df_clustered(clusters)

    def absorbed_term(self, columns: tuple[Field, ...]) -> Dummies | None:
        return self.fit.absorbed_term(columns)

    def q(self, block: Block) -> Floats:
        """What each row's weighted response is multiplied by."""
        since = self.fit.untreated.timing.since(block)
        lent = times(self.fit.first_coordinates(block), self.through_slopes)
        for term, table in zip(self.terms, self.tables, strict=True):
            lent += term.times(table.T.take(term.codes(block), axis=1).T, block)
        lent *= -1.0 * (since < 0)[:, None]
        rows, places = _places(since, self.periods)
        lent[rows, places] = reciprocal(self.weights)[places]
        return self.fit.weighted(lent, block)

    def residuals(self, block: Block) -> Floats:
        gaps = self.fit.gaps(block)
        rows, places = _places(self.fit.untreated.timing.since(block), self.periods)
        gaps[rows] -= self.effects[places]
        return self.fit.weighted(gaps, block)

    def leverages(self, block: Block) -> Floats:
        return self.fit.leverages(block)


def event_study(fit: ImputedFit, choice: CovarianceChoice, level: float) -> Plan[list[dict[str, Any]]]:
    """The JSON's records, in order of time. A period whose rows are all in one cluster has no error."""
    timing, before = fit.untreated.timing, len(LEADS)
    size = before + int(timing.period_of_level.max() - timing.first_treated.min()) + 1

    def places(block: Block) -> Ints:
        """From 1. The periods before the leads share 0."""
        return block.remember(places, lambda: (timing.since(block) + before + 1).clip(0).astype(np.intp))

    def terms(block: Block) -> Floats:
        weights = row_weights(fit.weighting, block)
        columns = side_by_side(np.ones(len(block)), fit.gaps(block), fit.first_coordinates(block))
        return side_by_side(np.ones(len(block)), columns * weights[:, None])

    def clusters(block: Block) -> Floats:
        keys = side_by_side(*(_keys(fit, field, block) for field in choice.clusters))
        return side_by_side(keys, -keys)

    def effects() -> Plan[tuple[Floats, Floats]]:
        sums = (yield from code_sums(places, terms, size + 1))[1:]
        found = []
        for start in range(0, size - before, _AT_ONCE):
            some = sums[before + start :][:_AT_ONCE]
            found.append((yield from _effects(fit, choice, range(start, start + len(some)), some[:, 1:])))
        return sums[:, 0], np.vstack(found)

    (rows, later), earlier, highs = yield from together(
        effects(), attempt(_leads(fit, choice)), code_maxima(places, clusters, size + 1)
    )
    table = np.vstack([np.full((before, 3), np.nan) if isinstance(earlier, Undefined) else earlier[::-1], later])
    is_spread = np.add(*np.hsplit(highs[1:], 2)).min(axis=1) > 0
    records = []
    for place in np.flatnonzero((rows > 0) & ~np.isnan(table[:, 0])):
        estimate, error, df = table[place].tolist()
        error = error if is_spread[place] else np.nan
        margin = t_critical(level, df) * error if error > 0 else np.nan
        records.append(
            {"since": int(place) - before, "estimate": estimate, "std_error": error}
            | {"conf_low": estimate - margin, "conf_high": estimate + margin, "rows": int(rows[place])}
        )
    return records


def _leads(fit: ImputedFit, choice: CovarianceChoice) -> Plan[Floats]:
    """Each one's estimate, error and degrees of freedom."""
    estimates = yield from fit.untreated.run(infer((yield from fit.untreated.with_leads()), choice))
    return side_by_side(estimates.fit.coefficients, estimates.std_errors, estimates.dfs)[-len(LEADS) :]


def _effects(fit: ImputedFit, choice: CovarianceChoice, periods: range, sums: Floats) -> Plan[Floats]:
    """The same for these periods, given their sums of the weights, the gaps and the first stage's coordinates."""
    within, timing, weights = fit.untreated.within, fit.untreated.timing, sums[:, 0]
    means, width = sums[:, 1:] * reciprocal(weights)[:, None], len(periods)
    within.require_memory(width)

    def shares_by_level(term: Dummies) -> Plan[Floats]:
        def cells(block: Block) -> Ints:
            rows, places = _places(timing.since(block), periods)
            return term.codes(block)[rows].astype(np.intp) * width + places

        def shares(block: Block) -> Floats:
            rows, places = _places(timing.since(block), periods)
            own = term.entries(block) * row_weights(fit.weighting, block)
            return np.asarray(own[rows] / weights[places])

        return (yield from code_sums(cells, shares, term.count * width)).reshape(term.count, width)

    shares, crossing = yield from together(
        all_of([shares_by_level(term) for term in within.needed_terms]), crossing_terms(within, choice.clusters)
    )
    tables = yield from within.solve(shares, TOLERANCE * np.sqrt(reciprocal(weights)))
    # The residuals sum to zero in each level, so a term that is nested in the clusters adds nothing to their scores.
    counted = [at for at, term in enumerate(within.needed) if term in crossing or len(choice.clusters) > 1]
    terms, tables = [within.needed_terms[at] for at in counted], [tables[at] for at in counted]
    gaps = _Periods(fit, periods, weights, means[:, 0], terms, tables, means[:, 1:].T)
    covariance = yield from estimate_covariance(choice, gaps)
    variances = np.diag(covariance.matrix)
    return side_by_side(means[:, 0], np.sqrt(np.where(variances > 0, variances, np.nan)), np.full(width, covariance.df))


def _keys(fit: ImputedFit, cluster: Field, block: Block) -> Floats:
    """A number for each row's cluster. An absorbed column has codes already."""
    term = fit.absorbed_term((cluster,))
    return (term.codes(block) if term else keys_of(block.frame.columns[cluster]) >> np.uint64(11)).astype(float)


def _places(since: Floats, periods: range) -> tuple[Ints, Ints]:
    """The rows in these periods, and which each is in."""
    rows = np.flatnonzero((since >= periods.start) & (since < periods.stop))
    return rows, since[rows].astype(np.intp) - periods.start
