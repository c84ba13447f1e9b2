"""Estimates as the records of the JSON, and as the tables and sentences of the screen."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from regdiag.errors import Undefined
from regdiag.estimation.covariance import Covariance
from regdiag.estimation.estimates import Estimates
from regdiag.numerics.arrays import Floats
from regdiag.report import Column, Starred, Table


def coefficient_records(estimates: Estimates, level: float) -> list[dict[str, Any]]:
    """The JSON's `coefficients`."""
    low, high = estimates.intervals(level)
    columns = {"estimate": estimates.fit.coefficients, "std_error": estimates.std_errors}
    columns |= {"statistic": estimates.statistics, "p_value": estimates.p_values, "conf_low": low, "conf_high": high}
    if estimates.covariance.has_own_dfs:
        columns["df"] = estimates.dfs
    return records_of(estimates.fit.names, columns)


def records_of(names: Sequence[str], columns: Mapping[str, Floats]) -> list[dict[str, Any]]:
    """One for each term."""
    return [
        {"term": name, **{key: float(values[j]) for key, values in columns.items()}} for j, name in enumerate(names)
    ]


def coefficient_table(
    records: Sequence[dict[str, Any]],
    level: float,
    notes: Sequence[str] = (),
    covariance: Covariance | None = None,
    title: str = "Coefficients",
    *,
    stars: bool = False,
    is_clustered: bool = False,
    is_normal: bool = False,
) -> Table:
    """A column that is undefined throughout is left out."""
    is_clustered = is_clustered or bool(covariance and covariance.clusters)
    is_normal = is_normal or bool(covariance and math.isinf(covariance.df))
    columns = {
        "estimate": Column("estimate"),
        "std_error": Column("std error"),
        "statistic": Column("z" if is_normal else "t", "statistic", is_secondary=True),
        "df": Column("df", is_secondary=True),
        "p_value": Column("p", "p"),
        "conf_low": Column(f"{100 * level:g}% low"),
        "conf_high": Column("high"),
        "robust_std_error": Column("cr3 error" if is_clustered else "hc3 error", is_secondary=True),
    }
    shown = [key for key in columns if any(not math.isnan(record.get(key, math.nan)) for record in records)]
    rows = [[record["term"], *(record[key] for key in shown)] for record in records]
    if stars:
        notes = [*notes, Starred.NOTE]
        for row, record in zip(rows, records, strict=True):
            row[1] = Starred.of(record["estimate"], record["p_value"])
    return Table(title, [Column("term", "text"), *(columns[key] for key in shown)], rows, notes)


def overall_sentences(estimates: Estimates, summary: Mapping[str, float]) -> Iterator[str]:
    """The joint test of the slopes, and the likelihood."""
    fit, is_asymptotic = estimates.fit, math.isinf(estimates.fit.df_inference)
    # Beside a bootstrap or placebos, the joint test would be that of the errors which they replace.
    is_testable = not (estimates.covariance.undefined or estimates.resampling)
    if fit.overall_contrasts and len(fit.overall_contrasts[1]) and is_testable:
        try:
            yield f"{'Wald ' if is_asymptotic else ''}{estimates.overall_f}."
        except Undefined as reason:
            yield f"There is no overall {'test' if is_asymptotic else 'F'}: {reason}."
    if not math.isnan(summary.get("aic", math.nan)):
        yield f"Log-likelihood {summary['log_likelihood']:.1f}, AIC {summary['aic']:.1f}, BIC {summary['bic']:.1f}."
