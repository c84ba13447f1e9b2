"""The parts of the `outliers` report that come from fitting again without some rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from regdiag.commands.outliers.checking import statuses
from regdiag.commands.shared.request import Request
from regdiag.design.lookup import names_of
from regdiag.design.sample import Sample, rows_at
from regdiag.errors import Undefined, UserError
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.result import Estimation
from regdiag.formatting import agree, count, listing, number, p_clause, p_value, percent, sentence
from regdiag.influence.measures import denoised
from regdiag.influence.refit import Changes, Refit, refit
from regdiag.influence.sensitivity import Removal, coefficient_reader, most_removed, overturn
from regdiag.mentions import option
from regdiag.numerics.arrays import Ints
from regdiag.options import ModelOptions
from regdiag.report import Column, Paragraph, Section, Status, Table
from regdiag.sources.frame import Frame

_ALWAYS_RETEST_UP_TO = 100_000


def describe_refit(
    sample: Sample,
    estimation: Estimation,
    estimates: Estimates,
    request: Request[ModelOptions],
    without: Ints,
    is_asked: bool,
    is_suspect: bool,
) -> tuple[dict[str, Any] | None, list[Section]]:
    """`is_suspect` says that the rows are named or influential, and not merely the worst of a harmless lot."""
    if not len(without):
        return None, []
    try:
        again = refit(sample, estimation, without)
    except (UserError, Undefined) as reason:
        why = reason.message if isinstance(reason, UserError) else sentence(str(reason))
        if is_asked:
            raise UserError(f"{option('without')} leaves rows that cannot be fitted. {why}") from None
        return None, [Paragraph(f"There is no refit. {why}")]
    fit, after = estimates.fit, again.estimates
    moves = Changes.between(estimates, after, request.alpha)
    columns = moves.before, moves.after, moves.shifts, estimates.p_values, after.p_values
    keys = ("term", "estimate", "estimate_without", "shift_in_se", "p_value", "p_value_without")
    rows = [[name, *map(float, values)] for name, *values in zip(fit.names, *columns, strict=True)]
    changes = _changed_conclusions(estimates, after, moves)
    retests = is_suspect or sample.n <= _ALWAYS_RETEST_UP_TO
    verdicts = _changed_verdicts(sample, estimation, again, request) if retests else None
    removed = _frame_at(sample, without)
    fields = {
        "without": np.sort(removed.rows),
        "coefficients": [dict(zip(keys, row, strict=True)) for row in rows],
        "conclusions_changed": changes,
        "verdicts_changed": verdicts,
    }
    headings = [Column("term", "text"), Column("all rows"), Column("without"), Column("shift", "statistic")]
    title = f"Without {_named(sample, removed)}"
    table = Table(
        title, [*headings, Column("p", "p"), Column("p without", "p")], rows, ["Shifts are in standard errors."]
    )
    sentences = changes or ["No coefficient changes its sign or its significance."]
    if after.fit.is_exact and not fit.is_exact:
        sentences = ["The other rows fit the model exactly.", *changes]
    if verdicts is not None:
        turns = [
            f"{verdict['name']} from {verdict['status']} to {verdict['status_without']}".replace("_", " ")
            for verdict in verdicts
        ]
        sentences = [*sentences, f"Verdicts change: {listing(turns, limit=7)}." if turns else "No verdict changes."]
    return fields, [table, Paragraph(" ".join(sentences))]


def describe_sensitivity(
    sample: Sample, estimation: Estimation, estimates: Estimates, column: int, alpha: float
) -> tuple[dict[str, Any], list[Section]]:
    """The JSON's `sensitivity` for one coefficient, and its paragraph."""
    fit = estimates.fit
    name = fit.names[column]
    if not fit.basis.kept[column] or name in fit.fixed:
        raise UserError(
            f"{option('sensitivity')}: {name} is aliased, fixed or a threshold, so no row has a smooth influence on it."
        )
    was_significant = estimates.p_values[column] < alpha
    aims = {
        "sign": "flips its sign",
        "significance": f"makes it {'insignificant' if was_significant else 'significant'}",
    }
    fields: dict[str, Any] = {"term": name}
    if not most_removed(sample.n):
        why = f"{option('sensitivity')} removes at most 10% of the rows, and of {sample.n} that is not even one."
        return fields | dict.fromkeys(aims), [Paragraph(why)]
    sentences = [f"{name} is {number(denoised(fit.coefficients, fit)[column])} ({_p(estimates.p_values[column])})."]
    found = overturn(sample, estimation, estimates, fit.bread[column], coefficient_reader(fit, column, alpha), alpha)
    for (key, aim), removal in zip(aims.items(), found, strict=True):
        fields[key] = removal and removal.record(sample)
        sentences.append(_describe_removal(sample, removal, aim))
    return fields, [Paragraph(" ".join(sentences))]


def _describe_removal(sample: Sample, removal: Removal | None, aim: str) -> str:
    if removal is None:
        return f"No set of up to {count(most_removed(sample.n), 'row')} (10%) was found that {aim}."
    rows, size = _frame_at(sample, removal.positions), len(removal.positions)
    result = f"{number(removal.estimate)}, {_p(removal.p_value)}"
    return f"Removing {count(size, 'row')} ({percent(size / sample.n)}) {aim} ({result}): {_named(sample, rows)}."


def _p(p: float) -> str:
    return "with no p-value" if np.isnan(p) else p_clause(p)


def _frame_at(sample: Sample, positions: Ints) -> Frame:
    return sample.run(rows_at(positions), "Finding rows").frame


def _named(sample: Sample, rows: Frame) -> str:
    spec = sample.design.spec
    if spec.labels or spec.unit:
        return listing(names_of(spec, rows), limit=4 if spec.unit else 6)
    return f"{agree(len(rows), 'row', 'rows')} {listing([str(row) for row in rows.rows], limit=10)}"


def _changed_conclusions(before: Estimates, after: Estimates, moves: Changes) -> list[str]:
    sentences = []
    for j, (name, old, new) in enumerate(zip(before.fit.names, before.p_values, after.p_values, strict=True)):
        if moves.flips_sign[j]:
            sentences.append(f"{name} changes sign.")
        if moves.flips_significance[j]:
            change = "becomes" if new < old else "is no longer"
            sentences.append(f"{name} {change} significant (p {p_value(new)}, was {p_value(old)}).")
    if lost := [name for name in after.fit.aliased if name not in before.fit.aliased]:
        sentences.append(f"{listing(lost)} can no longer be estimated, which may change what the others mean.")
    return sentences


def _changed_verdicts(
    sample: Sample, estimation: Estimation, again: Refit, request: Request[ModelOptions]
) -> Sequence[dict[str, str]]:
    def judged(rows: Sample, fitted: Estimation) -> dict[str, Status]:
        return statuses(request, rows, fitted)

    before, after = judged(sample, estimation), judged(again.sample, again.estimation)
    return [
        {"name": name, "status": status, "status_without": after[name]}
        for name, status in before.items()
        if status != after[name]
    ]
