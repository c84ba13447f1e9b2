"""The tree of an expression. Two nodes are equal if they mean the same, however they were spaced."""

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import astuple

from regdiag.sources.frame import LAST_DIGITS, LONG_WHOLE, Field, Role

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


class Node(Struct, frozen=True, eq=False):
    text: str
    """As typed. It is no part of the meaning."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and astuple(self)[1:] == astuple(other)[1:]

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(astuple(self)[1:])

    @property
    def children(self) -> tuple["Node", ...]:
        return ()


class Number(Node, frozen=True):
    value: float
    last_digits: int | None = None
    """Of a whole number that is too long for `value`."""


class Date(Number, frozen=True):
    """Quoted text once it is bound as a date, in days since 1970-01-01."""


class Truth(Node, frozen=True):
    value: bool


class Text(Node, frozen=True):
    value: str
    ignores_case: bool = False


class Name(Node, frozen=True):
    name: str


class Dot(Node, frozen=True):
    """All the other columns."""


class ColumnRef(Node, frozen=True):
    """A Name once it is bound to a column."""

    field: Field


class Parameter(Node, frozen=True):
    """A Name once it is bound to a parameter."""

    name: str


class Operation(Node, frozen=True):
    """`operands` joined from left to right by `operators`. A long sum is one node, so that trees stay shallow."""

    operators: tuple[str, ...]
    operands: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands


class Prefix(Node, frozen=True):
    operator: str
    operand: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.operand,)


class Call(Node, frozen=True):
    function: str
    arguments: tuple[Node, ...]
    keywords: tuple[str, ...]
    """One for each argument; empty where it is given by position. Binding names them all."""

    @property
    def children(self) -> tuple[Node, ...]:
        return self.arguments

    def argument(self, keyword: str) -> Node | None:
        return self.arguments[self.keywords.index(keyword)] if keyword in self.keywords else None


class Cut(Call, frozen=True):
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


def bare_text(node: Node) -> str:
    """Its text without any I(). A lag is bound as an I() too, but what is inside that does not spell the lag."""
    is_typed_so = isinstance(node, Call) and node.function == "I" and node.text.partition("(")[0].strip() != "lag"
    return bare_text(node.children[0]) if is_typed_so else node.text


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
