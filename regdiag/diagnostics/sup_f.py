"""Quandt's (1960) test for a break at an unknown date, with Andrews' (1993) p-value."""

import numpy as np

from regdiag.design.lookup import labels_of
from regdiag.design.sample import rows_at
from regdiag.diagnostics.added_columns import FitsExactly
from regdiag.diagnostics.breaks import TRIM, breaks_between, trimmed_breaks
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import TestResult
from regdiag.engine.plans import Plan
from regdiag.errors import Undefined
from regdiag.numerics.limit_distributions import sup_wald_p


def sup_f(model: FittedModel) -> Plan[TestResult]:
    """The statistic matches strucchange::Fstats in R."""
    fit = model.fit
    breaks = coarse = yield from trimmed_breaks(model)
    df = int(coarse.ranks.max())
    if not df:
        raise Undefined("no coefficient can be estimated on both sides of a break")
    peaks = [(float(breaks.wald.max()), int(breaks.rows_before[breaks.wald.argmax()]))]
    while np.diff(breaks.rows_before).max(initial=1) > 1:
        first, last = breaks.rows_before[np.clip(breaks.wald.argmax() + np.array([-1, 1]), 0, len(breaks.wald) - 1)]
        breaks = yield from breaks_between(fit, int(first), int(last))
        peaks.append((float(breaks.wald.max()), int(breaks.rows_before[breaks.wald.argmax()])))
    statistic, rows_before = max(peaks)
    row = (yield from rows_at(np.array([rows_before - 1]))).frame
    if np.isinf(statistic):
        raise FitsExactly(f"with a break after row {row.rows[0]} the model fits exactly")
    statement = model.design.statement
    details = {
        "break_after": int(row.rows[0]),
        "break_label": labels_of(statement, row)[0],
        "break_time": row.columns[statement.labels[-1]].to_pylist()[0] if statement.time else None,
        "explained": statistic / (statistic + fit.df_residual - df),
        "robust_p_value": sup_wald_p(float(coarse.robust_lm.max()), df, TRIM),
    }
    if len(peaks) > 1:
        details["thinned"] = f"{len(coarse.rows_before):,} evenly spaced breaks, then every row near the best one"
    return TestResult(statistic, "sup-Wald", (df,), sup_wald_p(statistic, df, TRIM), details)
