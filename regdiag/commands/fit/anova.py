"""The Wald test of each whole term, of type II. Matches car::Anova in R."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from regdiag.errors import Undefined
from regdiag.estimation.covariance import Wald
from regdiag.estimation.estimates import Estimates
from regdiag.formatting import listing
from regdiag.report import Column, Table


def describe_terms(estimates: Estimates) -> tuple[list[dict[str, Any]], Table]:
    """The JSON's `terms`, and their table."""
    layout, is_normal = estimates.fit.model.layout, math.isinf(estimates.covariance.df)
    places = [np.arange(layout.width)[own][estimates.fit.basis.kept[own]].tolist() for own in layout.slices]
    records: list[dict[str, Any]] = []
    untested: dict[str, list[str]] = {}
    for term, own in zip(layout.terms, places, strict=True):
        containing = [
            place
            for other, others in zip(layout.terms, places, strict=True)
            for place in others
            if set(other.variables) > set(term.variables)
        ]
        figures = dict.fromkeys(["df_denominator", "statistic", "p_value"], math.nan)
        try:
            wald = _beside(estimates, own, containing)
            statistic = wald.chi_squared if is_normal else wald.f
            figures = {"df_denominator": wald.df, "statistic": statistic, "p_value": wald.p_value}
        except Undefined as reason:
            untested.setdefault(str(reason), []).append(term.label)
        records.append({"term": term.label, "df": len(own), **figures})
    notes = ["Each is tested beside the others, apart from any products that contain it."]
    notes += [f"There is no test of {listing(labels)}: {reason}." for reason, labels in untested.items()]
    columns = term_columns(is_normal)
    return records, Table("Terms", list(columns.values()), [[row[key] for key in columns] for row in records], notes)


def term_columns(is_normal: bool) -> Mapping[str, Column]:
    """By JSON field."""
    first = {"term": Column("term", "text"), "df": Column("df", "integer")}
    denominator = {} if is_normal else {"df_denominator": Column("error df")}
    return first | denominator | {"statistic": Column("χ²" if is_normal else "F"), "p_value": Column("p", "p")}


def _beside(estimates: Estimates, own: list[int], containing: list[int]) -> Wald:
    """Of the part of a term's estimates that those of the terms which contain it do not predict."""
    if not own:
        raise Undefined("other terms explain it exactly")
    bread, coefficients, covariance = estimates.fit.bread, estimates.fit.coefficients, estimates.covariance
    contrasts, values = bread[own], coefficients[own]
    if containing:
        covariance.wald(bread[containing], coefficients[containing])  # which refuses a singular covariance
        directions, scales = np.linalg.qr(bread[containing].T)
        shared = directions.T @ covariance.matrix
        slopes = np.linalg.solve(shared @ directions, shared @ contrasts.T).T
        contrasts = contrasts - slopes @ directions.T
        values = values - slopes @ np.linalg.solve(scales.T, coefficients[containing])
    return covariance.wald(contrasts, values)
