"""Labels that differ only in case, or by a no-break space, which nobody can see."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regdiag.engine.dataset import Dataset
from regdiag.errors import UserError
from regdiag.formatting import count, quoted
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats
from regdiag.numerics.arrow import Texts, texts, to_floats
from regdiag.sources.cells.profile import Cells
from regdiag.sources.frame import Field, Frame

Tally = tuple[Texts, Floats]


def settle_case(frames: Dataset[Frame], field: Field, owner: str, fold: bool) -> tuple[Dataset[Frame], dict[str, str]]:
    """The frames with the commonest spelling of each label, and the spellings that it replaced."""
    labels, counts = _merged(frames.stream(partial(_tally, field), "Comparing labels"))
    alike = Cells(pc.utf8_lower(pc.replace_substring(labels, "\xa0", " "))).distinct()
    codes = alike.by_row(np.arange(len(alike.values)))
    groups: dict[int, list[tuple[int, str]]] = {}
    for index in np.flatnonzero(alike.by_row(alike.counts) > 1):
        key = int(codes[index])
        groups.setdefault(key, []).append((int(counts[index]), labels[index].as_py()))
    respelt = {}
    for group in groups.values():
        (most, commonest), *others = sorted(group, key=lambda tally: ("\xa0" in tally[1], -tally[0], tally[1]))
        visible = [tally for tally in others if tally[1].split() != commonest.split()]
        if visible and not fold:
            fewer, other = visible[0]
            raise UserError(
                f"{owner}: {quoted(field.name)} holds {quoted(commonest)} ({count(most, 'row')}) and {quoted(other)} "
                f"({count(fewer, 'row')}), which differ only in case. "
                f"Add {option('case', 'fold')} to merge them, or {option('case', 'keep')}."
            )
        respelt.update({other: commonest for _, other in others})
    if respelt:
        frames = frames.map(partial(_respell, field, texts(respelt), texts(respelt.values())))
    return frames, respelt


def _tally(field: Field, frame: Frame) -> Tally:
    counted = frame.columns[field].drop_null().value_counts()
    return counted.field("values"), to_floats(counted.field("counts"))


def _merged(tallies: Iterator[Tally]) -> Tally:
    def merge(waiting: list[Tally]) -> Tally:
        cells = Cells(pa.concat_arrays([labels for labels, _ in waiting])).distinct()
        codes = cells.by_row(np.arange(len(cells.values)))
        return cells.values, np.bincount(codes, np.concatenate([counts for _, counts in waiting])).astype(float)

    waiting: list[Tally] = [(texts([]), np.empty(0))]
    added = 0
    for tally in tallies:
        waiting.append(tally)
        added += len(tally[0])
        if added > max(1 << 18, len(waiting[0][0])):
            waiting, added = [merge(waiting)], 0
    return merge(waiting)


def _respell(field: Field, rare: Texts, common: Texts, frame: Frame) -> Frame:
    labels = frame.columns[field]
    return Frame({**frame.columns, field: pc.coalesce(common.take(pc.index_in(labels, rare)), labels)}, frame.rows)
