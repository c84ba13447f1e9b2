"""What kind of value a bound expression has. Mixing kinds is refused here, before any row is evaluated."""

from collections.abc import Collection, Mapping, Sequence
from itertools import permutations
from typing import Any

from regdiag.errors import UserError
from regdiag.language.calendar import CALENDAR
from regdiag.language.functions import MISSING_LEVEL, OUTCOME
from regdiag.language.syntax import (
    COMPARISONS,
    Call,
    ColumnRef,
    Cut,
    Date,
    Node,
    Number,
    Operation,
    Prefix,
    Text,
    Truth,
    walk,
)
from regdiag.language.syntax import unwrapped as unwrapped
from regdiag.sources.frame import ColumnType, Field, Kind

_WHOLE_TERMS_ONLY = ("factor", "poly", "bs", "ns")


def kind_of(node: Node, types: Mapping[Field, ColumnType]) -> Kind:
    """Dates count as numbers."""
    if isinstance(node, Call) and node.function == OUTCOME:
        if not _is_call(unwrapped(node.arguments[0]), "factor"):
            _refuse_several_columns(node.arguments[0], "A response")
        return kind_of(node.arguments[0], types)
    for child in node.children:
        if isinstance(child, Call) and child.function in _WHOLE_TERMS_ONLY and not _is_call(node, "I"):
            raise UserError(f"{child.text} makes several columns, so it cannot be used inside '{node.text}'.")
    kinds = [kind_of(child, types) for child in node.children]
    match node:
        case Text():
            return Kind.TEXT
        case Truth():
            return Kind.BOOLEAN
        case ColumnRef():
            kind = types[node.field._replace(lag=0)].kind
            return Kind.NUMBER if kind is Kind.DATE else kind
        case Call(arguments=(time,)) if node.function in CALENDAR:
            if not _is_date(unwrapped(time), types):
                raise UserError(f"{node.text} needs a column of dates, which {time.text} is not.")
            return Kind.NUMBER
        case Call(function="I" | "factor"):
            return kinds[0]
        case Call(function="is.na"):
            return Kind.BOOLEAN
        case Call(function="addNA"):
            return Kind.TEXT
        case Call(function="cut") if kinds[0] is not Kind.TEXT:
            return Kind.TEXT
        case Call(function="coalesce") if len(set(kinds)) == 1:
            return kinds[0]
        case Call(function="coalesce") if Kind.TEXT in kinds:
            raise UserError(f"{node.text} mixes text and numbers. To make the missing a level, use addNA().")
        case Call(function="ifelse") if kinds[0] is not Kind.TEXT and kinds[1] is kinds[2]:
            return kinds[1]
        case Operation(operators=("==" | "!=",)) if kinds[0] is kinds[1]:
            return Kind.BOOLEAN
        case Operation(operators=("==" | "!=",)) if Kind.TEXT in kinds:
            words, other = node.operands if kinds[0] is Kind.TEXT else node.operands[::-1]
            if not isinstance(words, Text) or as_number(words.value) is None:
                raise UserError(f"'{node.text}' compares text with {other.text}, which is not text.")
            return Kind.BOOLEAN
    if Kind.TEXT in kinds:
        raise UserError(f"'{node.text}' needs numbers, but {node.children[kinds.index(Kind.TEXT)].text} is text.")
    is_logical = isinstance(node, Operation) and node.operators[0] in (*COMPARISONS, "&", "|")
    return Kind.BOOLEAN if is_logical or (isinstance(node, Prefix) and node.operator == "!") else Kind.NUMBER


def require_number(node: Node, types: Mapping[Field, ColumnType], purpose: str) -> None:
    if kind_of(node, types) is Kind.TEXT:
        raise UserError(f"{purpose} must be one column of numbers, which {node.text} is not.")
    _refuse_several_columns(node, purpose)


def _refuse_several_columns(node: Node, purpose: str) -> None:
    if isinstance(inner := unwrapped(node), Call) and inner.function in _WHOLE_TERMS_ONLY:
        raise UserError(f"{purpose} must be one column of numbers, which {node.text} is not.")


def _is_date(node: Node, types: Mapping[Field, ColumnType]) -> bool:
    if isinstance(node, ColumnRef):
        return types[node.field._replace(lag=0)].kind is Kind.DATE
    return isinstance(node, Date)


def check_dates(node: Node, types: Mapping[Field, ColumnType]) -> None:
    """Dates count days, so `day > 1980` would quietly mean a day in 1975."""
    for comparison in walk(node):
        if not (isinstance(comparison, Operation) and comparison.operators[0] in COMPARISONS):
            continue
        for column, value in permutations(map(unwrapped, comparison.operands)):
            is_plain = isinstance(column, ColumnRef) or (isinstance(column, Call) and column.function in CALENDAR)
            is_date = _is_date(column, types)
            if is_plain and isinstance(value, Number | ColumnRef) and is_date != _is_date(value, types):
                held = 'dates. Write one in quotes, as in "2020-12-31"' if is_date else "numbers, not dates"
                raise UserError(f"'{comparison.text}' compares unlike things: {column.text} holds {held}.")


def in_level_order(node: Node, found: Collection[Any], types: Mapping[Field, ColumnType]) -> list[Any]:
    """The values found of a categorical expression: in the order that its file or its bins give, or else sorted."""
    declared: Sequence[str] = ()
    match unwrapped(node):
        case ColumnRef(field=column):
            declared = types[column._replace(lag=0)].order
        case Cut(labels=labels):
            declared = labels
        case Call(function="factor" | "coalesce", arguments=(first, *_)):
            return in_level_order(first, found, types)
        case Call(function="addNA", arguments=(first,)):
            known = set(found) - {MISSING_LEVEL}
            is_text = kind_of(first, types) is Kind.TEXT
            declared = [*(in_level_order(first, known, types) if is_text else sorted(known, key=float)), MISSING_LEVEL]
    levels = [level for level in dict.fromkeys(declared) if level in found]
    return levels + sorted(set(found) - set(levels))


def as_number(text: str) -> float | None:
    """Quoted text that is compared with numbers or booleans."""
    try:
        return float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        return None


def _is_call(node: Node, function: str) -> bool:
    return isinstance(node, Call) and node.function == function
