"""The rows to predict, as blocks of the fitted design. None is dropped."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow.compute as pc
from msgspec import Struct

from regdiag.design.blocks import Block, cut_into_blocks, rows_per_block
from regdiag.design.codes import labels_in
from regdiag.design.design import Design
from regdiag.design.mask import field_name
from regdiag.engine.dataset import Dataset
from regdiag.engine.plans import total
from regdiag.engine.runner import Runner
from regdiag.errors import UserError
from regdiag.formatting import count, quoted
from regdiag.language.syntax import Text, fields_in, tie_breakers, walk
from regdiag.mentions import option
from regdiag.numerics.arrays import Ints
from regdiag.numerics.arrow import Texts, texts
from regdiag.numerics.labels import LabelIndex
from regdiag.prediction.ahead import rows_ahead
from regdiag.prediction.history import KEEP_HISTORY, clock_of
from regdiag.prediction.placing import in_file_order, placed
from regdiag.prediction.predictor import Predictor
from regdiag.prediction.recursion import with_forecast_lags, without_later_responses
from regdiag.prediction.typed_rows import spellings_of
from regdiag.records import replace
from regdiag.report import Notice
from regdiag.sources.frame import PERIOD, Field, Frame, Kind, Loaded, Role, is_missing
from regdiag.sources.source import Source


class NewRows(Struct, frozen=True):
    blocks: Dataset[Block]
    count: int
    names: Mapping[str, Field]
    """The columns that name a row, by JSON field: its id, group, unit and time."""
    warnings: Sequence[Notice]
    clock: Field | None = None
    """The times, if they were read as such."""
    from_the_end: Callable[[], Dataset[Block]] | None = None
    """For a backtest whose rows follow the fitted ones: the same rows, with forecasts for their lagged responses."""


class NewRowsReader(Struct, frozen=True):
    predictor: Predictor
    runner: Runner
    chunk_rows: int | None = None
    fold_case: bool = False
    group: Field | None = None
    """Each of its levels is a path of its own."""
    observed: bool = False
    """For a backtest: the rows may give the response, nothing is forecast, and they come in time order.
    Otherwise they keep their own order."""

    def read(self, source: Source, labels: Sequence[str]) -> NewRows:
        """The first of `labels` that the source has names the rows."""
        predictor, spec = self.predictor, self.predictor.design.spec

        def has(field: Field | None) -> bool:
            return field is not None and source.resolve(field.name) is not None

        given = {
            field: Field(name, Role.NUMBER if field.role is Role.PERIOD else field.role)
            for field in self._fields
            if (name := next((name for name in spellings_of(field) if source.resolve(name) is not None), None))
        }
        derived = [field for field in self._fields if field not in given and (field.lag or field.role is Role.PERIOD)]
        if lacking := [field for field in self._required if field not in (*given, *derived, *self._outcomes)]:
            raise UserError(f"{source.name} has no column {quoted(lacking[0].name)}.")
        if spec.trials and (trials := fields_in(spec.trials)[0]) not in given and given.keys() & self._outcomes:
            raise UserError(f"{source.name} has successes, but no column {quoted(trials.name)} for their trials.")
        needed = [field for field in derived if field in self._required]
        for order in filter(None, [spec.time, spec.unit if any(field.lag for field in needed) else None]):
            if needed and not has(order):
                raise UserError(
                    f"{source.name} needs the column {quoted(order.name)} to work out {field_name(needed[0])}, "
                    "or else a column of that name."
                )
        clock = clock_of(predictor.design, predictor.history) if has(spec.time) else None
        if not has(spec.unit or clock) or not clock:
            derived = [field for field in derived if clock and not field.lag]
        sources = [field._replace(lag=0) for field in derived if field.lag and has(field)]
        sources += [column] if derived and (column := predictor.response_column) and has(column) else []
        expected = {name: predictor.kind_of(field) for field, name in given.items()}
        expected |= {field: predictor.kind_of(field) for field in sources}
        expected |= {field: Kind.NUMBER for field in tie_breakers(*spec.expressions) if not field.lag and has(field)}
        names = {"id": next((Field(name, Role.LABEL) for name in labels if source.resolve(name) is not None), None)}
        names |= {
            "group": self.group,
            "unit": spec.unit if has(spec.unit) else None,
            "time": clock and Field(clock.name, Role.LABEL),
        }
        named = {key: field for key, field in names.items() if field}
        expected |= dict.fromkeys(named.values(), Kind.TEXT)
        expected |= {field: Kind.TEXT for field in predictor.clusters if self.observed and has(field)}
        if not (derived or predictor.ar1 or self.observed):
            clock = None
        if clock and predictor.history:
            expected[clock] = Kind.DATE if predictor.history.are_dates else Kind.NUMBER
        loaded = source.load(list(dict.fromkeys([*expected, *filter(None, [clock])])), self.runner, expected=expected)
        if clock and predictor.history:
            on_the_clock = partial(predictor.history.on_the_clock, clock, bool(loaded.types[clock].zone))
            loaded = replace(loaded, frames=loaded.frames.map(on_the_clock))
        return self._completed(loaded, source.name, given, derived, named, clock)

    def ahead(self, periods: int, label: str | None) -> NewRows:
        """The periods that follow the fitted ones. `label` is the column that names them, if not the time."""
        predictor, spec = self.predictor, self.predictor.design.spec
        loaded = rows_ahead(predictor, periods, self.runner)
        given = {field: field for field in self._fields if field in loaded.types}
        derived = [field for field in self._fields if field.lag or field.role is Role.PERIOD]
        time = Field(spec.model_text.time or "", Role.LABEL)
        units = {"unit": spec.unit} if spec.unit and spec.unit in loaded.types else {}
        known = {field.name.casefold(): field for field in (time, *units.values())}
        if label and label.casefold() not in known:
            raise UserError(
                f"{option('id', label)} cannot go with {option('ahead')}, whose rows have no such column. "
                f"Drop it, or give the rows in {option('new', placeholder='FILE')}."
            )
        names = {"id": known[label.casefold()] if label else time, **units, "time": time}
        return self._completed(
            loaded, "the periods ahead", given, derived, names, clock_of(predictor.design, predictor.history)
        )

    @property
    def _required(self) -> list[Field]:
        predictor = self.predictor
        response = fields_in(predictor.design.spec.equation.response) if self.observed else []
        return [*predictor.mean_fields, *predictor.effect_fields, *response]

    @property
    def _outcomes(self) -> list[Field]:
        """New rows may still be waiting for these."""
        response = fields_in(self.predictor.design.spec.equation.response) if self.observed else []
        return [field for field in response if not field.lag and field not in self.predictor.mean_fields]

    @property
    def _fields(self) -> list[Field]:
        return list(dict.fromkeys([*self._required, *self.predictor.variance_fields, *self.predictor.level_fields]))

    def _completed(
        self,
        loaded: Loaded,
        source: str,
        given: Mapping[Field, Field],
        derived: Sequence[Field],
        names: Mapping[str, Field],
        clock: Field | None,
    ) -> NewRows:
        predictor, design, frames = self.predictor, self.predictor.design, loaded.frames
        lagged, own = [field for field in derived if field.lag], predictor.response_column
        warnings, is_anchored = list(loaded.warnings), False
        if clock:
            frames, is_anchored, notices = placed(
                predictor, loaded, lagged, self.group, sorts=self.observed or bool(lagged)
            )
            warnings += [*notices, *(_lacking_history(predictor, frames, lagged, source) if is_anchored else ())]
            for field in (field for field in lagged if field in self._required and field.role is not Role.PERIOD):
                is_forecast = own is not None and field.name == own.name
                is_covered = is_anchored and (is_forecast or "unit" in names or loaded.rows <= field.lag)
                if field._replace(lag=0) not in loaded.types and not is_covered:
                    why = "" if is_anchored or not predictor.history else ", and its rows do not follow the fitted ones"
                    raise UserError(
                        f"{source} has no column {quoted(field.name)}, nor {quoted(field_name(field))}{why}."
                    )
        optional = [
            field for field in [*predictor.variance_fields, *self._outcomes, *filter(None, [own])] if field not in given
        ]
        cased = [field for field in self._fields if self.fold_case and predictor.kind_of(field) is Kind.TEXT]
        known = {field: _labels_known(design, field) for field in cased}
        frames = frames.map(partial(_with_fields, predictor, given, optional, known))
        frames = with_effect_codes(frames, design)
        forecast = [
            field for field in lagged if own and field.name == own.name and predictor.kind_of(field) is Kind.NUMBER
        ]
        has_levels = all(field in given or field in derived for field in predictor.level_fields)
        if own and forecast and has_levels and not self.observed:
            frames = with_forecast_lags(frames, predictor, own, forecast)
        if lagged and not self.observed:
            frames = in_file_order(frames, loaded)
        size, learnt = self.chunk_rows or rows_per_block(design.model.layout.width), design.codebook.learnt

        def blocks(rows: Dataset[Frame]) -> Dataset[Block]:
            return rows.expand(lambda frame: cut_into_blocks(int(frame.rows[:1].sum()) - 1, size, learnt, frame))

        def from_the_end() -> Dataset[Block]:
            return blocks(without_later_responses(frames, predictor))

        return NewRows(blocks(frames), loaded.rows, names, warnings, clock, from_the_end if is_anchored else None)


def _lacking_history(
    predictor: Predictor, frames: Dataset[Frame], lagged: Sequence[Field], source: str
) -> list[Notice]:
    """Where lags reach back to a panel's last values, which were not saved. An error if no later row has its own."""
    history = predictor.history
    if not (history and history.tail is None and lagged):
        return []

    def counts(frame: Frame) -> Ints:
        horizons = frame.columns[PERIOD] - history.periods
        lacks = [is_missing(frame.columns[field]) for field in lagged]
        needs = np.logical_or.reduce(
            [lack & (horizons <= field.lag) for lack, field in zip(lacks, lagged, strict=True)]
        )
        is_known = ~np.logical_or.reduce(lacks)
        return np.array([((horizons > 0) & marked).sum() for marked in (needs, is_known)])

    needing, complete = frames.run(total(counts), "Taking lags").tolist()
    message = (
        f"{source} lacks the lags of {count(needing, 'row')}, which are each unit's last fitted values. {KEEP_HISTORY} "
        "Or add those periods to the new rows."
    )
    if needing and not complete:
        raise UserError(message)
    return [Notice("history-not-saved", message)] if needing else []


