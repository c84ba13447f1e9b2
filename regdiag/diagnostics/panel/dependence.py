"""Pesaran's (2004) CD test that the errors of different units are uncorrelated."""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.diagnostics.fitted_model import FittedModel, unit_residuals
from regdiag.diagnostics.panel.units import units_of
from regdiag.diagnostics.result import TestResult
from regdiag.engine.columns import extent
from regdiag.engine.gather import gather
from regdiag.engine.groups import code_sums
from regdiag.engine.plans import Plan, together
from regdiag.errors import Undefined
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.numerics.distributions import normal_p
from regdiag.numerics.hashing import uniform_at
from regdiag.sources.frame import PERIOD

_MOST_UNITS = 2_000
_MOST_CELLS = 2_000_000
_UNITS_AT_ONCE = 250
_TIME_EFFECTS = "Under period effects pesaran-cd says little: they force each period's residuals to sum to zero."


def pesaran_cd(model: FittedModel) -> Plan[TestResult]:
    """Matches plm::pcdtest in R. It takes a seeded sample of the units where they are very many."""
    fit, residuals = model.fit, unit_residuals(model.fit)
    units, periods = yield from together(units_of(model), extent(lambda block: block.frame.columns[PERIOD]))
    first, span = periods.low[0], int(periods.high[0] - periods.low[0]) + 1
    size = min(units.count, _MOST_UNITS, max(2, _MOST_CELLS // span))
    places = np.full(units.count, -1)
    places[np.argsort(uniform_at(np.arange(units.count), model.seed))[:size]] = np.arange(size)

    def period(block: Block) -> Floats:
        return np.asarray(block.frame.columns[PERIOD] - first)

    def cells(block: Block) -> Floats:
        rows = places[units.codes(block)]
        return side_by_side(rows.astype(float), period(block), residuals(block))[rows >= 0]

    def weighted_sums(block: Block) -> Floats:
        roots = fit.weighted(np.ones(len(block)), block)
        return side_by_side(roots * residuals(block), roots * roots)

    found, by_period = yield from together(
        gather(cells), code_sums(lambda block: period(block).astype(int), weighted_sums, span)
    )
    table = np.full((size, span), np.nan)
    table[found[:, 0].astype(int), found[:, 1].astype(int)] = found[:, 2]
    pairs, plain, scaled = _correlation_sums(table, fit.rounding**2 / fit.rss)
    if not pairs:
        raise Undefined("no two units have residuals that vary over two common periods")
    statistic = float(scaled / np.sqrt(pairs))
    details = {"units": size, "is_sampled": size < units.count, "mean_correlation": plain / pairs}
    # Under period effects the statistic is about −√(T/2) where the errors are independent.
    note = _TIME_EFFECTS if (by_period[:, 0] ** 2 <= 1e-12 * by_period[:, 1]).all() else ""
    return TestResult(statistic, "normal", (), 2 * normal_p(abs(statistic)), details, note=note)


def _correlation_sums(table: Floats, noise: float) -> tuple[int, float, float]:
    """Over the pairs of rows that have a correlation r in their T common columns: their number, Σr and Σ√T·r."""
    present = 1.0 * ~np.isnan(table)
    values = np.nan_to_num(table - np.nanmean(table, axis=1, keepdims=True))
    squares = values**2
    pairs, plain, scaled = 0, 0.0, 0.0
    for start in range(0, len(table), _UNITS_AT_ONCE):
        own, later = slice(start, start + _UNITS_AT_ONCE), slice(start, None)
        common = present[own] @ present[later].T
        divisor = np.maximum(common, 1)
        sums = values[own] @ present[later].T, present[own] @ values[later].T
        raw = squares[own] @ present[later].T, present[own] @ squares[later].T
        centred = [uncentred - total**2 / divisor for uncentred, total in zip(raw, sums, strict=True)]
        varies = [spread > 1e-12 * whole + noise * divisor for spread, whole in zip(centred, raw, strict=True)]
        counts = np.triu(varies[0] & varies[1], 1)
        crossed = values[own] @ values[later].T - sums[0] * sums[1] / divisor
        correlations = crossed[counts] / np.sqrt(centred[0][counts] * centred[1][counts])
        pairs += len(correlations)
        plain += float(correlations.sum())
        scaled += float(np.sqrt(common[counts]) @ correlations)
    return pairs, plain, scaled
