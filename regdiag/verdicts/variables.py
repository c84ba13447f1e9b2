"""A model's regressors as its user thinks of them: exper is one variable, whatever powers and products it enters."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.codebook import Level
from regdiag.design.counterfactual import DataColumn, column_of, source_of
from regdiag.design.layout import CodedTerm, Layout
from regdiag.language.kinds import unwrapped
from regdiag.language.syntax import Call, ColumnRef, Node, Number, Operation, Prefix, bare_text, fields_in, walk
from regdiag.numerics.arrays import Bools, Floats
from regdiag.records import replace
from regdiag.sources.frame import Field
from regdiag.verdicts.derived import derived_columns

_NAMED_AS_A_LOG = re.compile(r"(?i:^(log|ln|l)\d*[_. ]|[_. ](log|ln)\d*$)|^([Ll]og|[Ll]n)[A-Z]")

Key: TypeAlias = tuple[str, frozenset[DataColumn]]
"""What makes two expressions the same, in whatever role their columns are read."""


def columns_in(node: Node) -> frozenset[DataColumn]:
    return frozenset(map(column_of, fields_in(node)))


def key_of(node: Node) -> Key:
    return "".join(unwrapped(node).text.split()), columns_in(node)


class Variable(Struct, frozen=True, eq=False, dict=True):
    node: Node
    levels: Sequence[Level]
    """Of a category."""
    values: Floats
    """In the rows at hand. Those of a category are its levels' places."""
    terms: Sequence[CodedTerm] = ()
    """All that it enters."""
    own_terms: Sequence[CodedTerm] = ()
    """Those that no other variable enters."""
    constants: Sequence[float] = ()
    """The numbers that the formula has beside its columns, as in I(age >= 65)."""

    @property
    def text(self) -> str:
        return self.node.text

    @cached_property
    def column(self) -> DataColumn | None:
        """The data column, if it is one as it stands."""
        return source_of(self.node)

    @cached_property
    def distinct(self) -> int:
        return len(np.unique(self.values))

    @property
    def is_continuous(self) -> bool:
        return not self.levels and self.distinct > 2

    @property
    def is_straight(self) -> bool:
        """Whether it is a term as it stands, and in no other."""
        return [term.label for term in self.terms] == [self.text]

    @cached_property
    def scaled(self) -> Floats:
        """Its columns in a product: centred and of size about 1, or indicators of all its levels but the first."""
        if self.levels:
            return np.asarray(1.0 * (self.values[:, None] == np.arange(1, len(self.levels))))
        centred = self.values - self.values.mean()
        return np.asarray(centred[:, None] / (np.abs(centred).max() or 1))

    def cut_between(self, inside: Bools) -> float | None:
        """A value that parts these rows exactly from the others: zero, one that the formula has, or the roundest."""
        lower, upper = sorted((self.values[inside], self.values[~inside]), key=np.mean)
        low, high = float(lower.max()), float(upper.min())
        if not (self.is_continuous and low <= high):
            return None
        roundings = (round(value, digits) for digits in range(-15, 16) for value in (high, (low + high) / 2))
        return next((cut for cut in (0.0, *self.constants, *roundings) if low <= cut <= high), low)

    @property
    def is_trend(self) -> bool:
        """Whether it rises by even steps along the rows, but for gaps and the lengths of months."""
        low, high = np.quantile(np.diff(self.values), [0.1, 0.9])
        return bool(low > 0 and high < 1.15 * low)

    @cached_property
    def enters(self) -> Callable[[Node], bool]:
        return entering(self.node)


def entering(variable: Node) -> Callable[[Node], bool]:
    """Tells whether a part of a term is built on the variable."""
    column, key = source_of(variable), key_of(variable)
    return lambda node: column in columns_in(node) if column else key in map(key_of, walk(node))


def find_derived(layout: Layout, block: Block) -> dict[Key, Node]:
    numbers = (factor.variable for term in layout.terms for factor in term.factors if not factor.levels)
    columns = {node: block.values(node) for node in numbers if isinstance(node, ColumnRef)}
    return {key_of(column): expression for column, expression in derived_columns(columns).items()}


