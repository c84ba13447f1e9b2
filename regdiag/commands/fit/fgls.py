"""The report of the variance model, and of what its weights gain."""

import math
from typing import Any

from regdiag.commands.shared.describing import coefficient_records, coefficient_table
from regdiag.commands.shared.request import Request
from regdiag.design.sample import Sample
from regdiag.engine.plans import together
from regdiag.estimation.estimates import Estimates, infer
from regdiag.estimation.fgls import Fgls, Gain, gain_from_weights
from regdiag.options import ModelOptions
from regdiag.phrasing import agree, count, listing, size_change
from regdiag.report import Column, Section, Table

_UNCHANGED = 0.005
_GREW = 1.05


def describe_fgls(
    sample: Sample, fgls: Fgls, estimates: Estimates, request: Request[ModelOptions]
) -> tuple[dict[str, Any], list[Section]]:
    """The JSON's `skedastic`, and the screen's tables."""
    choice, form = request.estimator.covariance, fgls.variance.model.form
    plans = together(infer(fgls.variance.regression, choice), gain_from_weights(fgls, estimates, choice))
    variance, gain = sample.run(plans, "Comparing")
    records = coefficient_records(variance, request.level)
    fields = {"form": form, "coefficients": records, "rows_floored": fgls.rows_floored, "iterations": fgls.iterations}
    notes = []
    if fgls.iterations > 1:
        notes.append(f"Settled after {count(fgls.iterations, 'iteration')}.")
    if floored := fgls.rows_floored:
        notes.append(f"{count(floored, 'row')} {agree(floored, 'was', 'were')} raised to the floor.")
    title = f"Variance model: {'log e²' if form == 'log' else 'e²'}"
    return fields, [coefficient_table(records, request.level, notes, title=title), _gain_table(gain)]


def _gain_table(gain: Gain) -> Table:
    plain, weighted = gain.unweighted, gain.weighted
    error = f"{plain.covariance.kind} error"
    headings = ["unweighted", error, "FGLS", error, "error ratio"]
    columns = plain.fit.coefficients, plain.std_errors, weighted.fit.coefficients, weighted.std_errors, gain.ratios
    rows = [[name, *map(float, values)] for name, *values in zip(weighted.fit.names, *columns, strict=True)]
    return Table("What the weights gain", [Column("term", "text"), *map(Column, headings)], rows, _reading(gain))


def _reading(gain: Gain) -> list[str]:
    if math.isnan(typical := gain.median_ratio):
        return []
    if abs(typical - 1) < _UNCHANGED:
        note = "The weights leave the median standard error as it was."
    else:
        note = f"The weights make the median standard error {size_change(typical)}."
    if worse := [name for name, each in zip(gain.weighted.fit.names, gain.ratios, strict=True) if each > _GREW]:
        note += f" It grew for {listing(worse)}: the variance model may be poor."
    return [note]
