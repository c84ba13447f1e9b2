"""From the loaded columns to the rows that a model uses: ordered, lagged and masked."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from regdiag.design.effects import EffectLevels, with_effect_codes
from regdiag.design.lags import keyed, rows_of
from regdiag.design.mask import Census, Mask, RowChoice
from regdiag.design.ordering import check_times, coded_unit
from regdiag.design.row_index import IndexedRows, counts_periods, indexed
from regdiag.design.statement import Statement
from regdiag.engine.dataset import Dataset
from regdiag.errors import UserError
from regdiag.language.evaluate import Scope, evaluate
from regdiag.language.syntax import Node, fields_in
from regdiag.numerics.arrays import Bools
from regdiag.report import Notice
from regdiag.sources.frame import Frame, Kind, Loaded


class UsedRows(NamedTuple):
    frames: Dataset[Frame]
    sizes: list[int]
    """The rows in each frame."""
    census: Census
    effects: list[EffectLevels]
    history: Dataset[Frame]
    """The ordered rows before the mask. Of a long file, those of the series that the filter picks."""
    notices: list[Notice]


def used_rows(statement: Statement, loaded: Loaded, source: str, held_out: RowChoice | None = None) -> UsedRows:
    """Refuses a model that has no rows left."""
    index, mask = indexed(statement, loaded), Mask(statement, held_out)
    censuses = list(index.frames.stream(mask.census, "Counting rows"))
    census, sizes = sum(censuses, Census()), [each.used for each in censuses]
    frames = index.frames.expand_each(
        (lambda frame: [mask.apply(frame)]) if each.dropped else (lambda frame: [frame]) for each in censuses
    )
    notices = _time_notices(statement, loaded, index, frames) if census.used else []
    effects: list[EffectLevels] = []
    if statement.absorbed and census.used:
        is_positive = partial(_is_not_zero, statement.equation.response) if statement.spec.family == "poisson" else None
        frames, effects, sizes, singletons, all_zero = with_effect_codes(frames, statement.absorbed, is_positive)
        census = replace(census, used=sum(sizes), singleton=singletons, all_zero=all_zero)
    if not census.used:
        raise UserError(f"No rows of {source} are left: it has {'; '.join(census.causes())}.")
    history = index.frames.map(partial(rows_of, index.series))
    return UsedRows(frames, sizes, census, effects, history, [*mask.notices(census), *notices])


def _is_not_zero(response: Node, frame: Frame) -> Bools:
    return np.asarray(evaluate(response, Scope(frame)) != 0)


def _time_notices(statement: Statement, loaded: Loaded, index: IndexedRows, used: Dataset[Frame]) -> list[Notice]:
    if (time := statement.time) is None:
        return []
    kind, notices = loaded.types[time].kind, []
    if not statement.unit:
        # Lags reach into rows that the mask drops, so then the times of those matter too.
        notices += check_times(index.frames.map(keyed) if counts_periods(statement) else used, time, kind)
    is_trend = time in (field._replace(lag=0) for field in fields_in(*statement.equation.predictors))
    if is_trend and kind is Kind.NUMBER and (unit := coded_unit(used, time)):
        message = (
            f"{time.name} is written like {'192607' if unit == 'months' else '19260701'}, and enters the formula "
            "as that number, which jumps at each new year. For a trend, write trend()."
        )
        notices.append(Notice("coded-time", message))
    return notices
