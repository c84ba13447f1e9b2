"""Rows with their measures and flags: as JSON records, as a table for the screen, and as a file."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from regdiag.design.blocks import Block
from regdiag.design.lookup import labels_of
from regdiag.design.spec import ModelSpec
from regdiag.influence.measures import RowFlags, dfbetas, measures
from regdiag.influence.ranking import MOST_FLAGGED_LISTED
from regdiag.mentions import option
from regdiag.numerics.arrays import Ints
from regdiag.numerics.arrow import from_numpy, texts
from regdiag.report import Cell, Column, Table, Verbatim
from regdiag.sources.frame import Field

_LETTERS = {"influential": "I", "outlier": "O", "fixes-coefficient": "F", "masked": "M", "rejected": "R"}
_MEANINGS = {"fixes-coefficient": "fixes a coefficient"}
_RANKINGS = {"cook": "Cook's distance", "residual": "studentized residual", "leverage": "leverage"}
_MEASURES = {
    "observed": Column("observed"),
    "fitted": Column("fitted"),
    "studentized": Column("stud. t", "statistic"),
    "leverage": Column("leverage"),
    "cooks_distance": Column("Cook's D"),
}


def row_records(flags: RowFlags, rows: Block, spec: ModelSpec) -> list[dict[str, Any]]:
    """The JSON's `rows`."""
    if not len(rows):
        return []
    fit, (combinations, codes) = flags.fit, _coded(flags, rows)
    columns = {
        "row": rows.frame.rows.tolist(),
        "id": labels_of(spec, rows.frame),
        **{name: values.tolist() for name, values in measures(fit, rows).items()},
        "dfbetas": [dict(zip(fit.names, shifts, strict=True)) for shifts in dfbetas(fit, rows).tolist()],
        "flags": [list(combinations[code]) for code in codes.tolist()],
    }
    return Verbatim(dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True))


def row_batch(flags: RowFlags, label: Field | None, block: Block) -> pa.RecordBatch:
    """A block's part of the file of every row."""
    fit, (combinations, codes) = flags.fit, _coded(flags, block)
    shifts = zip(fit.names, dfbetas(fit, block).T, strict=True)
    numbers = measures(fit, block) | {f"dfbetas.{name}": values for name, values in shifts}
    columns = {
        "row": from_numpy(block.frame.rows),
        **({"id": block.frame.columns[label]} if label else {}),
        **{name: from_numpy(values, ~np.isfinite(values)) for name, values in numbers.items()},
        "flags": texts([";".join(names) for names in combinations]).take(from_numpy(codes)),
    }
    return pa.RecordBatch.from_arrays(list(columns.values()), names=list(columns))


def rows_table(
    records: Sequence[dict[str, Any]], rows: Block, spec: ModelSpec, rank_by: str, counts: Counter[str]
) -> Table:
    """`counts` says how many of all the rows have each flag."""
    columns: dict[Column, Sequence[Cell]] = {Column("row", "integer"): [record["row"] for record in records]}
    if spec.unit and spec.model_text.id is None:
        columns[Column("unit", "text")] = rows.frame.columns[spec.unit].to_pylist()
    if any(record["id"] is not None for record in records):
        columns[Column("id", "text")] = [record["id"] for record in records]
    columns |= {column: [record[key] for record in records] for key, column in _MEASURES.items()}
    columns[Column("flags", "text")] = ["".join(map(_LETTERS.__getitem__, record["flags"])) for record in records]
    notes = []
    if used := [f"{letter} {_MEANINGS.get(flag, flag)}" for flag, letter in _LETTERS.items() if counts[flag]]:
        notes.append(f"{', '.join(used)}.")
    if counts["any"] > MOST_FLAGGED_LISTED:
        notes.append(f"{counts['any']:,} rows are flagged. For all of them, add {option('rows', placeholder='FILE')}.")
    return Table(f"Rows by {_RANKINGS[rank_by]}", list(columns), Verbatim(zip(*columns.values(), strict=True)), notes)


def _coded(flags: RowFlags, block: Block) -> tuple[list[list[str]], Ints]:
    """Every combination of flags, and which of them each row has."""
    marks = flags(block)
    combinations = [[name for bit, name in enumerate(marks) if code >> bit & 1] for code in range(1 << len(marks))]
    return combinations, 2 ** np.arange(len(marks)) @ np.array(list(marks.values()))
