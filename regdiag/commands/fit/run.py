"""`regdiag fit`. What only some models need is imported where it is used, for a quick start."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from regdiag.commands.fit.derived import describe_derived
from regdiag.commands.fit.fgls import describe_fgls
from regdiag.commands.fit.omitted import describe_omission
from regdiag.commands.fit.symptoms import symptom_warnings
from regdiag.commands.shared.describing import (
    coefficient_records,
    coefficient_table,
    heading_facts,
    model_warnings,
    opening_fields,
    overall_sentences,
)
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, Workspace
from regdiag.design.blocks import Block
from regdiag.design.sample import Sample
from regdiag.diagnostics.symptoms import find_symptoms
from regdiag.engine.plans import Plan, known, together
from regdiag.errors import Undefined
from regdiag.estimation.estimates import Estimates, infer
from regdiag.estimation.estimator import Estimation, estimate
from regdiag.estimation.omitted import omit
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.restrictions import read_restrictions
from regdiag.figures import Figure
from regdiag.mentions import option
from regdiag.numerics.arrow import from_numpy
from regdiag.options import FitOptions
from regdiag.phrasing import agree, count, listing, number, p_value
from regdiag.prediction.predictor import Predictor
from regdiag.prediction.residuals import summarise_residuals
from regdiag.prediction.saving import with_predictor
from regdiag.report import LazyTable, Paragraph, Report, Section, Snippet

if TYPE_CHECKING:
    from regdiag.estimation.glm.fitting import GlmFit
    from regdiag.estimation.glm.marginal import MarginalEffects


def run(data: Data, options: FitOptions, workspace: Workspace) -> Report:
    return run_with_residuals(data, options, workspace)[0]


def run_with_residuals(data: Data, options: FitOptions, workspace: Workspace) -> tuple[Report, LazyTable]:
    """The rows are each used row's number, fitted value and residual."""
    request = Request(data, options)
    sample = workspace.load(data, request.model_text(), request.reading, options.chunk_rows)
    estimation = sample.run(estimate(sample, request.estimator), "Fitting")
    fit, glm = estimation.fit, estimation.glm
    ((estimates, cautious), effects), symptoms, residuals = sample.run(
        together(
            together(estimation.estimates_with_check(), _marginal_effects(glm) if glm else known(None)),
            find_symptoms(estimation, sample.design),
            summarise_residuals(fit) if workspace.wants_saved_fit else known(None),
        ),
        "Estimating errors",
    )
    records = coefficient_records(estimates, request.level)
    doubts = _compare_errors(records, estimates, cautious, request.alpha)
    summary = estimates.summary()
    document = {**opening_fields(sample, estimation.method, estimates), "coefficients": records, "summary": summary}
    sections: list[Section] = [coefficient_table(records, request.level, doubts, estimates.covariance)]
    sections += _summary(estimation, estimates, summary)
    sections += map(Paragraph, [*fit.remarks, *_autocorrelation(estimation), *_restrictions(sample, estimation)])
    if glm and effects:
        from regdiag.commands.fit.families import describe_marginal_effects, describe_ratios

        sections += describe_ratios(glm, estimates, records, request.level)
        document["marginal_effects"], more = describe_marginal_effects(sample, glm, effects, estimates, request)
        sections += more
    if estimation.stages:
        from regdiag.commands.fit.instruments import describe_first_stages

        document["first_stage"], more = describe_first_stages(sample, estimation.stages, request.estimator.covariance)
        sections += more
    if options.estimate:
        document["estimates"], more = describe_derived(options.estimate, estimates, request.level)
        sections += more
    if estimation.fgls:
        document["skedastic"], more = describe_fgls(sample, estimation.fgls, estimates, request)
        sections += more
    if options.omit is not None:
        omission = sample.run(omit(estimates, options.omit, request.estimator.covariance), "Fitting")
        document["omitted"], more = describe_omission(omission, request.alpha)
        sections += more
    document |= fit.details
    if residuals:
        document = with_predictor(
            {**document, "vcov": estimates.vcov},
            Predictor.of(sample, estimation, estimates, residuals),
        )
    sections.append(Snippet("Next", request.suggest("test")))
    figures: Sequence[Figure] = ()
    figures_note = ""
    if workspace.wants_figures:
        from regdiag.commands.fit.figures import fit_figures

        figures, figures_note = fit_figures(sample, estimation, estimates, request)
    facts = heading_facts(sample, estimation.method, estimates)
    warnings = [*model_warnings(sample, estimates), *symptom_warnings(symptoms, estimates, cautious)]
    report = Report("fit", options.formula, facts, document, sections, "coefficients", warnings, figures, figures_note)
    by_row = LazyTable("residuals", lambda: sample.blocks.stream(partial(_residuals, fit), "Writing rows"))
    return report, by_row


def _marginal_effects(glm: "GlmFit") -> Plan["MarginalEffects"]:
    from regdiag.estimation.glm.marginal import marginal_effects

    return marginal_effects(glm)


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


def _summary(estimation: Estimation, estimates: Estimates, summary: dict[str, float]) -> list[Section]:
    if estimation.glm:
        from regdiag.commands.fit.families import likelihood_summary

        return [likelihood_summary(estimation.glm, estimates)]
    fit = estimates.fit
    parts = []
    if fit.df_residual > 0:
        usual = "Weighted residual standard error" if fit.weighting else "Residual standard error"
        name = {"mm": "Resistant residual scale", "ar1": "Innovations' standard error"}.get(estimation.method, usual)
        parts.append(f"{name} {number(summary['sigma'], 4)} on {count(fit.df_residual, 'degree')} of freedom.")
    if not math.isnan(summary["adj_r_squared"]):
        parts.append(f"Adjusted R² {summary['adj_r_squared']:.3f}.")
    parts += overall_sentences(estimates, summary)
    return [Paragraph(" ".join(parts))] if parts else []


def _autocorrelation(estimation: Estimation) -> list[str]:
    if not (ar1 := estimation.ar1):
        return []
    gaps = f", and its power across {count(ar1.gaps, 'gap')} in time" if ar1.gaps else ""
    return [f"The errors follow an AR(1) with ρ = {ar1.rho:.3f}{gaps}. The figures are those of the transformed rows."]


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
    return [f"Restricted to {text}. Against the unrestricted fit, {wald}. A false restriction biases the estimates."]
