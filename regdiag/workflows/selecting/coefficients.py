"""The coefficients that a search ends with: refitted, penalised or averaged."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from regdiag.design.design import Model
from regdiag.design.sample import Sample
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates, infer
from regdiag.estimation.estimator import column_weights
from regdiag.estimation.linear import fit_linear
from regdiag.numerics.arrays import Floats
from regdiag.options import ModelOptions
from regdiag.phrasing import count, listing
from regdiag.report import Column, Notice, Section, Table
from regdiag.selection.outcome import Average, Path
from regdiag.selection.search import Search
from regdiag.selection.space import Space
from regdiag.workflows.describing import (
    coefficient_records,
    coefficient_table,
    errors_name,
    model_warnings,
    opening_fields,
)
from regdiag.workflows.request import Request


@dataclass(frozen=True)
class Fitted:
    opening: dict[str, Any]
    records: Sequence[dict[str, Any]]
    sections: Sequence[Section]
    warnings: Sequence[Notice]
    facts: Sequence[str] = ()


def describe_coefficients(sample: Sample, found: Search, request: Request[ModelOptions]) -> Fitted:
    """`model` in the JSON is the selected model, or the full one under a penalty or an average."""
    outcome, design = found.outcome, sample.design
    space, method = outcome.selected.space, "wls" if design.statement.weights else "ols"
    if blend := outcome.path or outcome.average:
        estimates = _refit(sample, design.model, CovarianceChoice())
        opening = opening_fields(sample, method, estimates)
        if isinstance(blend, Path):
            return Fitted(opening, *_penalised(space, blend), sample.warnings)
        return Fitted(opening, *_averaged(space, blend), [*sample.warnings, *_aliasing(estimates.fit.aliased)])
    model = design.model_of(space.equation_of(outcome.selected.terms))
    estimates = _refit(sample, model, request.estimator.covariance)
    records = coefficient_records(estimates, request.level)
    note = "These p-values are too small: they take no account of the search."
    return Fitted(
        opening_fields(sample, method, estimates),
        records,
        [coefficient_table(records, request.level, [] if estimates.covariance.undefined else [note])],
        model_warnings(sample, estimates),
        [errors_name(estimates.covariance)],
    )


def _refit(sample: Sample, model: Model, choice: CovarianceChoice) -> Estimates:
    fit = sample.run(fit_linear(model, column_weights(sample.design)), "Fitting")
    return sample.run(infer(fit, choice), "Estimating errors")


def _penalised(space: Space, path: Path) -> tuple[list[dict[str, Any]], list[Section]]:
    chosen = path.chosen
    columns = zip(space.layout.names, chosen.coefficients.tolist(), chosen.standardised.tolist(), strict=True)
    rows = [[name, estimate, scaled or None] for name, estimate, scaled in columns if estimate]
    zeros = space.layout.width - len(rows)
    notes = [f"The penalty sets {count(zeros, 'other coefficient')} to zero."] * (zeros > 0)
    notes.append(
        "Penalised estimates are biased towards zero and have no standard errors. A refit undoes the shrinking."
    )
    table = Table("Penalised coefficients", [Column("term", "text"), Column("estimate"), Column("per sd")], rows, notes)
    return _records(space, chosen.coefficients, np.full(space.layout.width, np.nan)), [table]


def _averaged(space: Space, average: Average) -> tuple[list[dict[str, Any]], list[Section]]:
    widths = [len(columns) for columns in space.term_columns]
    inclusion = np.append([1.0] * space.layout.intercept, np.repeat(average.inclusion, widths))
    shown = {Column("estimate"): average.coefficients, Column("std error"): average.std_errors}
    shown = {column: values for column, values in shown.items() if not np.isnan(values).all()}
    rows = [
        [name, *map(float, values), f"{share:.3f}"]
        for name, share, *values in zip(space.layout.names, inclusion, *shown.values(), strict=True)
    ]
    note = "Inclusion is the weight of the models that have the term. In the others its coefficient counts as zero."
    table = Table("Averaged coefficients", [Column("term", "text"), *shown, Column("inclusion")], rows, [note])
    return _records(space, average.coefficients, average.std_errors), [table]


def _aliasing(aliased: Sequence[str]) -> list[Notice]:
    message = f"In models whose earlier terms explain {listing(aliased, conjunction='or')} exactly, it counts as zero."
    return [Notice("aliased", message)] if aliased else []


def _records(space: Space, estimates: Floats, errors: Floats) -> list[dict[str, Any]]:
    untested = dict.fromkeys(("statistic", "p_value", "conf_low", "conf_high"), math.nan)
    return [
        {"term": name, "estimate": estimate + 0.0, "std_error": error, **untested}
        for name, estimate, error in zip(space.layout.names, estimates.tolist(), errors.tolist(), strict=True)
    ]
