"""The rows that a command works on, and the passes that prepare them."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import TypeVar

import numpy as np

from regdiag.design.blocks import Block, cut_into_blocks, rows_per_block
from regdiag.design.checks import check_kinds, check_values, refuse_ids_early, refuse_width_early, statement_notices
from regdiag.design.codebook import Codebook, is_categorical, learn_levels, transforms_by_depth
from regdiag.design.design import Design
from regdiag.design.lags import Series, rows_of, series_picked_by, with_lags
from regdiag.design.layout import lay_out
from regdiag.design.mask import Census, Mask
from regdiag.design.missing_codes import refuse_missing_codes
from regdiag.design.ordering import check_times, coded_unit, in_time_order, times_repeat
from regdiag.design.statement import Draft, Statement
from regdiag.engine.dataset import Dataset
from regdiag.engine.plans import Plan, all_of, known, scan, together
from regdiag.engine.runner import Runner
from regdiag.errors import UserError
from regdiag.language.syntax import fields_in
from regdiag.language.transforms import Learnt, key_of, learn
from regdiag.numerics.arrays import Ints
from regdiag.phrasing import count
from regdiag.report import Notice
from regdiag.sources.frame import Frame, Kind, Loaded
from regdiag.sources.source import Source

R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class Sample:
    """Scans must not hold on to this, since they may be sent to another machine. A Design may go with them."""

    source: str
    design: Design
    blocks: Dataset[Block]
    unmasked: Dataset[Frame]
    rows_read: int
    census: Census
    warnings: Sequence[Notice]

    @property
    def n(self) -> int:
        return self.census.used

    def run(self, plan: Plan[R], label: str = "Computing") -> R:
        return self.blocks.run(plan, label)

    def without(self, positions: Ints) -> "Sample":
        """The same design on fewer rows, whose positions close up."""
        gone = np.unique(positions)

        def drop(block: Block) -> list[Block]:
            before, through = np.searchsorted(gone, [block.positions[0], block.positions[-1] + 1])
            kept = np.delete(np.arange(len(block)), gone[before:through] - block.positions[0])
            frame = block.frame[kept] if through > before else block.frame
            return [Block(frame, block.positions[: len(kept)] - before, block.learnt)] if len(kept) else []

        return replace(self, blocks=self.blocks.expand(drop), census=replace(self.census, used=self.n - len(gone)))


def prepare(draft: Draft, source: Source, runner: Runner, chunk_rows: int | None = None) -> Sample:
    statement = draft.bind(draft.dot(source.columns, source.resolve), lambda name: source.resolve(name) is not None)
    refuse_width_early(statement, {})
    fields = list(dict.fromkeys(field._replace(lag=0) for field in statement.all_fields))
    loaded = source.load(fields, runner, preview=partial(refuse_ids_early, statement))
    check_kinds(statement, loaded.types)
    frames, censuses, notices = _rows_used(statement, loaded, source.name)
    census = sum(censuses, Census())
    starts = [0, *accumulate(each.used for each in censuses)][:-1]

    def blocks(learnt: Learnt, width: int) -> Dataset[Block]:
        size = chunk_rows or rows_per_block(width)
        return frames.expand_each(partial(cut_into_blocks, start, size, learnt) for start in starts)

    learnt: Learnt = {}
    for calls in transforms_by_depth(statement.expressions):
        rows = blocks(learnt, len(fields))
        rows.run(check_values([call.arguments[0] for call in calls], None, source.name), "Checking values")
        plans = [learn(call, operator.methodcaller("values", call.arguments[0]), census.used) for call in calls]
        learnt = {**learnt, **dict(zip(map(key_of, calls), rows.run(all_of(plans), "Learning"), strict=True))}
    categorical = [variable for variable in statement.variables if is_categorical(variable, loaded.types)]
    checking = check_values([*statement.numbers, *statement.variables], statement, source.name)
    learning = all_of([learn_levels(variable, loaded.types) for variable in categorical])
    has_looked = source.options.keeps_lookalikes
    codes = known(None) if has_looked else refuse_missing_codes(statement, loaded.types, source.name)
    _, _, levels = blocks(learnt, len(fields)).run(together(checking, codes, learning), "Checking values")
    codebook = Codebook(loaded.types, learnt, dict(zip((each.text for each in categorical), levels, strict=True)))
    design = Design(statement, codebook)
    width = max(lay_out(terms, codebook).width for terms in statement.term_lists)
    _require_rows(design, census, source.name)
    warnings = [*loaded.warnings, *notices, *statement_notices(statement, codebook)]
    return Sample(source.name, design, blocks(learnt, width), loaded.frames, loaded.rows, census, warnings)


def rows_at(positions: Ints) -> Plan[Block]:
    """One block of the rows at these positions, in the order given."""
    wanted = np.unique(positions)

    def pick(block: Block) -> list[Block]:
        first, last = np.searchsorted(wanted, [block.positions[0], block.positions[-1] + 1])
        return [Block(block.frame[wanted[first:last] - block.positions[0]], wanted[first:last], block.learnt)]

    def extend(earlier: list[Block], later: list[Block]) -> list[Block]:
        earlier += filter(len, later)
        return earlier

    pieces = yield from scan(pick, extend)
    frame = Frame.joined([piece.frame for piece in pieces])
    return Block(frame[np.searchsorted(wanted, positions)], positions, pieces[0].learnt)


def _rows_used(statement: Statement, loaded: Loaded, name: str) -> tuple[Dataset[Frame], list[Census], list[Notice]]:
    """The frames in order and masked, with the census of each."""
    frames, time, mask = loaded.frames, statement.time, Mask(statement)
    lagged = [field for field in statement.all_fields if field.lag]
    if time:
        frames = in_time_order(frames, time, loaded.rows, len(loaded.types))
    series: Series = ()
    if time and lagged and statement.where and times_repeat(frames, time):
        series = series_picked_by(statement.where)
    whole = with_lags(frames, lagged, loaded.rows, series) if lagged else frames
    censuses = list(whole.stream(mask.census, "Counting rows"))
    census = sum(censuses, Census())
    if not census.used:
        raise UserError(f"No rows of {name} are left: it has {'; '.join(census.causes())}.")
    used = whole.expand_each(
        (lambda frame: [mask.apply(frame)]) if each.dropped else (lambda frame: [frame]) for each in censuses
    )
    notices = mask.notices(census)
    if time:
        # Lags reach into rows that the mask drops, so then the times of those matter too.
        kind = loaded.types[time].kind
        notices += check_times(frames.map(partial(rows_of, series)) if lagged else used, time, kind)
        is_trend = any(field.name == time.name for field in fields_in(*statement.equation.predictors))
        if is_trend and kind is Kind.NUMBER and (unit := coded_unit(used, time)):
            message = (
                f"{time.name} is written like {'192607' if unit == 'months' else '19260701'}, and enters the formula "
                f"as that number, which jumps at each new year. For a trend, write the times as dates."
            )
            notices.append(Notice("coded-time", message))
    return used, censuses, notices


def _require_rows(design: Design, census: Census, name: str) -> None:
    layout = design.model.layout
    columns = len(design.statement.spec.parameters) or layout.width
    if census.used < columns:
        after = f", after {' and '.join(census.causes())}" if census.dropped else ""
        widest = max(layout.terms, key=lambda term: term.width, default=None)
        hint = f" {widest.label} alone has {widest.width:,}." if widest and widest.width > 1 else " Use fewer terms."
        raise UserError(
            f"{name} has {count(census.used, 'row')} to use{after}, too few for {columns:,} coefficients.{hint}"
        )
