"""The new rows that a backtest checks: those of the fitted series that come after the fit."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from regdiag.commands.predict.model import Model, reading_after
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, SourceView, Workspace
from regdiag.design.blocks import Block
from regdiag.design.lags import rows_of
from regdiag.design.missing_codes import refuse_missing_codes
from regdiag.design.parsed_formula import ParsedFormula
from regdiag.design.row_index import distinct_times
from regdiag.design.spec import ModelSpec
from regdiag.engine.dataset import Dataset
from regdiag.engine.plans import total
from regdiag.engine.runner import Runner
from regdiag.errors import UserError
from regdiag.formatting import count, quoted
from regdiag.language.kinds import kind_of
from regdiag.language.syntax import Node, Operation, fields_in, tie_breakers
from regdiag.mentions import option
from regdiag.options import TestOptions
from regdiag.prediction.backtest.totals import rows_before_and_after
from regdiag.records import replace
from regdiag.report import Notice
from regdiag.sources.frame import Field, Kind, Loaded, Role
from regdiag.sources.source import Source


class CheckedRows(NamedTuple):
    name: str
    blocks: Dataset[Block]
    size: int
    from_the_end: Callable[[], Dataset[Block]] | None
    """The same rows, with forecasts for their lagged responses."""
    only_later: bool = False
    """Whether those within the fitted period are left out."""
    warnings: Sequence[Notice] = ()


def rows_to_check(model: Model, new: Data, request: Request[TestOptions], workspace: Workspace) -> CheckedRows:
    predictor, design, warnings = model.predictor, model.predictor.design, []
    response = [field.name for field in fields_in(design.spec.equation.response) if not field.lag]
    typed = () if request.options.formula else request.options.cluster
    reading = reading_after(predictor.reading, request.reading)
    source = workspace.open(new, list(dict.fromkeys([*(model.header_names or response), *typed])), reading)
    source = _own_series(source, design.spec, model.opening["data"].get("where"), workspace.runner)
    for field in predictor.clusters:
        if source.resolve(field.name) is None:
            lacks = f"{source.name} has no column {quoted(field.name)}"
            if typed:
                raise UserError(f"{lacks}.")
            warnings.append(Notice("cluster-missing", f"{lacks}, so the verdict does not allow for its clusters."))
    rows = replace(model.reader(request, workspace), observed=True).read(source, [])
    if not reading.keeps_lookalikes:
        rows.blocks.run(refuse_missing_codes(design.spec, design.codebook.types, source.name), "Checking values")
    before, after = rows_before_and_after(predictor, rows.blocks)
    if before and predictor.history:
        end = f"{predictor.history.last_label}, where the fitted rows end"
        message = (
            f"{source.name} has {count(before, 'row')} up to {end}. Only the later ones are checked."
            if after
            else f"{source.name} has no row after {end}. If these are the rows fitted, the backtest shows nothing."
        )
        warnings.append(Notice("fitted-period", message))
    only_later = bool(before and after)
    size, from_the_end = rows.count - before * only_later, rows.from_the_end if after else None
    return CheckedRows(source.name, rows.blocks, size, from_the_end, only_later, [*rows.warnings, *warnings])


def _own_series(source: Source, spec: ModelSpec, where: str | None, runner: Runner) -> Source:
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
