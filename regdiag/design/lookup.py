"""Rows by what users call them: a label, a time or a row number."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.sample import Sample
from regdiag.design.spec import ModelSpec
from regdiag.engine.gather import gather
from regdiag.engine.plans import Plan, all_of, total
from regdiag.errors import UserError
from regdiag.formatting import quoted
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, Ints
from regdiag.numerics.arrow import positions, texts
from regdiag.sources.cells.numbers import numbers_in
from regdiag.sources.cells.times import parse_time
from regdiag.sources.cells.typed_times import ZONE
from regdiag.sources.frame import Field, Frame, Kind, Role


def labels_of(spec: ModelSpec, frame: Frame) -> list[str | None]:
    labels: list[str | None] = [None] * len(frame)
    return frame.columns[spec.labels[0]].to_pylist() if spec.labels else labels


def names_of(spec: ModelSpec, frame: Frame) -> list[str]:
    """For sentences. A time names one row, but an id may be shared by many, so it comes with the row's number."""

    def name(label: str | None, row: int, unit: str | None) -> str:
        if unit is not None and spec.unit and spec.model_text.id is None:
            shown = f"{spec.unit.name} {unit}" if unit.isdigit() else unit
            return f"{shown} (row {row})" if label is None else f"{shown}, {label} (row {row})"
        if label is None:
            return f"row {row}"
        shown = f"{spec.labels[0].name} {label}" if label.isdigit() else label
        return shown if spec.model_text.id in (None, spec.model_text.time) else f"{shown} (row {row})"

    units = frame.columns[spec.unit].to_pylist() if spec.unit else [None] * len(frame)
    return list(map(name, labels_of(spec, frame), frame.rows.tolist(), units))


def positions_of(sample: Sample, values: Sequence[str], asker: str) -> Ints:
    """A label that several rows share stands for all of them. `asker` mentions the option that gave them."""
    numbers = _row_numbers(sample, values, asker)
    wanted = np.unique(np.concatenate(numbers))

    def used(block: Block) -> Ints:
        return np.column_stack([block.frame.rows, block.positions])[_places(block.frame.rows, wanted) >= 0]

    found = sample.run(gather(used), "Finding rows")
    used_rows = set(found[:, 0].tolist())
    for value, rows in zip(values, numbers, strict=True):
        if used_rows.isdisjoint(rows.tolist()):
            raise UserError(
                f"{asker}: {quoted(value)} is already left out, by {option('where')}, a missing value or its weight."
            )
    return found[:, 1].astype(np.int64)


def rows_through(sample: Sample, value: str, asker: str) -> int:
    """How many of the rows used come no later than this row, or this date."""
    time = sample.design.spec.time
    if time is None:
        last = _row_numbers(sample, [value], asker)[0].max()
        return sample.run(total(lambda block: int((block.frame.rows <= last).sum())))
    field, moment = _as_time(sample, value, time)
    if moment is None or sample.design.codebook.types[field].kind is not Kind.DATE:
        field, rows = time, _row_numbers(sample, [value], asker)[0]
        moment = sample.unmasked.run(gather(lambda frame: frame.columns[time][np.isin(frame.rows, rows)])).max()
    return sample.run(total(lambda block: int((block.frame.columns[field] <= moment).sum())))


def _as_time(sample: Sample, value: str, time: Field) -> tuple[Field, float | None]:
    """The column to compare the value with, and the value in its units, or None if it is no time of that column."""
    spec, types = sample.design.spec, sample.design.codebook.types
    if not np.isnan(numbers_in(texts([value]), ".")[0]):
        return time, None if types[time].kind is Kind.DATE else parse_time(value, None)
    field = time if re.search(ZONE, value) or spec.dates is None else spec.dates
    return field, parse_time(value, spec.model_text.day_order) if types[field].kind is Kind.DATE else None


def _row_numbers(sample: Sample, values: Sequence[str], asker: str) -> list[Ints]:
    """Dropped rows are searched too, or the label of one might be taken for another row's number."""
    spec = sample.design.spec
    numbers: dict[str, Ints] = {}
    for field in [*spec.labels, *filter(None, [spec.time])]:
        if open_values := list(dict.fromkeys(value for value in values if value not in numbers)):
            plan = _labelled(field, open_values) if field.role is Role.LABEL else _timed(sample, field, open_values)
            numbers |= sample.unmasked.run(plan, "Finding rows")
    for value in values:
        if value not in numbers:
            if not (value.isdecimal() and len(value) < 19 and 1 <= int(value) <= sample.rows_read):
                known = f"a value of {spec.labels[0].name} nor " if spec.labels else ""
                hint = "" if known else f" To name rows by a label, add {option('id', placeholder='COLUMN')}."
                raise UserError(
                    f"{asker}: {quoted(value)} is {'neither' if known else 'not'} {known}a row number "
                    f"from 1 to {sample.rows_read:,}.{hint}"
                )
            numbers[value] = np.array([int(value)])
    return [numbers[value] for value in values]


def _labelled(field: Field, values: Sequence[str]) -> Plan[dict[str, Ints]]:
    wanted = texts(values)
    found = yield from _rows_by_place(lambda frame: positions(frame.columns[field], wanted))
    return {values[place]: rows for place, rows in found.items()}


def _timed(sample: Sample, time: Field, values: Sequence[str]) -> Plan[dict[str, Ints]]:
    """Two values may spell one time."""
    moments = {value: found for value in values if (found := _as_time(sample, value, time))[1] is not None}

    def search(field: Field) -> Plan[dict[str, Ints]]:
        asked = {value: moment for value, (column, moment) in moments.items() if column == field}
        wanted = np.unique(np.array(list(asked.values()), dtype=float))
        found = yield from _rows_by_place(lambda frame: _places(frame.columns[field], wanted))
        rows = {wanted[place]: value for place, value in found.items()}
        return {value: rows[moment] for value, moment in asked.items() if moment in rows}

    parts = yield from all_of([search(field) for field in {field for field, _ in moments.values()}])
    return {value: rows for part in parts for value, rows in part.items()}


def _rows_by_place(places: Callable[[Frame], Ints]) -> Plan[dict[int, Ints]]:
    """One scan serves every value. `places` says which value each row has, or -1."""

    def pairs(frame: Frame) -> Ints:
        found = places(frame)
        return np.column_stack([found, frame.rows])[found >= 0]

    found = yield from gather(pairs)
    found = found[np.argsort(found[:, 0], kind="stable")]
    distinct, starts = np.unique(found[:, 0], return_index=True)
    return dict(zip(distinct.tolist(), np.split(found[:, 1], starts)[1:], strict=True))


def _places(values: Floats | Ints, rising: Floats | Ints) -> Ints:
    places = np.minimum(np.searchsorted(rising, values), len(rising) - 1)
    return np.where(rising[places] == values, places, -1)
