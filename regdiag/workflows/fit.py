"""`regdiag fit`."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from regdiag.design.blocks import Block
from regdiag.design.sample import Sample
from regdiag.engine.plans import known, together
from regdiag.errors import Undefined
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates, infer
from regdiag.estimation.estimator import Estimation, estimate
from regdiag.estimation.fgls import Fgls
from regdiag.estimation.omitted import omit
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.restrictions import read_restrictions
from regdiag.mentions import option
from regdiag.numerics.arrays import ratio
from regdiag.numerics.arrow import from_numpy
from regdiag.options import FitOptions
from regdiag.phrasing import agree, count, listing, number, p_clause, p_value, size_change
from regdiag.prediction.predictor import Predictor
from regdiag.prediction.residuals import summarise_residuals
from regdiag.prediction.saving import with_predictor
from regdiag.report import Column, Figure, Paragraph, Report, Rows, Section, Snippet, Table
from regdiag.workflows.describing import (
    coefficient_records,
    coefficient_table,
    heading_facts,
    model_warnings,
    opening_fields,
)
from regdiag.workflows.omitted import describe_omission
from regdiag.workflows.request import Request
from regdiag.workflows.workspace import Data, Workspace


def run(data: Data, options: FitOptions, workspace: Workspace) -> Report:
    return run_with_residuals(data, options, workspace)[0]


def run_with_residuals(data: Data, options: FitOptions, workspace: Workspace) -> tuple[Report, Rows]:
    """The rows are each used row's number, fitted value and residual."""
    request = Request(data, options)
    sample = workspace.load(data, request.spec(), request.reading, options.chunk_rows)
    estimation = sample.run(estimate(sample, request.estimator), "Fitting")
    fit = estimation.fit
    compares = not request.estimator.covariance.is_robust and estimation.method != "emd"
    estimates, robust, residuals = sample.run(
        together(
            estimation.estimates(),
            infer(fit, CovarianceChoice("hc3")) if compares else known(None),
            summarise_residuals(fit) if workspace.wants_saved_fit else known(None),
        ),
        "Estimating errors",
    )
    records = coefficient_records(estimates, request.level)
    doubts = _compare_with_robust(records, estimates, robust, request.alpha) if robust else []
    summary = estimates.summary()
    document = {**opening_fields(sample, estimation.method, estimates), "coefficients": records, "summary": summary}
    sections: list[Section] = [coefficient_table(records, request.level, doubts), *_summary(estimates, summary)]
    sections += map(Paragraph, [*fit.remarks, *_restrictions(sample, estimation)])
    if estimation.fgls:
        document["skedastic"], more = _variance_model(sample, estimation.fgls, estimates, request.estimator.covariance)
        sections += more
    if options.omit is not None:
        omission = sample.run(omit(estimates, options.omit, request.estimator.covariance), "Fitting")
        document["omitted"], more = describe_omission(omission, request.alpha)
        sections += more
    document |= fit.details
    if residuals:
        document = with_predictor(
            {**document, "vcov": estimates.vcov}, Predictor.of(sample.design, estimates, residuals)
        )
    sections.append(Snippet("Next", request.suggest("test")))
    figures: Sequence[Figure] = ()
    figures_note = ""
    if workspace.wants_figures:
        from regdiag.workflows.figures.fit import fit_figures

        figures, figures_note = fit_figures(sample, estimates, request)
    facts = heading_facts(sample, estimation.method, estimates)
    warnings = model_warnings(sample, estimates)
    report = Report("fit", options.formula, facts, document, sections, "coefficients", warnings, figures, figures_note)
    by_row = Rows("residuals", lambda: sample.blocks.stream(partial(_residuals, fit), "Writing rows"))
    return report, by_row


def _residuals(fit: RegressionFit, block: Block) -> pa.RecordBatch:
    fitted = fit.fitted(block)
    columns = {"row": block.frame.rows, "fitted": fitted, "residual": fit.raw_residuals(block)}
    return pa.RecordBatch.from_arrays([from_numpy(values) for values in columns.values()], names=list(columns))


def _compare_with_robust(
    records: Sequence[dict[str, Any]], classical: Estimates, robust: Estimates, alpha: float
) -> list[str]:
    """Add the HC3 errors to the records, and note each coefficient whose significance depends on the choice."""
    notes = []
    for record, error, p, robust_p in zip(records, robust.std_errors, classical.p_values, robust.p_values, strict=True):
        depends = bool(p < alpha <= robust_p or robust_p < alpha <= p)
        record |= {"robust_std_error": float(error), "significance_depends": depends}
        if depends:
            only = "classical" if p < alpha else "hc3"
            both = f"p {p_value(p)} classical, {p_value(robust_p)} hc3"
            notes.append(f"! {record['term']} is significant only with {only} errors ({both}).")
    return notes


