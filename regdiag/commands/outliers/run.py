"""`regdiag outliers`."""

import csv
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from regdiag.commands.outliers.checking import far_cluster
from regdiag.commands.outliers.findings import FlaggedRows
from regdiag.commands.outliers.refitting import describe_refit, describe_sensitivity
from regdiag.commands.outliers.rows import row_batch, row_records, rows_table
from regdiag.commands.shared.describing import heading_facts, model_warnings, opening_fields
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, Workspace
from regdiag.design.lookup import positions_of
from regdiag.design.sample import Sample, rows_at
from regdiag.engine.plans import together
from regdiag.errors import UserError
from regdiag.estimation.absorb.absorption import APPROXIMATE_LEVERAGES
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.result import estimate
from regdiag.estimation.tables import coefficient_records
from regdiag.figures import Figure
from regdiag.formatting import count
from regdiag.influence.masking import Masking, find_masking, why_unchecked
from regdiag.influence.measures import Limits, RowFlags
from regdiag.influence.pivotal import unexplained
from regdiag.influence.ranking import MOST_FLAGGED_LISTED, extremes, listed_rows
from regdiag.influence.sensitivity import most_removed
from regdiag.language.equations import coefficient_index
from regdiag.mentions import option
from regdiag.numerics.arrays import Ints
from regdiag.options import OutliersOptions
from regdiag.report import Findings, LazyTable, Notice, Paragraph, Report, Section, Snippet
from regdiag.traits import Trait

_DEFAULT_TOP = 10
_MOST_COLUMNS = 400  # for the resistant fit; more than `test` allows, since here it is what the user came for
_ADVICE = "Check the flagged rows for mistakes. Keep those that are right, and report any result that depends on them."


def run(data: Data, options: OutliersOptions, workspace: Workspace) -> Report:
    """Measure every row, flag some, and fit again without them."""
    request = Request(data, options)
    sample = workspace.load(data, request.model_text(), request.reading, options.chunk_rows, examines_rows=True)
    named = _named_positions(sample, options.without)
    estimation = sample.run(estimate(sample, request.estimator), "Fitting")
    fit, limits, spec = estimation.fit, Limits(options.cook or 1.0, request.alpha), sample.design.spec
    focus = None
    if options.sensitivity is not None:
        focus = coefficient_index(options.sensitivity, fit.names, option("sensitivity"))
    resisting = together(
        find_masking(fit, request.seed, most_columns=_MOST_COLUMNS),
        estimation.rejected(),
    )
    estimates, found, (masking, rejected) = sample.run(
        together(estimation.estimates(), extremes(fit, limits), resisting), "Measuring rows"
    )
    masked = masking if masking and masking.is_beyond_chance else None
    far = None if masked else far_cluster(request, sample, estimation)
    masked_positions = masked.positions if masked else _no_rows()
    flags = RowFlags(fit, limits, {"masked": masked_positions, "rejected": rejected})
    # A row that the fit rejects has no Cook's distance to speak of.
    rank_by = options.rank_by or ("residual" if estimation.has(Trait.REJECTS_ROWS) else "cook")
    top = _DEFAULT_TOP if options.top is None else options.top
    (positions, counts), pivotal = sample.run(
        together(listed_rows(flags, top, rank_by), unexplained(fit, found.pivotal)), "Measuring rows"
    )
    listed = sample.run(rows_at(positions), "Measuring rows")
    records, flagged = row_records(flags, listed, spec), counts["any"]
    document = {
        **opening_fields(sample, estimation, estimates),
        "coefficients": coefficient_records(estimates, request.level),
        "rows": records,
        "flagged": flagged,
        "masked": _masked_fields(sample, fit, masked) if masked else None,
        "far_cluster": far and {"conditions": far.conditions, "share": far.share, "p_value": far.found.p_value},
    }
    flagged_rows = FlaggedRows(sample, flags, listed, counts, far)
    findings = flagged_rows.findings(masking, why_unchecked(fit, _MOST_COLUMNS), is_alone_in_category=not len(pivotal))
    sections: list[Section] = [Findings(findings)]
    if records and workspace.wants_sections:
        sections.append(rows_table(records, listed, spec, "leverage" if fit.is_exact else rank_by, counts))

    is_asked = len(named) > 0
    suspects = named if is_asked else np.unique(np.concatenate([found.influential, masked_positions, pivotal]))
    worst = _no_rows() if found.worst is None else np.array([found.worst])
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
    if masked and estimation.has(Trait.ORDINARY) and not fit.within:
        cov = options.serial_cov
        sections.append(Snippet("Next", request.suggest("fit", resistant=True, cov=cov)))
    elif far:
        sections.append(Snippet("Next", request.suggest("test")))
    elif focus is None and document["refit"] and (term := _most_moved(document["refit"]["coefficients"], fit)):
        sections.append(Snippet("Next", request.suggest("outliers", sensitivity=term)))

    figures: Sequence[Figure] = ()
    figures_note = ""
    if workspace.wants_figures:
        from regdiag.commands.outliers.figures import outliers_figures

        figures, figures_note = outliers_figures(sample, estimation, limits, masked, request.seed)
    warnings = model_warnings(sample, estimates)
    if fit.within and not fit.within.has_exact_leverages:
        warnings.append(Notice("approximate-leverages", APPROXIMATE_LEVERAGES))
    batch = partial(row_batch, flags, next(iter(spec.labels), None))
    every_row = LazyTable("rows", lambda: sample.blocks.stream(batch, "Writing rows"))
    return Report(
        "outliers",
        options.formula,
        heading_facts(sample, estimation, estimates),
        document,
        sections,
        "rows",
        warnings,
        figures,
        figures_note,
        gate=f"{count(flagged, 'row')} flagged" if flagged and options.fail_on else "",
        attachments={options.rows: every_row} if options.rows else {},
    )


def _no_rows() -> Ints:
    return np.zeros(0, dtype=np.int64)


def _named_positions(sample: Sample, lists: Sequence[str]) -> Ints:
    """A label with a comma in it goes in double quotes."""
    lines = [text.replace("\n", ",").replace("\r", ",") for text in lists]
    values = [value.strip() for row in csv.reader(lines, skipinitialspace=True) for value in row if value.strip()]
    if lists and not values:
        raise UserError(f"{option('without')} names no row.")
    return positions_of(sample, values, option("without")) if values else _no_rows()


def _masked_fields(sample: Sample, fit: RegressionFit, masked: Masking) -> dict[str, Any]:
    rows = sample.run(rows_at(masked.positions[:MOST_FLAGGED_LISTED]), "Finding rows").frame.rows
    estimates = zip(fit.names, masked.coefficients.tolist(), strict=True)
    return {
        "rows": np.sort(rows),
        "count": len(masked.positions),
        "coefficients": [{"term": name, "estimate": value} for name, value in estimates],
    }


def _most_moved(coefficients: Sequence[dict[str, Any]], fit: RegressionFit) -> str | None:
    slopes = coefficients[fit.model.layout.intercept :]
    shifts = {slope["term"]: abs(slope["shift_in_se"]) for slope in slopes if abs(slope["shift_in_se"]) > 0}
    return max(shifts, key=shifts.__getitem__, default=None) if most_removed(fit.n) else None
