"""What `fit` adds for a logit, probit or Poisson model: its summary, ratios and marginal effects."""

import math
from collections.abc import Sequence
from typing import Any

from regdiag.commands.shared.describing import coefficient_table, overall_sentences, records_of
from regdiag.commands.shared.request import Request
from regdiag.design.sample import Sample
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.glm.fitting import GlmFit
from regdiag.estimation.glm.marginal import MOST_LEVELS, MarginalEffects
from regdiag.estimation.glm.marginal_errors import JACKKNIFE_LIKE, infer_marginal
from regdiag.numerics.arrays import Floats
from regdiag.options import ModelOptions
from regdiag.phrasing import agree, count, listing, number
from regdiag.report import Column, Paragraph, Section, Table


def likelihood_summary(fit: GlmFit, estimates: Estimates) -> Paragraph:
    """The paragraph under the coefficients."""
    summary = estimates.summary()
    parts = [
        f"Deviance {summary['deviance']:.1f} on {count(fit.df_residual, 'degree')} of freedom, "
        f"and {summary['null_deviance']:.1f} without regressors."
    ]
    if not math.isnan(summary["pseudo_r_squared"]):
        parts.append(f"McFadden's R² {summary['pseudo_r_squared']:.3f}.")
    if not fit.likelihood.family.is_binary and fit.df_residual > 0:
        parts.append(f"The variance is {number(fit.dispersion)} times the Poisson's.")
    return Paragraph(" ".join([*parts, *overall_sentences(estimates, summary)]))


def describe_ratios(
    fit: GlmFit, estimates: Estimates, records: Sequence[dict[str, Any]], level: float
) -> list[Section]:
    """Add the ratios to the coefficients' records, if the family has any, and tabulate those of the slopes."""
    if not (name := fit.likelihood.family.ratio_name):
        return []
    columns: dict[str, Floats] = dict(zip(("ratio", "ratio_low", "ratio_high"), estimates.ratios(level), strict=True))
    for j, record in enumerate(records):
        record |= {key: float(values[j]) for key, values in columns.items()}
    rows = [[record["term"], *(record[key] for key in columns)] for record in records[fit.model.layout.intercept :]]
    headings = [Column("term", "text"), Column(name), Column(f"{100 * level:g}% low"), Column("high")]
    return [Table(f"{name.capitalize()}s", headings, rows)] if rows else []


def describe_marginal_effects(
    sample: Sample, fit: GlmFit, effects: MarginalEffects, estimates: Estimates, request: Request[ModelOptions]
) -> tuple[list[dict[str, Any]], list[Section]]:
    """The JSON's `marginal_effects`, and their table."""
    choice, level = request.estimator.covariance, request.level
    inference = sample.run(infer_marginal(fit, effects, estimates, choice, level), "Estimating errors")
    records = records_of(effects.names, inference)
    if fit.model.outcomes and isinstance(event := fit.model.outcomes.levels[1], str):
        scale = f"the probability that {fit.model.equation.response.text} is {event}"
    else:
        scale = f"{'the probability of' if fit.likelihood.family.is_binary else 'the mean of'} "
        scale += fit.model.equation.response.text
    notes = [f"The average change in {scale}: for one more unit, or from a category's baseline."]
    if fit.within and choice.kind in JACKKNIFE_LIKE:
        notes.append(f"They have no {choice.kind} errors, since the absorbed effects have none.")
    if left_out := effects.left_out:
        notes.append(
            f"{listing(left_out)} {agree(len(left_out), 'has', 'have')} over {MOST_LEVELS} levels: not listed."
        )
    if not records:
        return records, []
    return records, [coefficient_table(records, level, notes, estimates.covariance, "Average marginal effects")]
