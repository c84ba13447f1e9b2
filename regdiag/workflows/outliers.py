"""`regdiag outliers`."""

import csv
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from regdiag.design.blocks import Block
from regdiag.design.lookup import labels_of, names_of, positions_of
from regdiag.design.sample import Sample, rows_at
from regdiag.engine.plans import together
from regdiag.errors import UserError
from regdiag.estimation.estimator import estimate
from regdiag.estimation.regression import RegressionFit
from regdiag.influence.measures import Limits, dfbetas, flags, measures
from regdiag.influence.pivotal import alone_in_category
from regdiag.influence.ranking import MOST_FLAGGED_LISTED, extremes, listed_rows
from regdiag.influence.sensitivity import most_removed
from regdiag.influence.wording import opening
from regdiag.language.equations import coefficient_index
from regdiag.mentions import option
from regdiag.numerics.arrays import Ints
from regdiag.numerics.arrow import from_numpy, texts
from regdiag.options import OutliersOptions
from regdiag.phrasing import agree, count, listing
from regdiag.report import Column, Figure, Finding, Findings, Paragraph, Report, Rows, Section, Snippet, Table
from regdiag.sources.frame import Field
from regdiag.workflows.describing import coefficient_records, heading_facts, model_warnings, opening_fields
from regdiag.workflows.refitting import describe_refit, describe_sensitivity
from regdiag.workflows.request import Request
from regdiag.workflows.workspace import Data, Workspace

_DEFAULT_TOP = 10
_ADVICE = "Check the flagged rows for mistakes. Keep those that are right, and report any result that depends on them."


def run(data: Data, options: OutliersOptions, workspace: Workspace) -> Report:
    request = Request(data, options)
    sample = workspace.load(data, request.spec(), request.reading, options.chunk_rows)
    named = _named_positions(sample, options.without)
    estimation = sample.run(estimate(sample, request.estimator), "Fitting")
    fit, limits, statement = estimation.fit, Limits(options.cook or 1.0, request.alpha), sample.design.statement
    focus = (
        None
        if options.sensitivity is None
        else coefficient_index(options.sensitivity, fit.names, option("sensitivity"))
    )
    estimates, found, (positions, flagged) = sample.run(
        together(
            estimation.estimates(),
            extremes(fit, limits),
            listed_rows(fit, limits, _DEFAULT_TOP if options.top is None else options.top),
        ),
        "Measuring rows",
    )
    listed = sample.run(rows_at(positions), "Measuring rows")
    records = _records(fit, listed, labels_of(statement, listed.frame), limits)
    document = {
        **opening_fields(sample, estimation.method, estimates),
        "coefficients": coefficient_records(estimates, request.level),
        "rows": records,
        "flagged": flagged,
    }
    pivotal = sample.run(rows_at(found.pivotal)) if len(found.pivotal) and not fit.is_exact else None
    is_excused = pivotal is None or bool(sample.run(alone_in_category(fit, pivotal)).all())
    sections: list[Section] = [_findings(records, names_of(statement, listed.frame), flagged, limits, fit, is_excused)]
    sections += [_rows_table(records, flagged)] if records else []

    worst = np.array([] if found.worst is None else [found.worst], dtype=np.int64)
    is_asked, suspects = len(named) > 0, named if len(named) else found.influential
    document["refit"], more = describe_refit(
        sample, estimation, estimates, request, suspects if len(suspects) else worst, is_asked, len(suspects) > 0
    )
    sections += more
    document["sensitivity"] = None
    if focus is not None:
        document["sensitivity"], more = describe_sensitivity(sample, estimation, estimates, focus, request.alpha)
        sections += more

    if flagged and not fit.is_exact:
        sections.append(Paragraph(_ADVICE))
    if focus is None and document["refit"] and (term := _most_moved(document["refit"]["coefficients"], fit)):
        sections.append(Snippet("Next", request.suggest("outliers", sensitivity=term)))

    figures: Sequence[Figure] = ()
    figures_note = ""
    if workspace.wants_figures:
        from regdiag.workflows.figures.outliers import outliers_figures

        figures, figures_note = outliers_figures(sample, fit, limits, request.seed)
    batch = partial(_batch, fit, limits, next(iter(statement.labels), None))
    every_row = Rows("rows", lambda: sample.blocks.stream(batch, "Writing rows"))
    return Report(
        "outliers",
        request.options.formula,
        heading_facts(sample, estimation.method, estimates),
        document,
        sections,
        "rows",
        model_warnings(sample, estimates),
        figures,
        figures_note,
        gate=f"{count(flagged, 'row')} flagged" if flagged and options.fail_on else "",
        attachments={options.rows: every_row} if options.rows else {},
    )


def _named_positions(sample: Sample, lists: Sequence[str]) -> Ints:
    """A label with a comma in it goes in double quotes."""
    lines = [text.replace("\n", ",").replace("\r", ",") for text in lists]
    values = [value.strip() for row in csv.reader(lines, skipinitialspace=True) for value in row if value.strip()]
    if lists and not values:
        raise UserError(f"{option('without')} names no row.")
    return positions_of(sample, values, option("without")) if values else np.zeros(0, dtype=np.int64)


