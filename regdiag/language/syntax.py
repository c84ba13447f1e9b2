"""The tree of an expression. Two nodes are equal if they mean the same, however they were spaced."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from regdiag.sources.frame import Field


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


def walk(node: Node) -> Iterator[Node]:
    """Every node of the tree, from left to right and inner ones first."""
    for child in node.children:
        yield from walk(child)
    yield node


def names_in(*nodes: Node) -> list[str]:
    return list(dict.fromkeys(each.name for node in nodes for each in walk(node) if isinstance(each, Name)))


def fields_in(*nodes: Node) -> list[Field]:
    return list(dict.fromkeys(each.field for node in nodes for each in walk(node) if isinstance(each, ColumnRef)))


def equality_tests(*nodes: Node) -> list[Operation]:
    every = (each for node in nodes for each in walk(node))
    return [each for each in every if isinstance(each, Operation) and each.operators[0] in ("==", "!=")]
