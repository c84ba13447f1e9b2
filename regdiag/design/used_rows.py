"""From the loaded columns to the rows that a model uses: ordered, lagged and masked."""

from functools import partial
from typing import NamedTuple

import numpy as np

from regdiag.design.effects import EffectLevels, with_effect_codes
from regdiag.design.lags import keyed, rows_of
from regdiag.design.mask import Mask, RowChoice, RowCounts
from regdiag.design.ordering import check_times, coded_unit
from regdiag.design.panel_calendar import PanelCalendar
from regdiag.design.row_index import IndexedRows, counts_periods, indexed
from regdiag.design.spec import ModelSpec
from regdiag.design.strata import with_stratum_sizes
from regdiag.engine.dataset import Dataset
from regdiag.errors import UserError
from regdiag.language.evaluate import Scope, evaluate
from regdiag.language.syntax import Node, fields_in
from regdiag.numerics.arrays import Bools
from regdiag.records import replace
from regdiag.report import Notice
from regdiag.sources.frame import Frame, Kind, Loaded
from regdiag.traits import Trait


class UsedRows(NamedTuple):
    frames: Dataset[Frame]
    sizes: list[int]
    """The rows in each frame."""
    row_counts: RowCounts
    effects: list[EffectLevels]
    history: Dataset[Frame]
    """The ordered rows before the mask. Of a long file, those of the series that the filter picks."""
    notices: list[Notice]
    calendar: PanelCalendar | None = None


def used_rows(spec: ModelSpec, loaded: Loaded, source: str, held_out: RowChoice | None = None) -> UsedRows:
    """Refuses a model that has no rows left."""
    index, mask = indexed(spec, loaded), Mask(spec, held_out, loaded.without_gaps)
    if spec.strata:
        clusters = spec.clusters or list(filter(None, [spec.unit]))
        index = index._replace(frames=with_stratum_sizes(index.frames, spec.strata, clusters))
    part_counts = list(index.frames.stream(mask.row_counts, "Counting rows"))
    row_counts, sizes = sum(part_counts, RowCounts()), [counts.used for counts in part_counts]
    apply = mask.for_gaps_seen(part_counts).apply
    frames = index.frames.expand_each(
        (lambda frame: [apply(frame)]) if counts.dropped else (lambda frame: [frame]) for counts in part_counts
    )
    notices = _time_notices(spec, loaded, index, frames) if row_counts.used else []
    effects: list[EffectLevels] = []
    if spec.absorbed and row_counts.used:
        is_positive = partial(_is_not_zero, spec.equation.response) if spec.model_text.has(Trait.COUNTS) else None
        frames, effects, sizes, dropped = with_effect_codes(frames, spec.absorbed, is_positive)
        effects = [replace(term, slopes=slopes) for term, slopes in zip(effects, spec.absorbed_slopes, strict=True)]
        row_counts = replace(
            row_counts,
            used=sum(sizes),
            singleton=dropped["singleton"],
            all_zero=dropped["all_zero"],
            separated=dropped["separated"],
        )
    if not row_counts.used:
        raise UserError(f"No rows of {source} are left: it has {'; '.join(row_counts.causes())}.")
    history = index.frames.map(partial(rows_of, index.series))
    return UsedRows(frames, sizes, row_counts, effects, history, [*mask.notices(row_counts), *notices], index.calendar)


def _is_not_zero(response: Node, frame: Frame) -> Bools:
    return np.asarray(evaluate(response, Scope(frame)) != 0)


def _time_notices(spec: ModelSpec, loaded: Loaded, index: IndexedRows, used: Dataset[Frame]) -> list[Notice]:
    if (time := spec.time) is None:
        return []
    kind, notices = loaded.types[time].kind, list(index.notices)
    if not spec.unit:
        # Lags reach into rows that the mask drops, so then the times of those matter too.
        notices += check_times(index.frames.map(keyed) if counts_periods(spec) else used, time, kind)
    is_trend = time in (field._replace(lag=0) for field in fields_in(*spec.equation.predictors))
    if is_trend and kind is Kind.NUMBER and (unit := coded_unit(used, time)):
        message = (
            f"{time.name} is written like {'192607' if unit == 'months' else '19260701'}, and enters the formula "
            "as that number, which jumps at each new year. For a trend, write trend()."
        )
        notices.append(Notice("coded-time", message))
    return notices