def _most_moved(coefficients: Sequence[dict[str, Any]], fit: RegressionFit) -> str | None:
    slopes = coefficients[fit.model.layout.intercept :]
    shifts = {each["term"]: abs(each["shift_in_se"]) for each in slopes if abs(each["shift_in_se"]) > 0}
    return max(shifts, key=shifts.__getitem__, default=None) if most_removed(fit.n) else None


def _records(fit: RegressionFit, rows: Block, labels: Sequence[str | None], limits: Limits) -> list[dict[str, Any]]:
    if not len(rows):
        return []
    columns = {name: values.tolist() for name, values in measures(fit, rows).items()}
    marks, shifts = flags(fit, rows, limits), dfbetas(fit, rows).tolist()
    return [
        {
            "row": int(rows.frame.rows[i]),
            "id": labels[i],
            **{name: values[i] for name, values in columns.items()},
            "dfbetas": dict(zip(fit.names, shifts[i], strict=True)),
            "flags": [name for name, marked in marks.items() if marked[i]],
        }
        for i in range(len(rows))
    ]


def _batch(fit: RegressionFit, limits: Limits, label: Field | None, block: Block) -> pa.RecordBatch:
    numbers = measures(fit, block) | dict(
        zip((f"dfbetas.{name}" for name in fit.names), dfbetas(fit, block).T, strict=True)
    )
    marks = flags(fit, block, limits)
    combinations = [
        ";".join(name for bit, name in enumerate(marks) if code >> bit & 1) for code in range(1 << len(marks))
    ]
    columns = {
        "row": from_numpy(block.frame.rows),
        **({"id": block.frame.columns[label]} if label else {}),
        **{name: from_numpy(values, ~np.isfinite(values)) for name, values in numbers.items()},
        "flags": texts(combinations).take(from_numpy(2 ** np.arange(len(marks)) @ np.array(list(marks.values())))),
    }
    return pa.RecordBatch.from_arrays(list(columns.values()), names=list(columns))


def _findings(
    records: Sequence[dict[str, Any]],
    names: Sequence[str],
    flagged: int,
    limits: Limits,
    fit: RegressionFit,
    is_excused: bool,
) -> Findings:
    """`is_excused` says that any row of leverage 1 is merely alone in its category."""

    def named(flag: str) -> list[str]:
        return [name for name, record in zip(names, records, strict=True) if flag in record["flags"]]

    def subject(flag: str, one: str, many: str) -> str:
        who = listing(named(flag)) if flagged <= MOST_FLAGGED_LISTED else f"{named(flag)[0]} and others"
        return f"{opening(who)} {agree(len(named(flag)), one, many)}"

    findings = []
    if fit.is_exact:
        findings.append(Finding("not_checked", "influence", "The model fits exactly, so only leverage is defined."))
    elif named("influential"):
        text = f"{subject('influential', 'has', 'have')} a Cook's distance above {limits.cook:g}."
        findings.append(Finding("violated", "influence", text))
    else:
        findings.append(Finding("ok", "influence", f"No row has a Cook's distance above {limits.cook:g}."))
    if named("outlier"):
        text = f"{subject('outlier', 'lies', 'lie')} farther from the fit than normal errors would in {fit.n:,} rows."
        findings.append(Finding("caution", "outliers", text))
    elif not fit.is_exact and fit.df_residual > 1:
        findings.append(Finding("ok", "outliers", "No residual is larger than chance would make it (Bonferroni test)."))
    if named("fixes-coefficient"):
        text = f"{subject('fixes-coefficient', 'has', 'have')} leverage 1, so a coefficient rests on one row alone."
        findings.append(Finding("caution" if is_excused else "violated", "leverage", text))
    return Findings(sorted(findings, key=lambda each: each.status != "violated" and 1 + (each.status != "caution")))


def _rows_table(records: Sequence[dict[str, Any]], flagged: int) -> Table:
    has_labels = any(record["id"] is not None for record in records)
    marks = {"influential": "I", "outlier": "O", "fixes-coefficient": "F"}
    measured = {
        "observed": Column("observed"),
        "fitted": Column("fitted"),
        "studentized": Column("stud. t", "statistic"),
        "leverage": Column("leverage"),
        "cooks_distance": Column("Cook's D"),
    }
    rows = [
        [
            record["row"],
            *[record["id"]] * has_labels,
            *map(record.get, measured),
            "".join(marks[flag] for flag in record["flags"]),
        ]
        for record in records
    ]
    columns = [
        Column("row", "integer"),
        *[Column("id", "text")] * has_labels,
        *measured.values(),
        Column("flags", "text"),
    ]
    notes = ["I influential, O outlier, F fixes a coefficient."] * bool(flagged)
    notes += [f"{flagged:,} rows are flagged. For all of them, add {option('rows', placeholder='FILE')}."] * (
        flagged > MOST_FLAGGED_LISTED
    )
    return Table("Rows by Cook's distance", columns, rows, notes)
