"""Reading the first rows of the columns that may give the rows a time order or groups. It never raises an error."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from regdiag.design.sample import Sample, rows_at
from regdiag.engine.gather import gather
from regdiag.engine.plans import Plan
from regdiag.engine.threads import Threads
from regdiag.errors import UserError
from regdiag.numerics.arrow import to_ints
from regdiag.sources.frame import Field, Frame, Kind, Role
from regdiag.sources.source import Source
from regdiag.verdicts.subsample import MOST_ROWS, Subsample
from regdiag.verdicts.unused import NAMED_AS_TIME, UnusedColumn, UnusedColumns

_MOST_COLUMNS = 100
_FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*(e[-+]?\d+)?")


class ColumnReader:
    """Each column is read once, however many models ask for it."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._columns: dict[str, UnusedColumn | None] = {}

    def beside(self, sample: Sample, rows: Subsample) -> Plan[UnusedColumns | None]:
        """The columns that are complete in those of the first rows that the model uses."""
        spec, resolve = sample.design.spec, self._source.resolve
        absorbed = {resolve(fields[0].name) for fields in spec.absorbed if len(fields) == 1}
        used = {name: name in absorbed for field in spec.used_fields if (name := resolve(field.name))}
        names = [name for name in self._source.columns if used.get(name, True) or NAMED_AS_TIME.search(name)]
        self._read([name for name in names if name not in self._columns][:_MOST_COLUMNS])
        if not (columns := [column for name in names if (column := self._columns.get(name))]):
            return None
        if sample.rows_read > MOST_ROWS:
            first = yield from gather(lambda block: block.positions[block.frame.rows <= MOST_ROWS])
            if len(first) < 2 * rows.fit.basis.rank + 10:
                return None
            rows = Subsample(spec, rows.fit, (yield from rows_at(first)))
        places = rows.block.frame.rows - 1
        complete = [each.at(places) for each in columns if places.max() < len(each.codes)]
        return UnusedColumns(rows, [each for each in complete if (each.codes >= 0).all()], used)

    def _read(self, names: Collection[str]) -> None:
        self._columns |= dict.fromkeys(names)
        with suppress(UserError):
            cells = self._source.first_cells(list(names))
            wanted = [
                name for name in names if NAMED_AS_TIME.search(name) or not any(map(_FRACTION.fullmatch, cells[name]))
            ]
            self._columns |= (
                {each.name: each for each in _typed(self._source.head(wanted, MOST_ROWS))} if wanted else {}
            )


def _typed(head: Source) -> Iterator[UnusedColumn]:
    with Threads(1, 1 << 30) as runner:

        def load(field: Field) -> tuple[Any, Kind]:
            loaded = head.load([field], runner)
            return Frame.joined(list(loaded.frames.stream(lambda frame: frame, ""))).columns[field], loaded.types[
                field
            ].kind

        for name in head.columns:
            try:
                numbers, kind = load(Field(name, Role.TIME))
                codes = np.where(~np.isfinite(numbers), -1, np.unique(numbers, return_inverse=True)[1])
                yield UnusedColumn(name, codes, numbers, kind is Kind.DATE)
            except UserError:
                with suppress(UserError):
                    labels, _ = load(Field(name, Role.GROUP))
                    yield UnusedColumn(name, to_ints(labels.dictionary_encode().indices), None)
