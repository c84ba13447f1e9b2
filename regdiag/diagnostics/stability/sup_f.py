"""Quandt's (1960) test for a break at an unknown date, with Andrews' (1993) p-value."""

from dataclasses import asdict

import numpy as np

from regdiag.design.layout import INTERCEPT
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import TestResult
from regdiag.diagnostics.stability.break_changes import CoefficientChange, changes_at
from regdiag.diagnostics.stability.breaks import Breaks, breaks_between, trimmed_breaks
from regdiag.diagnostics.stability.segments import TRIM, BreakDate, break_dates, is_at_edge
from regdiag.engine.plans import Plan, together
from regdiag.errors import Undefined
from regdiag.estimation.covariance import Wald
from regdiag.formatting import listing, number
from regdiag.numerics.limit_distributions import sup_wald_p
from regdiag.report import Column, Table

_LARGE_T = 3.0  # about the 5% limit for one coefficient, once the date has been searched for


class Break(BreakDate, frozen=True):
    """The likeliest single break."""

    is_at_edge: bool
    """Then the date is only where the search stopped: the break may lie beyond it, or the coefficients may drift."""
    changes: tuple[CoefficientChange, ...]

    @property
    def moved(self) -> list[CoefficientChange]:
        """Those that change beyond chance, the clearest first. The level speaks for the intercept."""
        changes = [change for change in self.changes if change.term != INTERCEPT] or list(self.changes)
        return sorted(
            (change for change in changes if abs(change.statistic) > _LARGE_T),
            key=lambda change: -abs(change.statistic),
        )


def sup_f(model: FittedModel) -> Plan[TestResult]:
    """Chow's Wald statistic at the least-squares date, as in Bai and Perron (1998).

    Under the classical covariance that is the largest one, and matches strucchange::Fstats in R.
    """
    fit = model.fit
    coarse = yield from trimmed_breaks(model)
    df = int(coarse.ranks.max())
    if not df:
        raise Undefined("no coefficient can be estimated on both sides of a break")
    breaks = yield from _close_in(coarse)
    best = int(breaks.wald.argmax())
    classical, rows_before = float(breaks.wald[best]), int(breaks.rows_before[best])
    dating = break_dates(model.design.spec, np.array([rows_before]))
    if np.isinf(classical):
        raise Undefined(f"with a break after row {(yield from dating)[0].row} the model fits exactly")
    (date,), (wald, changes) = yield from together(
        dating, changes_at(fit, model.covariance, rows_before, breaks.grams[best], breaks.grams[-1])
    )
    has_no_date = is_at_edge(fit, rows_before)
    explained = classical / (classical + fit.df_residual - df)
    found = Break(date.rows_before, date.row, date.label, date.time, has_no_date, tuple(changes))
    details = {
        "break_after": None if has_no_date else date.row,
        "break_label": None if has_no_date else date.label,
        "break_time": None if has_no_date else date.time,
        "explained": explained,
        "changes": [asdict(change) for change in changes],
        "moved": [change.term for change in found.moved],
    }
    if np.diff(coarse.rows_before).max(initial=1) > 1:
        details["thinned"] = f"{len(coarse.rows_before):,} evenly spaced breaks, then every row near the best one"
    statistic = _as_chi_squared(wald) if wald.df < fit.df_residual - df else wald.chi_squared
    p_value, robust = (sup_wald_p(largest, df, TRIM) for largest in (statistic, float(coarse.robust_lm.max())))
    return TestResult(statistic, "sup-Wald", (df,), p_value, details, table=_table(found, fit.n), robust_p_value=robust)


def _as_chi_squared(wald: Wald) -> float:
    """Andrews' distribution takes the covariance as known, so one with few degrees of freedom is allowed for first."""
    if wald.p_value == 0:
        return wald.restrictions * wald.f
    from scipy import special  # slow to load

    return float(special.chdtri(wald.restrictions, wald.p_value))


def _close_in(breaks: Breaks) -> Plan[Breaks]:
    """The candidates that hold the best break, after searching ever more finely around it."""
    best = breaks
    while np.diff(breaks.rows_before).max(initial=1) > 1:
        first, last = breaks.rows_before[np.clip(breaks.wald.argmax() + np.array([-1, 1]), 0, len(breaks.wald) - 1)]
        breaks = yield from breaks_between(breaks.fit, int(first), int(last))
        best = max(best, breaks, key=lambda searched: searched.wald.max())
    return best


def _table(found: Break, n: int) -> Table:
    moves = [f"{change.term} from {number(change.before)} to {number(change.after)}" for change in found.moved]
    notes = [f"Moved: {listing(moves)}." if moves else f"No coefficient alone moves clearly (|t| > {_LARGE_T:g})."]
    title = f"Likeliest break, after {found.name}"
    if found.is_at_edge:
        end = "first" if 2 * found.rows_before < n else "last"
        title = f"The {end} 15% of the rows against the rest"
        notes.append("The evidence peaks at the edge of the search, so it gives no date: any break may lie beyond.")
    columns = [Column("term", "text"), Column("before"), Column("after"), Column("t", "statistic")]
    return Table(
        title,
        columns,
        [(change.term, change.before, change.after, change.statistic) for change in found.changes],
        notes,
    )
