"""What is refused, or warned of, before a model is fitted."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.codebook import Codebook, is_categorical, levels_in, transforms_by_depth
from regdiag.design.mask import Mask, field_name
from regdiag.design.row_index import counts_periods
from regdiag.design.spec import ModelSpec
from regdiag.design.trials import check_trials
from regdiag.engine.plans import Plan, scan
from regdiag.errors import UserError
from regdiag.formatting import count
from regdiag.language.kinds import check_dates, kind_of, require_number
from regdiag.language.missing import columns_of_mean
from regdiag.language.parser import spell_name
from regdiag.language.syntax import Call, ColumnRef, Node, fields_in, walk
from regdiag.language.terms import label
from regdiag.language.transforms import asked_width, is_transform, width_of
from regdiag.mentions import option
from regdiag.report import Notice
from regdiag.sources.frame import ColumnType, Field, Frame, Kind

_LARGEST = 1e140  # squares must not overflow
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_LIKE_A_DATE = (
    rf"\d{{4}}(?:[-/](?:0?[1-9]|1[0-2])(?!\d)| ?Q\d| ?{_MONTH})|\d\d?[-./ ]\w{{1,9}}[-./ ]\d\d|{_MONTH}[- ]\d\d"
)
_DOMAINS = {"log": "> 0", "log2": "> 0", "log10": "> 0", "log1p": "> -1", "sqrt": ">= 0"}


def check_kinds(spec: ModelSpec, types: Mapping[Field, ColumnType]) -> None:
    for node in [*spec.numbers, *filter(None, [spec.equation.mean])]:
        require_number(node, types, "A response, an offset or a nonlinear mean")
    for variable in spec.variables:
        kind_of(variable, types)
    for node in [*spec.expressions, *filter(None, [spec.where])]:
        check_dates(node, types)
    if where := spec.where:
        if learning := next(filter(is_transform, walk(where)), None):
            raise UserError(
                f"{option('where')} cannot use {learning.text}, which is learnt from the rows that it leaves."
            )
        if kind_of(where, types) is not Kind.BOOLEAN:
            raise UserError(
                f"{option('where')} needs a condition, such as 'x > 0', but '{where.text}' is not true or false."
            )
    if spec.time and types[spec.time].has_infinity:
        raise UserError(
            f"{option('time', spec.time.name)} holds an infinite value, which has no place in a series. "
            f"To leave such rows out, add {option('na', ['inf', '-inf'])}."
        )
    if spec.skedastic and spec.skedastic.offsets:
        raise UserError(f"{option('skedastic')} cannot hold an offset.")
    if spec.enlarged and spec.enlarged.offsets != spec.equation.terms.offsets:
        raise UserError(f"{option('add')} cannot hold an offset.")


def levels_at_least(spec: ModelSpec, first: Frame) -> dict[Node, int]:
    """In the first piece of a large file, so that a column of ids can be refused before the rest is read."""
    if counts_periods(spec):
        return {}
    types = {
        field: ColumnType(Kind.NUMBER if isinstance(column, np.ndarray) else Kind.TEXT)
        for field, column in first.columns.items()
    }
    try:
        if spec.where and (kind_of(spec.where, types) is Kind.TEXT or _learns(spec.where)):
            return {}
        categorical = [
            variable for variable in spec.variables if is_categorical(variable, types) and not _learns(variable)
        ]
    except UserError:
        return {}  # the whole file decides the types
    used = Mask(spec).apply(first)
    return {variable: len(levels_in(variable, Block(used, used.rows, {}))) for variable in categorical}


def check_values(expressions: Sequence[Node], spec: ModelSpec | None, source: str) -> Plan[None]:
    """Refuse the first row in which an expression is not finite or, given the spec, a weight is negative."""
    weights = spec.weights if spec else None
    mean = spec.equation.mean if spec else None
    checked = [*expressions, *(columns_of_mean(mean).values() if mean else ())]

    share = spec.equation.response if spec and spec.trials else None

    def check(block: Block) -> None:
        if share:
            check_trials(share, block, f"{source},")
        faults = [
            (place, node) for node in checked if (place := _first_fault(block, node, node is weights)) is not None
        ]
        if faults:
            raise UserError(_describe_fault(block, *min(faults, key=lambda fault: fault[0]), source))

    return scan(check, lambda *_: None)


def spec_notices(spec: ModelSpec, codebook: Codebook) -> list[Notice]:
    notices = [
        Notice("nothing-removed", f"'- {name}' removes a term that is not there. To subtract, write I(… - {name}).")
        for name in dict.fromkeys(label(term) for terms in spec.term_lists for term in terms.removed_in_vain)
    ]
    for calls in transforms_by_depth(spec.variables):
        notices += [
            Notice("knots-dropped", f"{call.text} has only {count(width, 'column')}, as knots fall on a boundary.")
            for call in calls
            if (width := width_of(call, codebook.learnt)) < asked_width(call)
        ]
    for name in (variable.text for variable in spec.variables if isinstance(variable, ColumnRef)):
        if (levels := codebook.levels.get(name)) and all(re.match(_LIKE_A_DATE, str(level)) for level in levels):
            message = (
                f"{name} holds dates as text, which are used as {len(levels):,} categories. "
                f"For a trend add {option('time', name)}; to keep the categories, write factor({name})."
            )
            notices.append(Notice("dates-as-categories", message))
    return notices


def _learns(node: Node) -> bool:
    return any(map(is_transform, walk(node)))


def _first_fault(block: Block, node: Node, is_weight: bool) -> int | None:
    values = block.values(node)
    if not isinstance(values, np.ndarray):
        return values.to_pylist().index(None) if values.null_count else None
    least, (low, high) = 0 if is_weight else -_LARGEST, block.ends(node)
    if low >= least and high <= _LARGEST:
        return None
    return int(np.argmin(((values >= least) & (values <= _LARGEST)).reshape(len(values), -1).all(axis=1)))


def _describe_fault(block: Block, place: int, node: Node, source: str) -> str:
    where = f"{source}, row {block.frame.rows[place]}"
    values = block.values(node)
    value = max(np.atleast_1d(values[place]), key=abs) if isinstance(values, np.ndarray) else np.nan
    if np.isfinite(value) and abs(value) > _LARGEST:
        advice = f"Rescale it, or use {option('where')} or {option('na')}."
        return f"{where}: {node.text} is {value:g}, beyond the limit of {_LARGEST:g}. {advice}"
    if np.isfinite(value):
        positive = option("where", f"{spell_name(node.text)} > 0")
        return f"{where}: the weight {node.text} is negative ({value:g}). Add {positive}."
    columns = {field: block.frame.columns[field] for field in fields_in(node)}
    inputs = [f"{field_name(field)} = {cells[place]:g}" for field, cells in columns.items() if hasattr(cells, "ndim")]
    because = f" at {', '.join(inputs[:3])}" if inputs and not isinstance(node, ColumnRef) else ""
    fault = "undefined" if np.isnan(value) else "infinite"
    guard = option("where", _guard(block, place, node))
    return f"{where}: {node.text} is {fault}{because}. To leave such rows out, add {guard}."


def _guard(block: Block, place: int, node: Node) -> str:
    """A condition that leaves out the rows where the innermost faulty part is not finite."""
    function = node.function if isinstance(node, Call) else ""
    if function not in ("ifelse", "coalesce"):  # the branch not taken may be at fault
        for child in node.children:
            values = block.values(child)
            if isinstance(values, np.ndarray) and not np.isfinite(values[place]).all():
                return _guard(block, place, child)
    if function in _DOMAINS:
        return f"{node.children[0].text} {_DOMAINS[function]}"
    return f"abs({node.text}) < 1e100"