def with_effect_codes(frames: Dataset[Frame], design: Design) -> Dataset[Frame]:
    """With each row's code in each absorbed term: -1 for a level that no fitted row has."""
    indexes = [(term.columns, term.field, LabelIndex(term.labels)) for term in design.effects]

    def add_codes(frame: Frame) -> Frame:
        codes = {field: index.codes(labels_in(columns, frame)) for columns, field, index in indexes}
        return frame.with_columns(codes)

    return frames.map(add_codes)


def _labels_known(design: Design, field: Field) -> list[str]:
    """The levels of the variables that read this column, and the text that they compare it with."""
    users = [user for user in design.spec.expressions if field in fields_in(user)]
    levels = [level for user in users for level in design.codebook.levels.get(user.text, ()) if isinstance(level, str)]
    levels += [label for term in design.effects if term.columns == (field,) for label in term.labels.to_pylist()]
    return levels + [node.value for user in users for node in walk(user) if isinstance(node, Text)]


def _with_fields(
    predictor: Predictor,
    given: Mapping[Field, Field],
    optional: Sequence[Field],
    known: Mapping[Field, Sequence[str]],
    frame: Frame,
) -> Frame:
    """With each column under its field. An optional one that the source lacks is all missing."""
    columns = dict(frame.columns) | {field: frame.columns[name] for field, name in given.items()}
    columns |= {field: predictor.missing_column(field, len(frame)) for field in optional if field not in columns}
    for field, labels in known.items():
        if labels and field in columns:
            columns[field] = _in_the_case_of(texts(labels), columns[field])
    return Frame(columns, frame.rows)


def _in_the_case_of(levels: Texts, labels: Texts) -> Texts:
    folded = levels.take(pc.index_in(pc.utf8_lower(labels), value_set=pc.utf8_lower(levels)))
    return pc.if_else(pc.is_in(labels, value_set=levels), labels, pc.coalesce(folded, labels))
