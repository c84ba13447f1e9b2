"""The coefficients that a search ends with: refitted, penalised or averaged."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec import Struct

from regdiag.commands.shared.describing import errors_name, event_facts, model_warnings, opening_fields
from regdiag.commands.shared.request import Request
from regdiag.design.sample import Sample
from regdiag.estimation.tables import coefficient_records, coefficient_table
from regdiag.formatting import count, listing, number
from regdiag.numerics.arrays import Floats
from regdiag.options import ModelOptions
from regdiag.prediction.fitted_rows import summarise_fitted_rows
from regdiag.prediction.predictor import Predictor
from regdiag.report import Column, Notice, Paragraph, Section, Table
from regdiag.selection.refit import SubsetFit, refit, with_coefficients
from regdiag.selection.results import Average, PenaltyPath
from regdiag.selection.search import Search
from regdiag.selection.space import ModelSpace
from regdiag.traits import Trait


class CoefficientReport(Struct, frozen=True):
    opening: dict[str, Any]
    records: Sequence[dict[str, Any]]
    sections: Sequence[Section]
    warnings: Sequence[Notice]
    facts: Sequence[str] = ()
    predictor: Callable[[], Predictor] | None = None
    """Of coefficients that `fit` could not give."""


def describe_coefficients(sample: Sample, found: Search, request: Request[ModelOptions]) -> CoefficientReport:
    """`model` in the JSON is the selected model, or the full one under a penalty or an average."""
    result = found.result
    space, selected = result.selected.space, result.selected
    fitted = sample.run(refit(sample, found), "Fitting")
    estimates = fitted.estimates
    opening = opening_fields(sample, fitted.estimation, estimates)
    facts = [] if request.estimator.has(Trait.ORDINARY) else [fitted.estimation.method]
    facts += event_facts(opening["model"].get("event"))
    if absorbed := estimates.fit.absorbed_records:
        facts.append(f"absorbing {listing([effect['term'] for effect in absorbed])}")
    if result.path:
        predictor = partial(_predictor, sample, fitted, result.path.chosen.coefficients)
        return CoefficientReport(opening, *_penalised(space, result.path), sample.warnings, facts, predictor)
    if result.average:
        warnings = [*sample.warnings, *_aliasing(estimates.fit.aliased)]
        predictor = partial(_predictor, sample, fitted, result.average.coefficients)
        return CoefficientReport(opening, *_averaged(space, result.average), warnings, facts, predictor)
    if found.keeps_only_effects:
        opening["model"] |= {"formula": selected.formula, "rank": selected.k, "aliased": []}
        opening["model"] |= dict.fromkeys(("df_resid", "df_inference"), sample.n - selected.k)
        nothing = Paragraph("No term adds enough to the absorbed effects, so there are no coefficients to list.")
        return CoefficientReport(opening, [], [nothing], sample.warnings, facts)
    records = coefficient_records(estimates, request.level)
    covariance = estimates.covariance
    notes = [] if covariance.undefined else ["These p-values are too small: they take no account of the search."]
    return CoefficientReport(
        opening,
        records,
        [coefficient_table(records, request.level, notes, covariance)],
        [*model_warnings(sample, estimates), *_overdispersion(fitted.overdispersion)],
        [*facts, errors_name(covariance)],
    )


def _predictor(sample: Sample, full: SubsetFit, coefficients: Floats) -> Predictor:
    estimates = with_coefficients(full.estimates, coefficients)
    return Predictor.of(sample, full.estimation, estimates, sample.run(summarise_fitted_rows(sample, estimates.fit)))


def _overdispersion(dispersion: float | None) -> list[Notice]:
    if dispersion is None:
        return []
    message = (
        f"The counts have {number(dispersion, 2)} times the variance that the likelihood assumes, so the "
        "criterion favours too many terms. Judge those that it kept by their robust errors."
    )
    return [Notice("overdispersed", message)]


def _penalised(space: ModelSpace, path: PenaltyPath) -> tuple[list[dict[str, Any]], list[Section]]:
    chosen = path.chosen
    columns = zip(space.layout.names, chosen.coefficients.tolist(), chosen.standardised.tolist(), strict=True)
    rows = [[name, estimate, scaled or None] for name, estimate, scaled in columns if estimate]
    zeros = space.layout.width - len(rows)
    notes = [f"The penalty sets {count(zeros, 'other coefficient')} to zero."] if zeros else []
    notes.append(
        "Penalised estimates are biased towards zero and have no standard errors. A refit undoes the shrinking."
    )
    table = Table("Penalised coefficients", [Column("term", "text"), Column("estimate"), Column("per sd")], rows, notes)
    return _records(space, chosen.coefficients, np.full(space.layout.width, np.nan)), [table]


def _averaged(space: ModelSpace, average: Average) -> tuple[list[dict[str, Any]], list[Section]]:
    inclusion = average.inclusion_by_column(space)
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


def _records(space: ModelSpace, estimates: Floats, errors: Floats) -> list[dict[str, Any]]:
    untested = dict.fromkeys(("statistic", "p_value", "conf_low", "conf_high"), math.nan)
    return [
        {"term": name, "estimate": estimate + 0.0, "std_error": error, **untested}
        for name, estimate, error in zip(space.layout.names, estimates.tolist(), errors.tolist(), strict=True)
    ]
