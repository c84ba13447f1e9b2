"""The rows that a command works on, and the passes that prepare them."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import KEPT_CELLS, Block, cut_into_blocks, rows_per_block, rows_to_check
from regdiag.design.checks import check_kinds, check_values, levels_at_least, spec_notices
from regdiag.design.codebook import Codebook, Level, is_categorical, learn_levels, level_name, transforms_by_depth
from regdiag.design.design import Design
from regdiag.design.effects import EffectLevels
from regdiag.design.imputable import imputable_rows
from regdiag.design.layout import lay_out
from regdiag.design.mask import RowChoice, RowCounts
from regdiag.design.memory import block_rows, has_room_for_codes, require_memory_for, reserve_memory
from regdiag.design.missing_codes import refuse_missing_codes
from regdiag.design.panel_calendar import PanelCalendar
from regdiag.design.parsed_formula import ParsedFormula
from regdiag.design.previous import with_previous_rows
from regdiag.design.spec import ModelSpec
from regdiag.design.used_rows import UsedRows, used_rows
from regdiag.engine.dataset import Dataset
from regdiag.engine.plans import Plan, all_of, known, scan, together
from regdiag.engine.runner import Runner
from regdiag.errors import UserError
from regdiag.formatting import count, listing, quoted
from regdiag.language.kinds import as_number
from regdiag.language.transforms import Learnt, key_of, learn
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Ints
from regdiag.records import replace
from regdiag.report import Notice
from regdiag.sources.frame import PERIOD, ColumnType, Field, Frame, Kind, Loaded
from regdiag.sources.source import Source
from regdiag.traits import Trait

R = TypeVar("R")

_DERIVED_TYPES = {PERIOD: ColumnType(Kind.NUMBER)}


class Sample(Struct, frozen=True, eq=False):
    """Scans must not hold on to this, since they may be sent to another machine. A Design may go with them."""

    source: str
    design: Design
    blocks: Dataset[Block]
    """In order of unit and time, where the model has those."""
    loaded: Loaded
    history: Dataset[Frame]
    """The rows in that order before the mask, with their periods and lags."""
    row_counts: RowCounts
    warnings: Sequence[Notice]
    effects: Sequence[EffectLevels] = ()
    """One for each absorbed term."""
    chunk_rows: int | None = None
    refuses_codes: bool = True
    calendar: PanelCalendar | None = None
    """Of a panel whose periods are not simply its distinct times."""

    @property
    def unmasked(self) -> Dataset[Frame]:
        """Every row, in the file's order."""
        return self.loaded.frames

    @property
    def rows_read(self) -> int:
        return self.loaded.rows

    @property
    def n(self) -> int:
        return self.row_counts.used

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

        return replace(
            self, blocks=self.blocks.expand(drop), row_counts=replace(self.row_counts, used=self.n - len(gone))
        )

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
        return replace(self, blocks=self.blocks.expand_each(steps), row_counts=replace(self.row_counts, used=n))

    def with_spec(self, spec: ModelSpec, held_out: RowChoice | None = None) -> "Sample":
        """Another model on the columns that are already loaded, which must include its `fields_to_load`."""
        return sample_of(
            spec, self.loaded, self.source, self.chunk_rows, refuses_codes=self.refuses_codes, held_out=held_out
        )


def prepare(
    parsed: ParsedFormula,
    source: Source,
    runner: Runner,
    chunk_rows: int | None = None,
    also: Sequence[Field] = (),
    *,
    examines_rows: bool = False,
) -> Sample:
    """Read the model's columns, and `also` those that a restated model may need."""
    spec = bound(parsed, source)
    reserve = partial(reserve_memory, spec, source, runner, examines_rows=examines_rows)
    reserve({})
    if len(spec.absorbed) > 1:
        runner.import_meanwhile("scipy.sparse.csgraph")
    fields = list(dict.fromkeys([*fields_to_load(spec), *also]))
    loaded = source.load(fields, runner, preview=lambda first: reserve(levels_at_least(spec, first)))
    sample = sample_of(spec, loaded, source.name, chunk_rows, refuses_codes=not source.options.keeps_lookalikes)
    require_memory_for(sample.design.model.layout, sample.n, runner, examines_rows=examines_rows)
    return sample


def bound(parsed: ParsedFormula, source: Source) -> ModelSpec:
    """The model, tied to the columns of this source."""
    return parsed.bind(parsed.dot(source.columns, source.resolve), lambda name: source.resolve(name) is not None)


def fields_to_load(spec: ModelSpec) -> list[Field]:
    """The columns from which all the model's fields are made."""
    fields = dict.fromkeys(field._replace(lag=0) for field in spec.all_fields)
    return [field for field in fields if field != spec.period]


def sample_of(
    spec: ModelSpec,
    loaded: Loaded,
    source: str,
    chunk_rows: int | None = None,
    *,
    refuses_codes: bool = True,
    held_out: RowChoice | None = None,
) -> Sample:
    """Order and mask the loaded rows, and learn the model's levels and constants from those that are left."""
    check_kinds(spec, loaded.types | _DERIVED_TYPES)
    rows = used_rows(spec, loaded, source, held_out)
    return sample_of_rows(spec, loaded, rows, source, chunk_rows, refuses_codes=refuses_codes)


