"""What makes a report a record: which rows of which file, and how the gate fell."""

import hashlib
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from regdiag.errors import UserError
from regdiag.estimation.tables import coefficient_table
from regdiag.formatting import count
from regdiag.options import ModelOptions
from regdiag.prediction.saving import sealed
from regdiag.records import replace
from regdiag.report import Report, Table

_DROPPED = {
    "filtered": "by the filter",
    "missing": "for a missing value",
    "zero_weight": "for a weight of zero",
    "singleton": "alone in a level",
    "all_zero": "in a level of zero counts",
    "separated": "as zeros that the effects predict",
    "always_treated": "with no untreated row to impute from",
}
_MOST_TABLES = 100


def for_the_record(report: Report, options: ModelOptions, paths: Iterable[str]) -> Report:
    """With the particulars that the page lists. `paths` are the files that were read."""
    checksums = {path: _sha256(path) for path in paths if os.path.isfile(path)}
    documents = [make().document for make in report.members.reports] if report.members else [report.document]
    data = [document["data"] for document in documents if "data" in document]
    first, document = data[0], report.document
    # A saved fit's data were not read now. A file of that name may be the new rows, and may have grown since.
    own = [path for path in checksums if options.formula and os.path.abspath(path) == os.path.abspath(first["source"])]
    digest = checksums[own[0]] if own else first.get("sha256")
    if own and not report.members:
        document = document | {"data": first | {"sha256": digest}}
        document = sealed(document) if "checksum" in document else document

    is_set = bool(report.members)
    particulars = {
        "Data": first["source"],
        "SHA-256": digest,
        "Rows": f"{first['rows_read']:,} read" if is_set else _rows(first),
        "Period": _period(data, is_rolling=getattr(options, "has_windows", False)),
        "Filter": (options.where if is_set and options.formula else first.get("where")) or "none",
    }
    if new := [document["new_data"] for document in documents if "new_data" in document]:
        particulars["New rows"] = new[0]["source"] if is_set else f"{new[0]['source']}; {new[0]['rows_used']:,} checked"
        particulars["Their period"] = _period(new)
    particulars |= {f"SHA-256 of {path}": checksum for path, checksum in checksums.items() if path not in own}
    if report.command in ("test", "outliers"):
        particulars["Gate"] = _gate(report, getattr(options, "fail_on", None))
    known = {label: value for label, value in particulars.items() if value}
    return replace(
        report, document=document, particulars=known, appendix=[*report.appendix, *_coefficients(report, options)]
    )


def _period(data: Sequence[Mapping[str, Any]], *, is_rolling: bool = False) -> str | None:
    """Of one model or many, given the `data` of each."""
    periods = [(fields.get("first_time"), fields.get("last_time")) for fields in data]
    first, last = periods[0][0], periods[-1 if is_rolling else 0][1]
    differ = "" if is_rolling or len(set(periods)) == 1 else " for the first model; others differ"
    return first and f"{first} to {last}{differ}"


def _sha256(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def _rows(data: Mapping[str, Any]) -> str:
    causes = [f"{rows:,} {_DROPPED.get(cause, cause)}" for cause, rows in data["dropped"].items() if rows]
    used = f"{data['rows_used']:,} used of {count(data['rows_read'], 'row')}"
    return f"{used}; left out: {', '.join(causes)}" if causes else used


def _gate(report: Report, fail_on: Any) -> str:
    if not fail_on:
        return "none was set"
    conditions = fail_on if isinstance(fail_on, str) else ", ".join(fail_on)
    return f"FAILED on {conditions}: {report.gate}" if report.gate else f"passed, set to fail on {conditions}"


def _coefficients(report: Report, options: ModelOptions) -> list[Table]:
    """For the commands whose screen leaves them out."""
    if report.command not in ("test", "outliers"):
        return []
    members = (
        zip(report.members.names, report.members.reports, strict=True) if report.members else [("", lambda: report)]
    )
    tables = []
    for name, make in list(members)[:_MOST_TABLES]:
        document = make().document
        if records := document.get("coefficients"):
            numbers = [
                {key: math.nan if value is None else value for key, value in record.items()} for record in records
            ]
            is_normal = document["model"].get("df_inference", 0) in (None, math.inf)  # which version 1 lacks
            table = coefficient_table(numbers, options.confidence_level, is_normal=is_normal)
            tables.append(replace(table, title=f"Coefficients: {name}") if name else table)
    return tables
