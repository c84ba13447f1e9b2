"""The fitted series' own rows in a long file of new rows, which holds several series."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from regdiag.commands.many.sharing import SourceView
from regdiag.design.lags import rows_of
from regdiag.design.parsed_formula import ParsedFormula
from regdiag.design.row_index import distinct_times
from regdiag.design.spec import ModelSpec
from regdiag.engine.plans import total
from regdiag.engine.runner import Runner
from regdiag.errors import UserError
from regdiag.language.kinds import kind_of
from regdiag.language.syntax import Node, Operation, fields_in, tie_breakers
from regdiag.mentions import option
from regdiag.sources.frame import Field, Kind, Loaded, Role
from regdiag.sources.source import Source


def own_series(source: Source, spec: ModelSpec, where: str | None, runner: Runner) -> Source:
    """Where the new rows repeat a time, those that pass the fit's tests of equality, such as firm == "A"."""
    if spec.time is None or spec.unit or source.resolve(spec.time.name) is None:
        return source
    time = spec.time
    if not _repeats(source.load([time], runner, expected={}), time):
        return source
    tests = _picking(spec, where, source) if where else []

    def loaded(fields: Sequence[Field], expected: Mapping[Field, Kind] | None) -> Loaded:
        wanted = [*fields, *fields_in(*tests), *tie_breakers(*tests)]
        whole = source.load(list(dict.fromkeys(wanted)), runner, expected=expected)
        for test in tests:
            kind_of(test, whole.types)  # which refuses a comparison of unlike things
        frames = whole.frames.map(partial(rows_of, tests))
        return replace(whole, frames=frames, rows=frames.run(total(len), "Counting rows"))

    own = loaded([time], {})
    if not own.rows or _repeats(own, time):
        raise UserError(
            f"{source.name} has several rows for one {time.name}, and the fit is of a single series. "
            f"Give only that series, or fit with {option('unit', placeholder='COLUMN')} for a panel."
        )
    return SourceView(source, loaded)


def _repeats(loaded: Loaded, time: Field) -> bool:
    timed = loaded.frames.run(total(lambda frame: int((~np.isnan(frame.columns[time])).sum())), "Counting rows")
    return bool(len(distinct_times(loaded.frames, time)) < timed)


def _picking(spec: ModelSpec, where: str, source: Source) -> list[Node]:
    def is_readable(field: Field) -> bool:
        is_time = field.role is Role.PERIOD or field.name == spec.model_text.time
        return not (is_time or field.lag) and source.resolve(field.name) is not None

    condition = ParsedFormula(replace(spec.model_text, where=where)).bind(spec.dot, lambda name: name != "pi").where
    return [test for test in _equalities(condition) if all(map(is_readable, fields_in(test)))]


def _equalities(node: Node | None) -> Iterator[Node]:
    """Those that a row must pass."""
    if isinstance(node, Operation) and set(node.operators) == {"&"}:
        for operand in node.operands:
            yield from _equalities(operand)
    elif isinstance(node, Operation) and node.operators == ("==",):
        yield node
