"""The average marginal effects in the report of `fit`."""

from typing import Any

from regdiag.design.codebook import level_name
from regdiag.design.sample import Sample
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.estimator import Estimator
from regdiag.estimation.marginal import MOST_LEVELS, MarginalEffects
from regdiag.estimation.marginal_errors import JACKKNIFE_LIKE, infer_marginal
from regdiag.estimation.tables import coefficient_table, records_of
from regdiag.formatting import agree, listing
from regdiag.report import Section
from regdiag.traits import Trait


def describe_marginal_effects(
    sample: Sample, effects: MarginalEffects, estimates: Estimates, estimator: Estimator
) -> tuple[list[dict[str, Any]], list[Section]]:
    """The JSON's `marginal_effects`, and their table."""
    fit, choice, level = estimates.fit, estimator.covariance, estimator.level
    inference = sample.run(infer_marginal(fit, effects, estimates, choice, level), "Estimating errors")
    records = records_of(effects.names, inference)
    if fit.model.outcomes and (event := level_name(fit.model.outcomes.levels[1])) not in ("1", "TRUE"):
        scale = f"the probability that {fit.model.equation.response.text} is {event}"
    else:
        what = "the probability of" if estimator.has(Trait.BINARY) else "the mean of" if fit.link else "the fitted"
        what = "the chance, in one trial, of" if "trials" in estimator.options else what
        scale = f"{what} {fit.model.equation.response.text}"
    notes = [f"The average change in {scale}: for one more unit, or from a category's baseline."]
    if effects.relative and choice.kind in JACKKNIFE_LIKE:
        notes.append(f"They have no {choice.kind} errors, since the absorbed effects have none.")
    if left_out := effects.left_out:
        notes.append(
            f"{listing(left_out)} {agree(len(left_out), 'has', 'have')} over {MOST_LEVELS} levels: not listed."
        )
    if not records:
        return records, []
    return records, [coefficient_table(records, level, notes, estimates.covariance, "Average marginal effects")]
