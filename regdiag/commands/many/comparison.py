"""Fits side by side: the table that papers print, and one long table of all the coefficients."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from regdiag.commands.fit.anova import term_columns
from regdiag.commands.fit.report import csv_records
from regdiag.commands.many.members import Member
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import name_of
from regdiag.formatting import count
from regdiag.mentions import CommandCall, mention
from regdiag.numerics.arrow import from_numpy, texts
from regdiag.options import FitOptions
from regdiag.report import Bracketed, Cell, Column, LazyTable, Records, Report, Section, Snippet, Starred, Table

_MOST_COLUMNS = 6
_LONGEST_HEADING = 16
_MOST_ROWS = 1_000
_MOST_WINDOWS = 20
_MOST_TERMS = 12
_MODELS_AT_ONCE = 8_192

Cells: TypeAlias = Callable[[Member, str], tuple[Cell, Cell]]
"""A term's estimate and error."""
Footers: TypeAlias = dict[str, Callable[[Member], Cell]]


def comparison_sections(members: Sequence[Member], request: Request[Any], example: Report) -> list[Section]:
    """A column for each of a few models, or a row for each of many."""
    options = request.options
    footers: Footers = {"n": lambda member: member.n}
    if example.document["model"]["clusters"]:
        footers["clusters"] = lambda member: " × ".join(map(str, member.clusters)) or None
    footers["R²" if "r_squared" in example.document["summary"] else "pseudo-R²"] = _r_squared
    cells = partial(_cells, stars=options.stars)
    notes = ["Standard errors are in brackets." + (f" {Starred.NOTE}" if options.stars else "")]
    if options.absorb:
        notes.append(f"Every model has fixed effects for {options.absorb}.")
    if options.has_windows:
        shown, heading = _spread_out(members, notes), "model / last time" if members[0].parts[1:] else "last time"
        return [_by_row(shown, heading, cells, footers, notes), *_asked_for(shown, options)]
    if len(members) > _MOST_ROWS:
        notes.append(f"These are the first {_MOST_ROWS:,} of {len(members):,} models. CSV and JSON have them all.")
    if len(members) <= _MOST_COLUMNS:
        table = _by_column(members, cells, footers, notes)
    else:
        table = _by_row(members[:_MOST_ROWS], options.by or "model", cells, footers, notes)
    settings = options.shared | {"by": options.by}
    check = CommandCall("test", name_of(request.data), options.formula, settings, options.other_formulas)
    return [table, *_asked_for(members[:_MOST_ROWS], options), Snippet("Next", mention(check))]


def _asked_for(members: Sequence[Member], options: FitOptions) -> Iterator[Table]:
    """What `anova`, `estimate` and `omit` add to a single fit, with a row for each model and item."""
    if options.anova:
        fitted = [member for member in members if not member.error]
        is_normal = any(math.isinf(member.report().document["model"]["df_inference"]) for member in fitted[:1])
        yield _records(members, "terms", "Terms", term_columns(is_normal))
    if options.estimate:
        columns = {"name": Column("name", "text"), "estimate": Column("estimate"), "std_error": Column("std error")}
        yield _records(members, "estimates", "Functions of the coefficients", columns | {"p_value": Column("p", "p")})
    if options.omit is not None:
        columns = {"term": Column("term", "text"), **{key: Column(key) for key in ("long", "short", "bias")}}
        yield _records(members, "omitted", f"Leaving out {options.omit}", columns)


def _records(members: Sequence[Member], field: str, title: str, columns: Mapping[str, Column]) -> Table:
    rows = [
        [member.name, *(record[key] for key in columns)]
        for member in members
        for record in member.report().document.get(field, ())
    ]
    return Table(title, [Column("model", "text"), *columns.values()], rows)


def terms_of(members: Sequence[Member]) -> list[str]:
    """Of any of them, in order of first appearance."""
    return list(dict.fromkeys(term for member in members for term in member.terms))


