"""What makes a report a record: which rows of which file, and how the gate fell."""

import hashlib
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from regdiag.errors import UserError
from regdiag.options import ModelOptions
from regdiag.phrasing import count
from regdiag.prediction.saving import sealed
from regdiag.report import Report, Table
from regdiag.workflows.describing import coefficient_table

_DROPPED = {
    "filtered": "by the filter",
    "missing": "for a missing value",
    "zero_weight": "for a weight of zero",
    "singleton": "alone in a level",
    "all_zero": "in a level of zero counts",
}


def for_the_record(report: Report, options: ModelOptions, paths: Iterable[str]) -> Report:
    """With the particulars that the page lists. `paths` are the files that were read."""
    checksums = {path: _sha256(path) for path in paths if os.path.isfile(path)}
    documents = [each().document for each in report.members.reports] if report.members else [report.document]
    data = [each["data"] for each in documents if "data" in each]
    first, last = data[0], data[-1]
    own = [digest for path, digest in checksums.items() if os.path.abspath(path) == os.path.abspath(first["source"])]
    document = report.document
    if own and not report.members:
        document = document | {"data": first | {"sha256": own[0]}}
        document = sealed(document) if "checksum" in document else document

    particulars = {"Data": first["source"]}
    particulars |= {
        "SHA-256" if own == [*checksums.values()] else f"SHA-256 of {path}": each for path, each in checksums.items()
    }
    particulars["Rows"] = f"{first['rows_read']:,} read" if report.members else _rows(first)
    periods = {(each.get("first_time"), each.get("last_time")) for each in data}
    if first.get("first_time") and (len(periods) == 1 or getattr(options, "window", None)):
        particulars["Period"] = f"{first['first_time']} to {last['last_time']}"
    elif first.get("first_time"):
        particulars["Period"] = f"{first['first_time']} to {first['last_time']} for the first model; others differ"
    particulars["Filter"] = first.get("where", options.where) if not report.members else options.where
    particulars["Filter"] = particulars["Filter"] or "none"
    if report.command in ("test", "outliers"):
        particulars["Gate"] = _gate(report, getattr(options, "fail_on", None))
    return replace(report, document=document, particulars=particulars, appendix=_coefficients(report, options))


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
    for name, each in list(members)[:100]:
        if records := each().document.get("coefficients"):
            numbers = [{key: math.nan if value is None else value for key, value in each.items()} for each in records]
            table = coefficient_table(numbers, options.confidence_level)
            tables.append(replace(table, title=f"Coefficients: {name}") if name else table)
    return tables