def sample_of_rows(
    spec: ModelSpec,
    loaded: Loaded,
    used: UsedRows,
    source: str,
    chunk_rows: int | None = None,
    *,
    refuses_codes: bool = True,
) -> Sample:
    """Learn the model's levels and constants from rows that are already ordered, lagged and masked."""
    types = loaded.types | _DERIVED_TYPES
    frames, sizes, row_counts, effects, history, notices, calendar = used
    starts, fields = list(accumulate(sizes[:-1], initial=0)), fields_to_load(spec)

    def blocks(learnt: Learnt, usual_rows: int, **kept: Any) -> Dataset[Block]:
        size = chunk_rows or usual_rows
        return frames.expand_each(partial(cut_into_blocks, start, size, learnt, **kept) for start in starts)

    learnt: Learnt = {}
    for calls in transforms_by_depth(spec.expressions):
        rows = blocks(learnt, rows_per_block(len(fields)))
        rows.run(check_values([call.arguments[0] for call in calls], None, source), "Checking values")
        plans = [learn(call, operator.methodcaller("values", call.arguments[0]), row_counts.used) for call in calls]
        learnt = {**learnt, **dict(zip(map(key_of, calls), rows.run(all_of(plans), "Learning"), strict=True))}
    outcomes = spec.responses if spec.model_text.event is not None else []
    categorical = [variable for variable in spec.variables if is_categorical(variable, types) or variable in outcomes]
    checking = check_values([*spec.numbers, *spec.variables], spec, source)
    learning = all_of([learn_levels(variable, types) for variable in categorical])
    codes = refuse_missing_codes(spec, types, source) if refuses_codes else known(None)
    _, _, levels = blocks(learnt, rows_to_check(len(fields))).run(
        together(checking, codes, learning), "Checking values"
    )
    by_text = {variable.text: found for variable, found in zip(categorical, levels, strict=True)}
    by_text |= {outcome.text: _with_event_last(outcome.text, by_text[outcome.text], spec) for outcome in outcomes}
    codebook = Codebook(types, learnt, by_text)
    design = Design(spec, codebook, effects)
    layouts = [lay_out(terms, codebook) for terms in spec.term_lists]
    _require_rows(design, row_counts, source)
    warnings = [*loaded.warnings, *notices, *spec_notices(spec, codebook)]
    is_small = len(sizes) == 1 and sizes[0] * max(layout.width for layout in layouts) <= KEPT_CELLS
    usual_rows = min(block_rows(layout, frames.runner.memory) for layout in layouts)
    keeps_codes = has_room_for_codes(row_counts.used * len(categorical), frames.runner.memory)
    rows = blocks(learnt, usual_rows, lasting={} if is_small else None, codes={} if keeps_codes else None)
    if spec.model_text.has(Trait.MODELS_AUTOCORRELATION):
        rows = with_previous_rows(rows, design, row_counts.used)
    sample = Sample(
        source, design, rows, loaded, history, row_counts, warnings, effects, chunk_rows, refuses_codes, calendar
    )
    return _imputable(sample) if spec.model_text.policy else sample


def _imputable(sample: Sample) -> Sample:
    keep = sample.run(imputable_rows(sample.design), "Finding the policy")
    if keep.is_every_row:
        return sample
    fewer = sample.where(keep)
    lost = sample.n - fewer.n
    notice = Notice("rows-dropped", f"Dropped {RowCounts(always_treated=lost).causes()[0]}.")
    return replace(fewer, row_counts=replace(fewer.row_counts, always_treated=lost), warnings=[*fewer.warnings, notice])


def rows_at(positions: Ints) -> Plan[Block]:
    """One block of the rows at these positions, in the order given."""
    is_rising = bool((positions[1:] > positions[:-1]).all())
    wanted = positions if is_rising else np.unique(positions)

    def pick(block: Block) -> list[Block]:
        first, last = np.searchsorted(wanted, [block.positions[0], block.positions[-1] + 1])
        frame = block.frame if last - first == len(block) else block.frame[wanted[first:last] - block.positions[0]]
        return [Block(frame, wanted[first:last], block.learnt)]

    def extend(earlier: list[Block], later: list[Block]) -> list[Block]:
        earlier += filter(len, later)
        return earlier

    pieces = yield from scan(pick, extend)
    frame = Frame.joined([piece.frame for piece in pieces])
    return Block(frame if is_rising else frame[np.searchsorted(wanted, positions)], positions, pieces[0].learnt)


def _with_event_last(response: str, levels: list[Level], spec: ModelSpec) -> list[Level]:
    typed = str(spec.model_text.event)
    exact = [level for level in levels if level_name(level) == typed]
    loose = [level for level in levels if level_name(level).casefold() == typed.casefold() or level == as_number(typed)]
    if len(found := exact or loose) != 1:
        known = listing([quoted(level_name(level)) for level in levels], conjunction="or")
        raise UserError(f"{option('event', typed)} is no outcome of {response}, which is {known}.")
    return sorted(levels, key=found.__contains__)


def _require_rows(design: Design, row_counts: RowCounts, name: str) -> None:
    layout = design.model.layout
    columns = len(design.spec.model_text.parameters) or layout.width
    if row_counts.used < columns:
        after = f", after {' and '.join(row_counts.causes())}" if row_counts.dropped else ""
        widest = max(layout.terms, key=lambda term: term.width, default=None)
        hint = f" {widest.label} alone has {widest.width:,}." if widest and widest.width > 1 else " Use fewer terms."
        raise UserError(
            f"{name} has {count(row_counts.used, 'row')} to use{after}, too few for {columns:,} coefficients.{hint}"
        )