def _by_column(members: Sequence[Member], cells: Cells, footers: Footers, notes: list[str]) -> Table:
    headings = [member.name for member in members]
    if max(map(len, headings)) > _LONGEST_HEADING:
        notes = [*(f"({place}) {name}" for place, name in enumerate(headings, 1)), *notes]
        headings = [f"({place})" for place in range(1, len(members) + 1)]
    rows: list[list[Cell]] = []
    for term in terms_of(members):
        estimates, errors = zip(*(cells(member, term) for member in members), strict=True)
        rows += [[term, *estimates], ["", *errors]]
    rows += [[label, *map(footer, members)] for label, footer in footers.items()]
    return Table("", [Column("", "text"), *map(Column, headings)], rows, notes, footer_rows=len(footers))


def _by_row(members: Sequence[Member], heading: str, cells: Cells, footers: Footers, notes: list[str]) -> Table:
    terms = terms_of(members)
    if len(terms) > _MOST_TERMS:
        notes = [*notes, f"These are the first {_MOST_TERMS} of {len(terms):,} terms. CSV and JSON have them all."]
        terms = terms[:_MOST_TERMS]
    rows: list[list[Cell]] = []
    for member in members:
        estimates, errors = zip(*(cells(member, term) for term in terms), strict=True) if terms else ((), ())
        rows.append([member.name, *estimates, *(footer(member) for footer in footers.values())])
        if not member.error:
            rows.append(["", *errors, *[""] * len(footers)])
    columns = [Column(heading, "text"), *map(Column, terms), *map(Column, footers)]
    return Table("", columns, rows, notes)


def _spread_out(windows: Sequence[Member], notes: list[str]) -> Sequence[Member]:
    """Evenly spaced ones of each series, with its first and last."""
    series: dict[tuple[str, ...], list[Member]] = {}
    for member in windows:
        series.setdefault(member.parts[:-1], []).append(member)
    of_each = max(2, _MOST_WINDOWS // len(series))
    shown = [
        members[place]
        for members in series.values()
        for place in np.unique(np.linspace(0, len(members) - 1, of_each).round().astype(int))
    ][:_MOST_ROWS]
    if len(shown) < len(windows):
        notes.append(f"These are {len(shown):,} of {count(len(windows), 'window')}. CSV and JSON have them all.")
    return shown


def _cells(member: Member, term: str, *, stars: bool) -> tuple[Cell, Cell]:
    if term not in member.terms:
        return None if member.error else "", ""
    estimate, error = member.get("estimate", term), Bracketed(member.get("std_error", term))
    return Starred.of(estimate, member.get("p_value", term)) if stars else estimate, error


def _r_squared(member: Member) -> Cell:
    return None if math.isnan(member.r_squared) else f"{member.r_squared:z.3f}"


def coefficient_rows(members: Sequence[Member], options: FitOptions) -> LazyTable | Records:
    """One for each model and term. A model that could not be fitted has one, with its error."""
    if options.adds_records:
        return Records(partial(_records_for_csv, members))
    return LazyTable("", partial(_batches, members))


def _records_for_csv(members: Sequence[Member]) -> Iterator[dict[str, Any]]:
    for member in members:
        records = [{"term": "", "error": member.error}] if member.error else csv_records(member.report().document)
        yield from ({"name": member.name, **record} for record in records)


def _batches(members: Sequence[Member]) -> Iterator[pa.RecordBatch]:
    keys = list(dict.fromkeys(key for keys in {tuple(member.keys): None for member in members} for key in keys))
    has_errors = any(member.error for member in members)
    for first in range(0, len(members), _MODELS_AT_ONCE):
        some = members[first : first + _MODELS_AT_ONCE]
        owners = from_numpy(np.repeat(np.arange(len(some)), [len(member.terms) or 1 for member in some]))
        values = np.hstack([_values(member, keys) for member in some])
        columns = {
            "name": texts(member.name for member in some).take(owners),
            "term": texts(term for member in some for term in member.terms or [""]),
        }
        for key, line in zip(keys, values, strict=True):
            columns[key] = from_numpy(line == 1 if key == "significance_depends" else line, ~np.isfinite(line))
        if has_errors:
            columns["error"] = texts(member.error for member in some).take(owners)
        yield pa.RecordBatch.from_arrays(list(columns.values()), names=list(columns))


def _values(member: Member, keys: list[str]) -> Any:
    if member.keys == keys:
        return member.values
    values = np.full((len(keys), len(member.terms) or 1), np.nan)
    for key, line in zip(member.keys, member.values, strict=True):
        values[keys.index(key)] = line
    return values
