"""Rows by what users call them: a label, a time or a row number."""

from collections.abc import Sequence

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.sample import Sample
from regdiag.design.statement import Statement
from regdiag.engine.gather import gather
from regdiag.engine.plans import Plan, all_of, total
from regdiag.errors import UserError
from regdiag.numerics.arrays import Bools, Ints
from regdiag.numerics.arrow import positions
from regdiag.phrasing import quoted
from regdiag.sources.frame import Field, Frame, Kind, Role
from regdiag.sources.times import parse_time


def labels_of(statement: Statement, frame: Frame) -> list[str | None]:
    labels: list[str | None] = [None] * len(frame)
    return frame.columns[statement.labels[0]].to_pylist() if statement.labels else labels


def names_of(statement: Statement, frame: Frame) -> list[str]:
    """For sentences. A time names one row, but an id may be shared by many, so it comes with the row's number."""

    def name(label: str | None, row: int) -> str:
        if label is None:
            return f"row {row}"
        shown = f"{statement.labels[0].name} {label}" if label.isdigit() else label
        return shown if statement.spec.id in (None, statement.spec.time) else f"{shown} (row {row})"

    return list(map(name, labels_of(statement, frame), frame.rows.tolist()))


def positions_of(sample: Sample, values: Sequence[str], option: str) -> Ints:
    """A label that several rows share stands for all of them."""
    numbers = _row_numbers(sample, values, option)
    wanted = np.concatenate(numbers)

    def used(block: Block) -> Ints:
        return np.column_stack([block.frame.rows, block.positions])[np.isin(block.frame.rows, wanted)]

    found = sample.run(gather(used), "Finding rows")
    for value, rows in zip(values, numbers, strict=True):
        if not np.isin(rows, found[:, 0]).any():
            raise UserError(
                f"{option}: {quoted(value)} is already left out, by --where, a missing value or its weight."
            )
    return found[:, 1].astype(np.int64)


def rows_through(sample: Sample, value: str, option: str) -> int:
    """How many of the rows used come no later than this row, or this date."""
    time = sample.design.statement.time
    if time is None:
        last = _row_numbers(sample, [value], option)[0].max()
        return sample.run(total(lambda block: int((block.frame.rows <= last).sum())))
    moment = _as_time(sample, value)
    if moment is None or sample.design.codebook.types[time].kind is not Kind.DATE:
        rows = _row_numbers(sample, [value], option)[0]
        moment = sample.unmasked.run(gather(lambda frame: frame.columns[time][np.isin(frame.rows, rows)])).max()
    return sample.run(total(lambda block: int((block.frame.columns[time] <= moment).sum())))


def _as_time(sample: Sample, value: str) -> float | None:
    statement = sample.design.statement
    if statement.time is None:
        return None
    if sample.design.codebook.types[statement.time].kind is Kind.DATE and value.isdigit():
        return None
    return parse_time(value, statement.spec.day_order)


def _row_numbers(sample: Sample, values: Sequence[str], option: str) -> list[Ints]:
    """Dropped rows are searched too, or the label of one might be taken for another row's number."""
    statement = sample.design.statement

    def labelled(label: Field, value: str, frame: Frame) -> Bools:
        return positions(frame.columns[label], [value]) >= 0

    def search(value: str, field: Field) -> Plan[Ints]:
        if field.role is Role.LABEL:
            return gather(lambda frame: frame.rows[labelled(field, value, frame)])
        moment = _as_time(sample, value)
        return gather(lambda frame: frame.rows[frame.columns[field] == moment])

    numbers: dict[str, Ints] = {}
    for field in [*statement.labels, *filter(None, [statement.time])]:
        open_values = [value for value in values if value not in numbers]
        found = sample.unmasked.run(all_of([search(value, field) for value in open_values]), "Finding rows")
        numbers |= {value: rows for value, rows in zip(open_values, found, strict=True) if len(rows)}
    for value in values:
        if value not in numbers:
            if not (value.isdecimal() and len(value) < 19 and 1 <= int(value) <= sample.rows_read):
                known = f"a value of {statement.labels[0].name} nor " if statement.labels else ""
                hint = "" if known else " To name rows by a label, add --id COLUMN."
                raise UserError(
                    f"{option}: {quoted(value)} is {'neither' if known else 'not'} {known}a row number "
                    f"from 1 to {sample.rows_read:,}.{hint}"
                )
            numbers[value] = np.array([int(value)])
    return [numbers[value] for value in values]
