"""The rows that a command works on, and the passes that prepare them."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import TypeVar

import numpy as np

from regdiag.design.blocks import Block, cut_into_blocks, rows_per_block
from regdiag.design.checks import check_kinds, check_values, refuse_ids_early, refuse_width_early, statement_notices
from regdiag.design.codebook import Codebook, is_categorical, learn_levels, transforms_by_depth
from regdiag.design.design import Design
from regdiag.design.effects import EffectLevels
from regdiag.design.layout import lay_out
from regdiag.design.mask import Census, RowChoice
from regdiag.design.missing_codes import refuse_missing_codes
from regdiag.design.previous import with_previous_rows
from regdiag.design.statement import Draft, Statement
from regdiag.design.used_rows import UsedRows, used_rows
from regdiag.engine.dataset import Dataset
from regdiag.engine.plans import Plan, all_of, known, scan, together
from regdiag.engine.runner import Runner
from regdiag.errors import UserError
from regdiag.language.transforms import Learnt, key_of, learn
from regdiag.numerics.arrays import Bools, Ints
from regdiag.phrasing import count
from regdiag.report import Notice
from regdiag.sources.frame import PERIOD, ColumnType, Field, Frame, Kind, Loaded
from regdiag.sources.source import Source

R = TypeVar("R")

_DERIVED_TYPES = {PERIOD: ColumnType(Kind.NUMBER)}


@dataclass(frozen=True, eq=False)
class Sample:
    """Scans must not hold on to this, since they may be sent to another machine. A Design may go with them."""

    source: str
    design: Design
    blocks: Dataset[Block]
    """In order of unit and time, where the model has those."""
    loaded: Loaded
    history: Dataset[Frame]
    """The rows in that order before the mask, with their periods and lags."""
    census: Census
    warnings: Sequence[Notice]
    effects: Sequence[EffectLevels] = ()
    """One for each absorbed term."""
    chunk_rows: int | None = None
    refuses_codes: bool = True

    @property
    def unmasked(self) -> Dataset[Frame]:
        """Every row, in the file's order."""
        return self.loaded.frames

    @property
    def rows_read(self) -> int:
        return self.loaded.rows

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

    def where(self, keep: Callable[[Block], Bools]) -> "Sample":
        """The same design on the rows that `keep` marks, whose positions close up. It must pickle, like a scan."""

        def count_kept(block: Block) -> tuple[int, int]:
            return int(block.positions[0]), int(np.count_nonzero(keep(block)))

        def drop(starts: Mapping[int, int], block: Block) -> list[Block]:
            kept, start = np.flatnonzero(keep(block)), starts[int(block.positions[0])]
            frame = block.frame if len(kept) == len(block) else block.frame[kept]
            return [Block(frame, np.arange(start, start + len(kept)), block.learnt)] if len(kept) else []

        steps, n = [], 0
        for counts in self.blocks.by_part(lambda blocks: list(map(count_kept, blocks)), "Counting rows"):
            starts = {}
            for first, rows in counts:
                starts[first], n = n, n + rows
            steps.append(partial(drop, starts))
        return replace(self, blocks=self.blocks.expand_each(steps), census=replace(self.census, used=n))

    def restated(self, statement: Statement, held_out: RowChoice | None = None) -> "Sample":
        """Another model on the columns that are already loaded, which must include its `fields_to_load`."""
        return sample_of(
            statement, self.loaded, self.source, self.chunk_rows, refuses_codes=self.refuses_codes, held_out=held_out
        )


def prepare(
    draft: Draft, source: Source, runner: Runner, chunk_rows: int | None = None, also: Sequence[Field] = ()
) -> Sample:
    """Read the model's columns, and `also` those that a restated model may need."""
    statement = bound(draft, source)
    refuse_width_early(statement, {})
    fields = list(dict.fromkeys([*fields_to_load(statement), *also]))
    loaded = source.load(fields, runner, preview=partial(refuse_ids_early, statement))
    return sample_of(statement, loaded, source.name, chunk_rows, refuses_codes=not source.options.keeps_lookalikes)


def bound(draft: Draft, source: Source) -> Statement:
    """The model, tied to the columns of this source."""
    return draft.bind(draft.dot(source.columns, source.resolve), lambda name: source.resolve(name) is not None)


def fields_to_load(statement: Statement) -> list[Field]:
    """The columns from which all the model's fields are made."""
    fields = dict.fromkeys(field._replace(lag=0) for field in statement.all_fields)
    return [field for field in fields if field != statement.period]


def sample_of(
    statement: Statement,
    loaded: Loaded,
    source: str,
    chunk_rows: int | None = None,
    *,
    refuses_codes: bool = True,
    held_out: RowChoice | None = None,
) -> Sample:
    """Order and mask the loaded rows, and learn the model's levels and constants from those that are left."""
    check_kinds(statement, loaded.types | _DERIVED_TYPES)
    rows = used_rows(statement, loaded, source, held_out)
    return sample_of_rows(statement, loaded, rows, source, chunk_rows, refuses_codes=refuses_codes)


def sample_of_rows(
    statement: Statement,
    loaded: Loaded,
    used: UsedRows,
    source: str,
    chunk_rows: int | None = None,
    *,
    refuses_codes: bool = True,
) -> Sample:
    """Learn the model's levels and constants from rows that are already ordered, lagged and masked."""
    types = loaded.types | _DERIVED_TYPES
    frames, sizes, census, effects, history, notices = used
    starts, fields = list(accumulate(sizes[:-1], initial=0)), fields_to_load(statement)

    def blocks(learnt: Learnt, width: int) -> Dataset[Block]:
        size = chunk_rows or rows_per_block(width)
        return frames.expand_each(partial(cut_into_blocks, start, size, learnt) for start in starts)

    learnt: Learnt = {}
    for calls in transforms_by_depth(statement.expressions):
        rows = blocks(learnt, len(fields))
        rows.run(check_values([call.arguments[0] for call in calls], None, source), "Checking values")
        plans = [learn(call, operator.methodcaller("values", call.arguments[0]), census.used) for call in calls]
        learnt = {**learnt, **dict(zip(map(key_of, calls), rows.run(all_of(plans), "Learning"), strict=True))}
    categorical = [variable for variable in statement.variables if is_categorical(variable, types)]
    checking = check_values([*statement.numbers, *statement.variables], statement, source)
    learning = all_of([learn_levels(variable, types) for variable in categorical])
    codes = refuse_missing_codes(statement, types, source) if refuses_codes else known(None)
    _, _, levels = blocks(learnt, len(fields)).run(together(checking, codes, learning), "Checking values")
    codebook = Codebook(types, learnt, dict(zip((each.text for each in categorical), levels, strict=True)))
    design = Design(statement, codebook, effects)
    width = max(lay_out(terms, codebook).width for terms in statement.term_lists)
    _require_rows(design, census, source)
    warnings = [*loaded.warnings, *notices, *statement_notices(statement, codebook)]
    rows = blocks(learnt, width)
    if statement.spec.ar1:
        rows = with_previous_rows(rows, design, census.used)
    return Sample(source, design, rows, loaded, history, census, warnings, effects, chunk_rows, refuses_codes)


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
