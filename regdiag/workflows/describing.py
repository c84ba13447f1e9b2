"""The parts of a report that every command shares: the data, the model and its coefficients."""

import math
from collections.abc import Sequence
from typing import Any

from regdiag.design.sample import Sample
from regdiag.estimation.covariance import Covariance
from regdiag.estimation.estimates import Estimates
from regdiag.phrasing import agree, count, listing, sentence
from regdiag.report import Column, Notice, Table

_FEW_CLUSTERS = 20


def opening_fields(sample: Sample, method: str, estimates: Estimates) -> dict[str, Any]:
    """`data` and `model`."""
    fit, covariance, census = estimates.fit, estimates.covariance, sample.census
    dropped = {"filtered": census.filtered, "missing": census.missing, "zero_weight": census.zero_weight}
    return {
        "data": {
            "source": sample.source,
            "rows_read": sample.rows_read,
            "rows_used": sample.n,
            "dropped": dropped,
            "missing_by_column": dict(census.missing_by_column),
        },
        "model": {
            "formula": fit.model.equation.text,
            "method": method,
            "covariance": covariance.kind,
            "n": fit.n,
            "rank": fit.k,
            "df_resid": fit.df_residual,
            "aliased": list(fit.aliased),
            "df_inference": covariance.df,
            "clusters": list(covariance.clusters),
            "hac_lags": covariance.lags,
        },
    }


def coefficient_records(estimates: Estimates, level: float) -> list[dict[str, Any]]:
    fit = estimates.fit
    columns = (
        fit.coefficients,
        estimates.std_errors,
        estimates.statistics,
        estimates.p_values,
        *estimates.intervals(level),
    )
    keys = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")
    return [
        {"term": name, **dict(zip(keys, map(float, values), strict=True))}
        for name, *values in zip(fit.names, *columns, strict=True)
    ]


def coefficient_table(records: Sequence[dict[str, Any]], level: float, notes: Sequence[str] = ()) -> Table:
    """A column that is undefined throughout is left out."""
    columns = {
        "estimate": Column("estimate"),
        "std_error": Column("std error"),
        "statistic": Column("t", "statistic"),
        "p_value": Column("p", "p"),
        "conf_low": Column(f"{100 * level:g}% low", is_secondary=True),
        "conf_high": Column("high", is_secondary=True),
        "robust_std_error": Column("hc3 error"),
    }
    shown = [key for key in columns if any(not math.isnan(record.get(key, math.nan)) for record in records)]
    rows = [[record["term"], *(record[key] for key in shown)] for record in records]
    return Table("Coefficients", [Column("term", "text"), *(columns[key] for key in shown)], rows, notes)


def heading_facts(sample: Sample, method: str, estimates: Estimates) -> list[str]:
    r_squared = estimates.summary()["r_squared"]
    rows = count(sample.n, "row") if sample.n == sample.rows_read else f"{sample.n:,} of {sample.rows_read:,} rows"
    centring = "" if estimates.fit.is_centred else "uncentred "
    return [
        rows,
        *([] if math.isnan(r_squared) else [f"{centring}R² {r_squared:.3f}"]),
        *([] if method == "ols" else [method.upper()]),
        errors_name(estimates.covariance),
    ]


def errors_name(covariance: Covariance) -> str:
    if covariance.clusters:
        return f"{' × '.join(f'{groups:,}' for groups in covariance.clusters)} clusters"
    return f"{covariance.kind} errors" + (f", {count(covariance.lags, 'lag')}" if covariance.lags is not None else "")


def model_warnings(sample: Sample, estimates: Estimates) -> list[Notice]:
    fit, covariance = estimates.fit, estimates.covariance
    warnings = list(sample.warnings)
    spread = fit.spread
    zeros = {name for name, low, high in zip(fit.names, spread.low, spread.high, strict=True) if low == high == 0}
    for is_zero, why in {False: "the earlier terms explain {} exactly", True: "every row used has zero for {}"}.items():
        if names := [name for name in fit.aliased if (name in zeros) == is_zero]:
            verb, them = agree(len(names), "is", "are"), agree(len(names), "it", "them")
            warnings.append(Notice("aliased", f"{listing(names)} {verb} aliased, and left out: {why.format(them)}."))
    if covariance.undefined:
        return [
            *warnings,
            Notice("errors-undefined", sentence(f"there are no standard errors: {covariance.undefined}")),
        ]
    errors = zip(fit.names, estimates.std_errors, fit.basis.kept, strict=True)
    if unknown := [name for name, error, kept in errors if kept and math.isnan(error)]:
        why = (
            "rests on a row of leverage 1"
            if covariance.unit_leverage is not None
            else "has no variation in the residuals to go by"
        )
        warnings.append(
            Notice("errors-undefined", f"There is no {covariance.kind} error for {listing(unknown)}: it {why}.")
        )
    if covariance.was_repaired:
        message = "The two-way clustered covariance had negative eigenvalues, which were set to zero."
        warnings.append(Notice("covariance-repaired", message))
    if covariance.clusters and min(covariance.clusters) < _FEW_CLUSTERS:
        message = f"With only {min(covariance.clusters)} clusters, the standard errors may well be too small."
        warnings.append(Notice("few-clusters", message))
    return warnings
