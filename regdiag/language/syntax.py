"""The tree of an expression. Two nodes are equal if they mean the same, however they were spaced."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from regdiag.sources.frame import LAST_DIGITS, LONG_WHOLE, Field, Role

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


@dataclass(frozen=True)
class Node:
    text: str = field(compare=False)
    """As typed."""

    @property
    def children(self) -> tuple["Node", ...]:
        return ()


@dataclass(frozen=True)
class Number(Node):
    value: float
    last_digits: int | None = None
    """Of a whole number that is too long for `value`."""


@dataclass(frozen=True)
class Date(Number):
    """Quoted text once it is bound as a date, in days since 1970-01-01."""


@dataclass(frozen=True)
class Truth(Node):
    value: bool


@dataclass(frozen=True)
class Text(Node):
    value: str
    ignores_case: bool = False


@dataclass(frozen=True)
class Name(Node):
    name: str


@dataclass(frozen=True)
class Dot(Node):
    """All the other columns."""


@dataclass(frozen=True)
class ColumnRef(Node):
    """A Name once it is bound to a column."""

    field: Field


@dataclass(frozen=True)
class Parameter(Node):
    """A Name once it is bound to a parameter."""

    name: str


@dataclass(frozen=True)
class Operation(Node):
    """`operands` joined from left to right by `operators`. A long sum is one node, so that trees stay shallow."""

    operators: tuple[str, ...]
    operands: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands


@dataclass(frozen=True)
class Prefix(Node):
    operator: str
    operand: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.operand,)


@dataclass(frozen=True)
class Call(Node):
    function: str
    arguments: tuple[Node, ...]
    keywords: tuple[str, ...]
    """One for each argument; empty where it is given by position. Binding names them all."""

    @property
    def children(self) -> tuple[Node, ...]:
        return self.arguments

    def argument(self, keyword: str) -> Node | None:
        return self.arguments[self.keywords.index(keyword)] if keyword in self.keywords else None


@dataclass(frozen=True)
class Cut(Call):
    """A call of cut() once it is bound. Its one argument is the number to put into bins."""

    breaks: tuple[float, ...]
    labels: tuple[str, ...]
    is_right_closed: bool
    includes_lowest: bool


def calls(node: Node, *functions: str) -> bool:
    """Whether one of these functions occurs anywhere in the tree."""
    return any(isinstance(inner, Call) and inner.function in functions for inner in walk(node))


def walk(node: Node) -> Iterator[Node]:
    """Every node of the tree, from left to right and inner ones first."""
    for child in node.children:
        yield from walk(child)
    yield node


def names_in(*nodes: Node) -> list[str]:
    return list(dict.fromkeys(inner.name for node in nodes for inner in walk(node) if isinstance(inner, Name)))


def fields_in(*nodes: Node) -> list[Field]:
    return list(dict.fromkeys(inner.field for node in nodes for inner in walk(node) if isinstance(inner, ColumnRef)))


def equality_tests(*nodes: Node) -> list[Operation]:
    every = (inner for node in nodes for inner in walk(node))
    return [inner for inner in every if isinstance(inner, Operation) and inner.operators[0] in ("==", "!=")]


def unwrapped(node: Node) -> Node:
    """The node inside any I()."""
    return unwrapped(node.children[0]) if isinstance(node, Call) and node.function == "I" else node


def number(text: str, value: float) -> Number:
    """The node for a number that was typed so, in quotes or not."""
    whole = re.fullmatch(r"[-+]?(\d+)(?:\.0*)?", text.strip("\"' ")) if abs(value) >= LONG_WHOLE else None
    return Number(text, value, whole and int(whole[1][-LAST_DIGITS:]) * (-1 if value < 0 else 1))


def last_digits_of(node: Node) -> Field | int | None:
    """What tells this side of a comparison from a whole number that rounds to the same float."""
    match unwrapped(node):
        case ColumnRef(field=column) if column.role in (Role.VALUE, Role.NUMBER, Role.TIME):
            return column._replace(role=Role.LAST_DIGITS)
        case Number(last_digits=digits):
            return digits
        case Prefix(operator="-", operand=Number(last_digits=int(digits))):
            return -digits
    return None


def tie_breakers(*nodes: Node) -> list[Field]:
    """The fields to load beside `fields_in`, so that comparisons of long whole numbers are exact."""
    found: list[Field] = []
    for node in (inner for tree in nodes for inner in walk(tree)):
        if isinstance(node, Operation) and node.operators[0] in COMPARISONS:
            sides = list(map(last_digits_of, node.operands))
            found += [side for side in sides if isinstance(side, Field) and None not in sides]
    return found
