"""Every choice that depends on the data, frozen: column types, levels, and the constants of transforms."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan, scan
from regdiag.errors import LimitError, UserError
from regdiag.formatting import listing, quoted
from regdiag.language.calendar import SEASONS
from regdiag.language.functions import OUTCOME
from regdiag.language.kinds import as_number, in_level_order, kind_of, unwrapped
from regdiag.language.syntax import Call, Node, Number, Text, Truth, fields_in, walk
from regdiag.language.terms import MAX_COLUMNS
from regdiag.language.transforms import Learnt, is_transform, key_of
from regdiag.mentions import option
from regdiag.sources.frame import ColumnType, Field, Kind

Level: TypeAlias = str | float | bool


class Codebook(Struct, frozen=True):
    types: Mapping[Field, ColumnType]
    learnt: Learnt
    levels: Mapping[str, Sequence[Level]]
    """Of each categorical variable, by its text. The baseline comes first."""


def level_name(level: Level) -> str:
    if isinstance(level, str | bool):
        return level if isinstance(level, str) else str(level).upper()
    return f"{level + 0:.15g}" if float(f"{level:.15g}") == level else repr(level)


def is_categorical(variable: Node, types: Mapping[Field, ColumnType]) -> bool:
    inner = unwrapped(_without_outcome(variable))
    makes_levels = isinstance(inner, Call) and inner.function in ("factor", "season", *SEASONS)
    return kind_of(variable, types) is not Kind.NUMBER or makes_levels


def transforms_by_depth(expressions: Sequence[Node]) -> Iterator[list[Call]]:
    """A transform can be learnt only after those inside it. Of a call and its lags, the latest is learnt from."""
    found = [node for expression in expressions for node in walk(expression) if is_transform(node)]
    found.sort(key=lambda call: -sum(field.lag for field in fields_in(call)))
    calls = {key_of(call): call for call in found}
    depths = {key: sum(map(is_transform, walk(call))) for key, call in calls.items()}
    for depth in sorted(set(depths.values())):
        yield [call for key, call in calls.items() if depths[key] == depth]


def learn_levels(variable: Node, types: Mapping[Field, ColumnType]) -> Plan[list[Level]]:
    def merge(earlier: set[Level], later: set[Level]) -> set[Level]:
        earlier |= later
        refuse_too_many_levels(variable, len(earlier))
        return earlier

    is_boolean = kind_of(variable, types) is Kind.BOOLEAN
    found = set() if is_boolean else (yield from scan(partial(levels_in, variable), merge))
    return levels_among(variable, found, types)


def levels_among(variable: Node, found: set[Level], types: Mapping[Field, ColumnType]) -> list[Level]:
    """Those of a model whose rows hold these, with the baseline first."""
    if kind_of(variable, types) is Kind.BOOLEAN:
        return _with_baseline(variable, [False, True])
    levels: list[Level] = in_level_order(_without_outcome(variable), found, types)
    if _without_outcome(variable) is not variable and len(levels) != 2:
        held = listing([quoted(level_name(level)) for level in levels], limit=5)
        raise UserError(
            f"A yes-or-no response needs two labels, but in the rows used {variable.text} has {len(levels):,}: {held}."
        )
    if len(levels) == 1:
        raise UserError(
            f"{variable.text} is {quoted(level_name(levels[0]))} in every row used, so it has no effect to estimate. "
            "Take it out of the formula."
        )
    return _with_baseline(variable, levels)


def levels_in(variable: Node, block: Block) -> set[Level]:
    values = block.values(variable)
    distinct = np.unique(values[np.isfinite(values)]) if isinstance(values, np.ndarray) else values.unique().drop_null()
    refuse_too_many_levels(variable, len(distinct))
    return set(distinct.tolist())


def refuse_too_many_levels(variable: Node, count: int) -> None:
    if count > MAX_COLUMNS:
        raise LimitError(
            f"{variable.text} has more levels than the limit of {MAX_COLUMNS:,} design columns. "
            "If it names rows or groups, take it out of the formula "
            f"and give it to {option('id')} or {option('cluster')}."
        )


def _without_outcome(variable: Node) -> Node:
    return variable.arguments[0] if isinstance(variable, Call) and variable.function == OUTCOME else variable


def _factor_call(variable: Node) -> Call | None:
    inner = unwrapped(_without_outcome(variable))
    return inner if isinstance(inner, Call) and inner.function == "factor" else None


def _with_baseline(variable: Node, levels: list[Level]) -> list[Level]:
    call = _factor_call(variable)
    reference = call.argument("ref") if call else None
    if not isinstance(reference, Text | Number | Truth):
        return levels
    typed = reference.value if isinstance(reference, Text) else reference.text
    if isinstance(reference, Text) and reference.ignores_case:
        typed = next((level for level in map(str, levels) if level.lower() == typed.lower()), typed)
    baseline = typed if isinstance(levels[0], str) else as_number(typed)
    if baseline not in levels:
        known = listing([level_name(level) for level in levels], limit=8)
        raise UserError(f"In {variable.text}, no row used has the level {quoted(typed)}. The levels are {known}.")
    return sorted(levels, key=lambda level: level != baseline)
