"""The rows to predict, as blocks of the fitted design. None is dropped, and they keep their order."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regdiag.design.blocks import Block, cut_into_blocks, rows_per_block
from regdiag.design.design import Design
from regdiag.design.lags import with_lags, with_periods
from regdiag.design.mask import field_name
from regdiag.design.ordering import check_times, is_in_time_order
from regdiag.engine.dataset import Dataset
from regdiag.engine.runner import Runner
from regdiag.errors import UserError, did_you_mean
from regdiag.language.syntax import Text, fields_in, walk
from regdiag.mentions import option
from regdiag.numerics.arrow import Texts, texts
from regdiag.phrasing import quoted
from regdiag.prediction.predictor import Predictor
from regdiag.report import Notice
from regdiag.sources.frame import Field, Frame, Kind, Role
from regdiag.sources.source import Source

_PIECE = re.compile(r"""(?:"[^"]*"|`[^`]*`|\([^()]*\)|[^,])+""")
_NAMED = re.compile(r"(\s*(?:`(?:[^`]|``)+`|lag\([^()]*\))\s*)(=)(.*)", re.DOTALL)  # such a name may hold '='


@dataclass(frozen=True)
class NewRows:
    blocks: Dataset[Block]
    count: int
    label: Field | None
    warnings: Sequence[Notice]


def parse_at(text: str, predictor: Predictor, labels: Sequence[str]) -> dict[str, str]:
    """'x=1,g=a' by column. A comma that no 'name=' follows is part of the value, as in 'x=1,5'."""
    fields = [*predictor.mean_fields, *predictor.variance_fields]
    spellings = {name: name for name in labels}
    spellings |= {spelling: field_name(field) for field in fields for spelling in _spellings(field)}
    loose = {_loosely(spelling): name for spelling, name in spellings.items()}
    values: dict[str, str] = {}
    for piece in _PIECE.findall(text):
        named = _NAMED.fullmatch(piece)
        typed, equals, value = named.groups() if named else piece.partition("=")
        if not equals and values:
            values[next(reversed(values))] += "," + piece if piece.strip() else ""
            continue
        typed = typed.strip().strip("`").replace("``", "`")
        name = spellings.get(typed) or loose.get(_loosely(typed))
        if not equals or name in values:
            raise UserError(f"{option('at')} takes each name once, with a value, as in 'x=1,g=a'; not {quoted(text)}.")
        if name is None:
            raise UserError(
                f"{option('at')}: {quoted(typed)} is not among the model's regressors."
                f"{did_you_mean(typed, spellings.values())}"
            )
        values[name] = value
    if lacking := [field_name(field) for field in predictor.mean_fields if field_name(field) not in values]:
        hint = " Put commas between the values." * any("=" in value for value in values.values())
        raise UserError(f"{option('at')} {quoted(text)} gives no value for {', '.join(dict.fromkeys(lacking))}.{hint}")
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
    wanted = list(dict.fromkeys([*expected, *filter(None, [label, time, time and Field(time.name, Role.LABEL)])]))
    loaded = source.load(wanted, runner, expected=expected | ({label: Kind.TEXT} if label else {}))
    frames, warnings = loaded.frames, list(loaded.warnings)
    if time:
        if not is_in_time_order(frames, time):
            raise UserError(
                f"To take lags, the rows of {source.name} must be in rising order of {time.name}. Sort them."
            )
        warnings += check_times(frames, time, loaded.types[time].kind)
        frames = with_lags(with_periods(frames, time), to_lag)
    known = {field: _labels_known(design, field) for field in fields if fold_case and kinds[field] is Kind.TEXT}
    frames = frames.map(partial(_completed, kinds, given, known))
    size = chunk_rows or rows_per_block(design.model.layout.width)
    blocks = frames.expand(
        lambda frame: cut_into_blocks(int(frame.rows[:1].sum()) - 1, size, design.codebook.learnt, frame)
    )
    return NewRows(blocks, loaded.rows, label, warnings)


def _spellings(field: Field) -> list[str]:
    """The names under which new rows may give a field."""
    if not field.lag:
        return [field.name]
    steps = [f", {field.lag}", f",{field.lag}", f", k={field.lag}", *[""] * (field.lag == 1)]
    return [f"lag({field.name}{step})" for step in steps]


def _loosely(name: str) -> str:
    return re.sub(r"[\s`]", "", name).casefold()


def _labels_known(design: Design, field: Field) -> list[str]:
    """The levels of the variables that read this column, and the text that they compare it with."""
    users = [each for each in design.statement.expressions if field in fields_in(each)]
    levels = [level for each in users for level in design.codebook.levels.get(each.text, ()) if isinstance(level, str)]
    return levels + [node.value for each in users for node in walk(each) if isinstance(node, Text)]


def _completed(
    kinds: Mapping[Field, Kind], given: Mapping[Field, Field], known: Mapping[Field, Sequence[str]], frame: Frame
) -> Frame:
    """With a column for every field: all missing, if the source lacks it."""
    columns = dict(frame.columns)
    for field, kind in kinds.items():
        if field in given:
            columns[field] = frame.columns[given[field]]
        elif field not in columns:
            columns[field] = pa.nulls(len(frame), pa.string()) if kind is Kind.TEXT else np.full(len(frame), np.nan)
        if known.get(field):
            columns[field] = _in_the_case_of(texts(known[field]), columns[field])
    return Frame(columns, frame.rows)


def _in_the_case_of(levels: Texts, labels: Texts) -> Texts:
    folded = levels.take(pc.index_in(pc.utf8_lower(labels), value_set=pc.utf8_lower(levels)))
    return pc.if_else(pc.is_in(labels, value_set=levels), labels, pc.coalesce(folded, labels))