def _summary(estimates: Estimates, summary: dict[str, float]) -> list[Section]:
    fit = estimates.fit
    parts = []
    if fit.df_residual > 0:
        name = "Weighted residual standard error" if fit.weighting else "Residual standard error"
        parts.append(f"{name} {number(summary['sigma'], 4)} on {count(fit.df_residual, 'degree')} of freedom.")
    if not math.isnan(summary["adj_r_squared"]):
        parts.append(f"Adjusted R² {summary['adj_r_squared']:.3f}.")
    if fit.slopes and len(fit.slopes[1]) and not estimates.covariance.undefined:
        try:
            overall = estimates.overall_f
            parts.append(f"F({overall.restrictions}, {overall.df}) = {number(overall.f)}, {p_clause(overall.p_value)}.")
        except Undefined as reason:
            parts.append(f"There is no overall F: {reason}.")
    if not math.isnan(summary["aic"]):
        parts.append(
            f"Log-likelihood {summary['log_likelihood']:.1f}, AIC {summary['aic']:.1f}, BIC {summary['bic']:.1f}."
        )
    return [Paragraph(" ".join(parts))] if parts else []


def _restrictions(sample: Sample, estimation: Estimation) -> list[str]:
    text = estimation.estimator.restrict
    if not (text and estimation.unrestricted):
        return []
    free = sample.run(infer(estimation.unrestricted, estimation.estimator.covariance), "Testing the restrictions")
    restrictions = read_restrictions(text, free.fit, option("restrict"))
    try:
        wald = free.test(restrictions.multipliers, restrictions.values)
    except Undefined:
        return [f"Restricted to {text}."]
    result = f"F({wald.restrictions}, {wald.df}) = {number(wald.f)}, {p_clause(wald.p_value)}"
    return [f"Restricted to {text}. Against the unrestricted fit, {result}. A false restriction biases the estimates."]


def _variance_model(
    sample: Sample, fgls: Fgls, estimates: Estimates, choice: CovarianceChoice
) -> tuple[dict[str, Any], list[Section]]:
    # Classical errors of the unweighted fit are invalid in the very case that FGLS is for.
    plain = sample.run(infer(fgls.unweighted, choice if choice.is_robust else CovarianceChoice("hc1")), "Comparing")
    ratios = ratio(estimates.std_errors, plain.std_errors)
    form = fgls.variance.model.form
    fields = {
        "form": form,
        "coefficients": [
            {"term": name, "estimate": value}
            for name, value in zip(fgls.variance.names, fgls.variance.coefficients, strict=True)
        ],
        "rows_floored": fgls.rows_floored,
        "iterations": fgls.iterations,
    }
    notes = [f"Settled after {count(fgls.iterations, 'iteration')}."] * (fgls.iterations > 1)
    if fgls.rows_floored:
        notes.append(
            f"{count(fgls.rows_floored, 'row')} {agree(fgls.rows_floored, 'was', 'were')} raised to the floor."
        )
    model = Table(
        "Variance model: " + ("log e²" if form == "log" else "e²"),
        [Column("term", "text"), Column("estimate")],
        list(zip(fgls.variance.names, map(float, fgls.variance.coefficients), strict=True)),
        notes,
    )
    headings = ["unweighted", f"{plain.covariance.kind} error", "FGLS", "error", "error ratio"]
    columns = plain.fit.coefficients, plain.std_errors, estimates.fit.coefficients, estimates.std_errors, ratios
    rows = [[name, *map(float, values)] for name, *values in zip(estimates.fit.names, *columns, strict=True)]
    gain = Table(
        "What the weights gain", [Column("term", "text"), *map(Column, headings)], rows, _gain(estimates, ratios)
    )
    return fields, [model, gain]


def _gain(estimates: Estimates, ratios: Any) -> list[str]:
    if np.isnan(ratios).all():
        return []
    typical = float(np.nanmedian(ratios))
    worse = [name for name, each in zip(estimates.fit.names, ratios, strict=True) if each > 1.05]
    note = f"The weights make the median standard error {size_change(typical)}."
    return [note + (f" It grew for {listing(worse)}: the variance model may be poor." if worse else "")]