def variables_of(layout: Layout, block: Block, derived: Mapping[Key, Node]) -> list[Variable]:
    """In the formula's order."""
    spelt = respelt(layout, derived)
    block = with_fields(spelt.fields, block)
    factors = {factor.variable.text: factor for term in spelt.terms for factor in term.factors}
    numbers = {text: _argument(factor.variable) for text, factor in factors.items() if not factor.levels}
    bases: dict[str, Node] = {}
    for text, node in sorted(numbers.items(), key=lambda item: len(list(walk(item[1])))):
        if not any(entering(base)(node) for base in bases.values()):
            # Two curves of one column, such as log(x) and sqrt(x), are terms in that column.
            twin = next((name for name, base in bases.items() if columns_in(base) == columns_in(node)), None)
            if twin and len(columns_in(node)) == 1:
                bases[twin] = next(part for part in walk(node) if isinstance(part, ColumnRef))
            else:
                bases[text] = node
    variables = [
        Variable(factor.variable, factor.levels, 1.0 * factor.codes(block))
        if factor.levels
        else Variable(bases[text], (), block.values(bases[text]))
        for text, factor in factors.items()
        if factor.levels or text in bases
    ]
    entered = np.array([[any(map(variable.enters, term.variables)) for term in spelt.terms] for variable in variables])

    def terms(chosen: Floats) -> list[CodedTerm]:
        return [layout.terms[j] for j in np.flatnonzero(chosen).tolist()]

    def constants(variable: Variable) -> list[float]:
        columns = columns_in(variable.node)
        beside = (factor.variable for factor in factors.values() if not isinstance(factor.variable, ColumnRef))
        parts = (part for node in beside if columns_in(node) & columns for part in walk(node))
        return [part.value for part in parts if isinstance(part, Number)]

    is_own = entered.sum(axis=0) == 1
    return [
        replace(variable, terms=terms(own), own_terms=terms(own & is_own), constants=constants(variable))
        for variable, own in zip(variables, entered, strict=True)
    ]


def _argument(node: Node) -> Node:
    """What a spline or a polynomial is a curve in."""
    inner = unwrapped(node)
    if not (isinstance(inner, Call) and inner.function in ("ns", "bs", "poly")):
        return node
    argument, typed = inner.arguments[0], bare_text(node)
    is_spelt = typed == inner.text or isinstance(argument, ColumnRef)  # or else it lacks a lag round the whole curve
    return argument if is_spelt else Call(typed.replace(inner.text, argument.text), "I", (argument,), ("x",))


def respelt(layout: Layout, substitutes: Mapping[Key, Node]) -> Layout:
    """The same columns under the same names, with some expressions written in other terms."""

    def spelt(node: Node) -> Node:
        if substitute := substitutes.get(key_of(node)):
            return replace(substitute, text=node.text)
        match node:
            case Operation():
                return replace(node, operands=tuple(map(spelt, node.operands)))
            case Prefix():
                return replace(node, operand=spelt(node.operand))
            case Call():
                return replace(node, arguments=tuple(map(spelt, node.arguments)))
        return node

    def term_spelt(term: CodedTerm) -> CodedTerm:
        factors = [replace(factor, variable=spelt(factor.variable)) for factor in term.factors]
        return CodedTerm(tuple(factor.variable for factor in factors), factors)

    return replace(layout, terms=list(map(term_spelt, layout.terms))) if substitutes else layout


def with_fields(fields: Iterable[Field], block: Block) -> Block:
    """A respelt layout may read a column in another role than the model does."""
    columns = block.frame.columns
    numbers = {column_of(field): cells for field, cells in columns.items() if isinstance(cells, np.ndarray)}
    wanted = {field: numbers[column_of(field)] for field in fields if field not in columns}
    return Block(block.frame.with_columns(wanted), block.positions, block.learnt) if wanted else block


def is_call(node: Node, function: str) -> bool:
    """Whether it is written so. Binding has turned a lag or a difference into arithmetic."""
    return node.text.partition("(")[0].strip() == function and "(" in node.text


def is_amount(node: Node, values: Floats) -> bool:
    """Whether it is a column or a ratio that is never negative, spans more than a doubling, and is no log already."""
    if values.min() < 0 or values.max() <= 2 * values.min():
        return False
    if isinstance(inner := unwrapped(node), Operation) and set(inner.operators) <= {"*", "/"}:
        return all(isinstance(operand, ColumnRef | Number) for operand in inner.operands)
    if not isinstance(node, ColumnRef):
        return False
    name = node.field.name
    # Datasets often call the log of wage lwage or logwage. Unlike a length or logins, it is small and has fractions.
    is_small = name[:1] in "lL" and values.max() < 30 and bool((values % 1).any())
    is_symmetric = values.mean() - np.median(values) < 0.2 * values.std()
    return not (_NAMED_AS_A_LOG.search(name) or (is_small and (is_symmetric or name.lower().startswith(("log", "ln")))))


def can_take_log(variable: Variable) -> bool:
    """Nobody would read a number of bedrooms in logs."""
    return variable.distinct > 8 and variable.values.min() > 0 and is_amount(variable.node, variable.values)
