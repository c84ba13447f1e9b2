"""From a sample to the report of `fit`. What only some models need is imported where it is used."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from regdiag.commands.fit.anova import describe_terms
from regdiag.commands.fit.marginal import describe_marginal_effects
from regdiag.commands.fit.omitted import describe_omission
from regdiag.commands.fit.symptoms import symptom_warnings
from regdiag.commands.shared.describing import heading_facts, model_warnings, opening_fields
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Workspace
from regdiag.design.blocks import Block
from regdiag.design.sample import Sample
from regdiag.diagnostics.symptoms import find_symptoms
from regdiag.engine.plans import known, together
from regdiag.estimation.delta import describe_derived
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.omitted import omit
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.result import estimate
from regdiag.estimation.tables import coefficient_records, coefficient_table
from regdiag.figures import Figure
from regdiag.formatting import agree, listing, p_value
from regdiag.numerics.arrow import from_numpy
from regdiag.options import FitOptions
from regdiag.prediction.fitted_rows import summarise_fitted_rows
from regdiag.prediction.predictor import Predictor
from regdiag.prediction.saving import with_predictor
from regdiag.records import replace
from regdiag.report import LazyTable, Paragraph, Records, Report, Section, Snippet


def fit_report(request: Request[FitOptions], sample: Sample, workspace: Workspace) -> tuple[Report, LazyTable]:
    """The rows are each used row's number, fitted value and residual."""
    options = request.options
    estimation = sample.run(estimate(sample, request.estimator), "Fitting")
    fit = estimation.fit
    ((estimates, cautious), effects), symptoms, fitted_rows = sample.run(
        together(
            together(estimation.estimates_with_check(), estimation.marginal_effects()),
            find_symptoms(estimation, sample.design),
            summarise_fitted_rows(sample, fit) if workspace.wants_saved_fit else known(None),
        ),
        "Estimating errors",
    )
    records = coefficient_records(estimates, request.level)
    doubts = _compare_errors(records, estimates, cautious, request.alpha)
    document = {
        **opening_fields(sample, estimation, estimates),
        "coefficients": records,
        "summary": estimates.summary(),
    }
    sections: list[Section] = [
        coefficient_table(
            records,
            request.level,
            [*doubts, *estimates.notes(request.level)],
            estimates.covariance,
            stars=options.stars,
        )
    ]
    sections += map(Paragraph, filter(None, [" ".join(estimation.summary(estimates)), *fit.remarks]))
    fields, more = sample.run(estimation.describe(estimates, records), "Estimating errors")
    document |= fields
    sections += more
    if effects:
        document["marginal_effects"], more = describe_marginal_effects(sample, effects, estimates, estimation.estimator)
        sections += more
    if options.anova:
        document["terms"], table = describe_terms(estimates)
        sections.append(table)
    if options.estimate:
        document["estimates"], more = describe_derived(options.estimate, estimates, request.level)
        sections += more
    if options.omit is not None:
        omission = sample.run(omit(estimates, options.omit, estimation.estimator.covariance), "Fitting")
        document["omitted"], more = describe_omission(omission, request.alpha)
        sections += more
    withheld = None
    if fitted_rows:
        predictor = Predictor.of(sample, estimation, estimates, fitted_rows)
        document["vcov"] = estimates.vcov
        document, withheld = with_predictor(document, predictor, request.reading, keep_history=options.keep_history)
    sections.append(Snippet("Next", request.suggest("test")))
    figures: Sequence[Figure] = ()
    figures_note = ""
    if workspace.wants_figures:
        from regdiag.commands.shared.plotted_rows import shown_rows

        figures, figures_note = estimation.figures(sample, estimates, partial(shown_rows, sample, fit, request.seed))
    facts = heading_facts(sample, estimation, estimates)
    warnings = [
        *model_warnings(sample, estimates),
        *estimation.warnings(),
        *symptom_warnings(symptoms, estimates, cautious),
    ]
    export = Records(partial(csv_records, document)) if options.adds_records else "coefficients"
    report = Report("fit", options.formula, facts, document, sections, export, warnings, figures, figures_note)
    by_row = LazyTable("residuals", lambda: sample.blocks.stream(partial(_residuals, fit), "Writing rows"))
    return replace(report, withheld=withheld), by_row


def _residuals(fit: RegressionFit, block: Block) -> pa.RecordBatch:
    fitted = fit.fitted(block)
    columns = {"row": block.frame.rows, "fitted": fitted, "residual": fit.raw_residuals(block)}
    return pa.RecordBatch.from_arrays([from_numpy(values) for values in columns.values()], names=list(columns))


def _compare_errors(
    records: Sequence[dict[str, Any]], usual: Estimates, cautious: Estimates | None, alpha: float
) -> list[str]:
    """Add the cautious errors to the records, and note each coefficient whose significance depends on the choice."""
    if cautious is None:
        if usual.covariance.kind == "cluster" and len(usual.covariance.clusters) == 1:
            for record in records:
                record |= {"robust_std_error": math.nan, "significance_depends": False}
        return []
    first, second = ("cr1", "cr3") if usual.covariance.clusters else ("classical", "hc3")
    notes = []
    for record, error, p, other_p in zip(records, cautious.std_errors, usual.p_values, cautious.p_values, strict=True):
        depends = bool(p < alpha <= other_p or other_p < alpha <= p)
        record |= {"robust_std_error": float(error), "significance_depends": depends}
        if depends:
            both = f"p {p_value(p)} {first}, {p_value(other_p)} {second}"
            notes.append(
                f"! {record['term']} is significant only with {first if p < alpha else second} errors ({both})."
            )
    errors = zip(usual.fit.names, usual.std_errors, cautious.std_errors, strict=True)
    lone = [name for name, error, other in errors if error > 0 and math.isnan(other)]
    if lone and cautious.covariance.unit_leverage is not None:
        rests, has = agree(len(lone), "rests", "rest"), agree(len(lone), "has", "have")
        notes.append(
            f"! {listing(lone)} {rests} on {cautious.covariance.lone_support}, and so {has} no {second} error."
        )
    return notes


def csv_records(document: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The coefficients, with what `omit` found beside them, and then a row for each whole term and function."""
    omitted = {record["term"]: record for record in document.get("omitted", ())}
    kind = {"kind": "coefficient"} if "estimates" in document or "terms" in document else {}
    for record in document["coefficients"]:
        found = {key: value for key, value in omitted.get(record["term"], {}).items() if key != "term"}
        yield {**record, **kind, "omitted": found}
    for record in document.get("terms", ()):
        yield {"term": record["term"], "kind": "term"} | record
    for record in document.get("estimates", ()):
        yield {"term": record["name"], "kind": "function"} | {key: record[key] for key in record if key != "name"}
