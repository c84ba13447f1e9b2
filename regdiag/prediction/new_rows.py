"""The rows to predict, as blocks of the fitted design. None is dropped, and they keep their order."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regdiag.design.blocks import Block, cut_into_blocks, rows_per_block
from regdiag.design.mask import field_name
from regdiag.design.ordering import is_in_time_order, with_lags
from regdiag.engine.dataset import Dataset
from regdiag.engine.runner import Runner
from regdiag.errors import UserError, did_you_mean
from regdiag.numerics.arrow import Texts, texts
from regdiag.phrasing import quoted
from regdiag.prediction.predictor import Predictor
from regdiag.report import Notice
from regdiag.sources.frame import Field, Frame, Kind, Role
from regdiag.sources.source import Source

_PIECE = re.compile(r"""(?:"[^"]*"|`[^`]*`|\([^()]*\)|[^,])+""")


@dataclass(frozen=True)
class NewRows:
    blocks: Dataset[Block]
    count: int
    label: Field | None
    warnings: Sequence[Notice]


def parse_at(text: str, predictor: Predictor, labels: Sequence[str]) -> dict[str, str]:
    """'x=1,g=a' by column. A comma that no 'name=' follows is part of the value, as in 'x=1,5'."""
    fields = [*predictor.mean_fields, *predictor.variance_fields]
    spellings = {spelling: field_name(field) for field in fields for spelling in _spellings(field)}
    spellings |= {name: name for name in [*(field.name for field in fields), *labels]}
    values: dict[str, str] = {}
    for piece in _PIECE.findall(text):
        typed, equals, value = piece.partition("=")
        if not equals and values:
            values[next(reversed(values))] += "," + piece if piece.strip() else ""
            continue
        typed = typed.strip().strip("`")
        name = spellings.get(typed) or {key.casefold(): each for key, each in spellings.items()}.get(typed.casefold())
        if not equals or name in values:
            raise UserError(f"--at takes each name once, with a value, as in 'x=1,g=a'; not {quoted(text)}.")
        if name is None:
            raise UserError(f"--at: the model does not use {quoted(typed)}.{did_you_mean(typed, spellings.values())}")
        values[name] = value
    if lacking := [field_name(field) for field in predictor.mean_fields if field_name(field) not in values]:
        raise UserError(f"--at {quoted(text)} gives no value for {', '.join(dict.fromkeys(lacking))}.")
    return {name: re.sub(r"""^(["'])(.*)\1$""", r"\2", value.strip()) for name, value in values.items()}


def load_new_rows(
    predictor: Predictor,
    source: Source,
    runner: Runner,
    labels: Sequence[str],
    *,
    fold_case: bool,
    chunk_rows: int | None,
) -> NewRows:
    """The first of `labels` that the source has names the rows."""
    design = predictor.design
    fields = list(dict.fromkeys([*predictor.mean_fields, *predictor.variance_fields]))
    kinds = {field: design.codebook.types[field._replace(lag=0)].kind for field in fields}
    given = {
        field: Field(name, field.role)
        for field in fields
        if (name := next((name for name in _spellings(field) if source.resolve(name) is not None), None))
    }
    to_lag = [field for field in fields if field.lag and field not in given and source.resolve(field.name) is not None]
    if lacking := [field for field in predictor.mean_fields if field not in given and field not in to_lag]:
        raise UserError(f"{source.name} has no column {quoted(lacking[0].name)}, nor {quoted(field_name(lacking[0]))}.")
    expected = {given[field]: kinds[field] for field in given} | {
        field._replace(lag=0): kinds[field] for field in to_lag
    }
    label = next((Field(name, Role.LABEL) for name in labels if source.resolve(name) is not None), None)
    time = design.statement.time if to_lag else None
    if time and source.resolve(time.name) is None:
        raise UserError(
            f"{source.name} needs the column {quoted(time.name)} for lags, or one called {field_name(to_lag[0])}."
        )
    wanted = list(dict.fromkeys([*expected, *filter(None, [label, time])]))
    loaded = source.load(wanted, runner, expected=expected | ({label: Kind.TEXT} if label else {}))
    frames = loaded.frames
    if time:
        if not is_in_time_order(frames, time):
            raise UserError(
                f"To take lags, the rows of {source.name} must be in rising order of {time.name}. Sort them."
            )
        frames = with_lags(frames, to_lag, loaded.rows)
    levels = [level for each in design.codebook.levels.values() for level in each if isinstance(level, str)]
    frames = frames.map(partial(_completed, kinds, given, levels if fold_case else []))
    size = chunk_rows or rows_per_block(design.model.layout.width)
    blocks = frames.expand(
        lambda frame: cut_into_blocks(int(frame.rows[:1].sum()) - 1, size, design.codebook.learnt, frame)
    )
    return NewRows(blocks, loaded.rows, label, loaded.warnings)


def _spellings(field: Field) -> list[str]:
    """The names under which new rows may give a field."""
    if not field.lag:
        return [field.name]
    return [field_name(field), f"lag({field.name},{field.lag})", *[f"lag({field.name})"] * (field.lag == 1)]


def _completed(kinds: Mapping[Field, Kind], given: Mapping[Field, Field], levels: Sequence[str], frame: Frame) -> Frame:
    """With a column for every field: all missing, if the source lacks it."""
    columns = dict(frame.columns)
    for field, kind in kinds.items():
        if field in given:
            columns[field] = frame.columns[given[field]]
        elif field not in columns:
            columns[field] = pa.nulls(len(frame), pa.string()) if kind is Kind.TEXT else np.full(len(frame), np.nan)
        if levels and kind is Kind.TEXT:
            columns[field] = _in_the_case_of(texts(levels), columns[field])
    return Frame(columns, frame.rows)


def _in_the_case_of(levels: Texts, labels: Texts) -> Texts:
    folded = levels.take(pc.index_in(pc.utf8_lower(labels), value_set=pc.utf8_lower(levels)))
    return pc.if_else(pc.is_in(labels, value_set=levels), labels, pc.coalesce(folded, labels))
