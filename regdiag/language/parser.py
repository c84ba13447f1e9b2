"""From text to trees, with R's precedence."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeVar

from regdiag.errors import LimitError, UserError
from regdiag.formatting import quoted
from regdiag.language.syntax import COMPARISONS, Call, Dot, Name, Node, Operation, Prefix, Text, Truth, number

T = TypeVar("T")

MAX_LENGTH = 100_000
MAX_NESTING = 100

# Anything outside ASCII counts as a letter, except the signs that word processors put in place of operators and quotes.
_LETTER = r"[^\x00-\x40\x5b-\x5e\x60\x7b-\xa0\s−–—×÷“”‘’˜∼≤≥≠]"
_PLAIN_NAME = rf"(?:{_LETTER}|\.(?![0-9]))(?:{_LETTER}|[0-9.])*"
_TRUTHS = {"TRUE": True, "FALSE": False, "True": True, "False": False}

_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<text>"[^"]*"|'[^']*')
    | (?P<backticked>`(?:[^`]|``)+`)
    | (?P<name>{_PLAIN_NAME})
    | (?P<sign>%in%|\|\||&&|\*\*|[!=<>]=|\S)""",
    re.VERBOSE,
)

_SUMS = ("+", "-")
_PRECEDENCE = (("|",), ("&",), COMPARISONS, _SUMS, ("*", "/"), ("%in%",), (":",))
"""Loosest first. '!' binds just above '&'; signs, and then powers, bind above them all."""
_END = "end"
_SPELLINGS = {"**": "^", "&&": "&", "||": "|"}


# Each model of a set, and each cure, is parsed several times. Trees never change, so they can be shared.
@lru_cache(maxsize=32)
def parse_formula(text: str, what: str = "The formula") -> tuple[Node, Node]:
    if "~" not in text:
        raise UserError(f"{what} {quoted(text)} has no '~'. Write it as 'y ~ a + b', in quotes.")
    parser = _Parser(text, what)
    response = parser.operation()
    parser.expect("~")
    right_side = parser.operation()
    parser.expect(_END)
    return response, right_side


@lru_cache(maxsize=32)
def parse_expression(text: str, what: str) -> Node:
    parser = _Parser(text, what)
    expression = parser.operation()
    parser.expect(_END)
    return expression


def parse_equations(text: str, what: str) -> list[list[Node]]:
    """The sides of each equation in a comma list."""
    parser = _Parser(text, what)
    side = partial(parser.operation, _PRECEDENCE.index(_SUMS))
    equations = parser.several(lambda: parser.several(side, "=", "=="), ",")
    parser.expect(_END)
    return equations


def spell_name(column: str) -> str:
    """A column's name as a formula needs it."""
    plain = re.fullmatch(_PLAIN_NAME, column) and column not in (".", *_TRUTHS)
    return column if plain else f"`{column.replace('`', '``')}`"


class _Token(NamedTuple):
    kind: str
    """A sign is its own kind."""
    text: str
    start: int


class _Parser:
    """Recursive descent. A parser generator took a tenth of a small job to load and to build its tables."""

    def __init__(self, source: str, what: str) -> None:
        if len(source) > MAX_LENGTH:
            raise LimitError(
                f"{what} has {len(source):,} characters; the limit is {MAX_LENGTH:,}. '.' stands for all columns."
            )
        self._source, self._what = source, what
        self._tokens = [*map(_token, _TOKEN.finditer(source)), _Token(_END, "", len(source))]
        self._place = self._nesting = 0

    def expect(self, *kinds: str) -> _Token:
        if token := self._take(*kinds):
            return token
        raise UserError(_explain(self._source, self._next.start, self._what))

    def several(self, item: Callable[[], T], *separators: str) -> list[T]:
        items = [item()]
        while self._take(*separators):
            items.append(item())
        return items

    def operation(self, level: int = 0) -> Node:
        """Operands joined by the operators of this level of precedence."""
        if level == len(_PRECEDENCE):
            return self._power()
        start, signs = self._next.start, _PRECEDENCE[level]
        if signs is COMPARISONS and self._take("!"):
            return self._made(Prefix, start, "!", self._nested(partial(self.operation, level)))
        operands, operators = [self.operation(level + 1)], list[str]()
        while not (signs is COMPARISONS and operators) and (operator := self._take(*signs)):
            operators.append(operator.kind)
            operands.append(self.operation(level + 1))
        return self._made(Operation, start, tuple(operators), tuple(operands)) if operators else operands[0]

    def _power(self) -> Node:
        start = self._next.start
        if sign := self._take(*_SUMS):
            return self._made(Prefix, start, sign.kind, self._nested(self._power))
        base = self._atom()
        return self._made(Operation, start, ("^",), (base, self._nested(self._power))) if self._take("^") else base

    def _atom(self) -> Node:
        token = self.expect("number", "text", "name", "backticked", "(")
        if token.kind == "(":
            inner = self._nested(self.operation)
            self.expect(")")
            return inner
        if token.kind != "name" or not self._take("("):
            return _leaf(token)
        given = self._nested(lambda: [] if self._next.kind == ")" else self.several(self._argument, ","))
        self.expect(")")
        keywords, arguments = tuple(keyword for keyword, _ in given), tuple(value for _, value in given)
        return self._made(Call, token.start, token.text, arguments, keywords)

    def _argument(self) -> tuple[str, Node]:
        keyword = ""
        if self._next.kind == "name" and self._tokens[self._place + 1].kind == "=":
            keyword = self.expect("name").text
            self.expect("=")
        return keyword, self.operation()

    def _nested(self, parse: Callable[[], T]) -> T:
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise LimitError(f"{self._what} is nested too deeply; the limit is {MAX_NESTING} levels.")
        parsed = parse()
        self._nesting -= 1
        return parsed

    def _made(self, kind: type[Node], start: int, *contents: Any) -> Node:
        """A node of the text from `start` through the last token taken."""
        last = self._tokens[self._place - 1]
        return kind(self._source[start : last.start + len(last.text)], *contents)

    @property
    def _next(self) -> _Token:
        return self._tokens[self._place]

    def _take(self, *kinds: str) -> _Token | None:
        if (token := self._next).kind not in kinds:
            return None
        self._place += 1
        return token


def _token(match: re.Match[str]) -> _Token:
    kind = _SPELLINGS.get(match[0], match[0]) if match.lastgroup == "sign" else str(match.lastgroup)
    return _Token(kind, match[0], match.start())


def _explain(text: str, place: int, what: str) -> str:
    before, rest = text[:place].rstrip(), text[place:]
    if not rest:
        missing = "a ')' is missing" if text.count("(") > text.count(")") else "something is missing at the end"
        return f"{what} {quoted(text)} is not complete: {missing}."
    if rest[0] in "\"'`":
        hint = "A quote may be unclosed, or an operator missing."
    elif rest[0] == "=":
        hint = "To compare, write '=='."
    elif rest[0] == "~":
        hint = "A formula has one '~', with the response on its left; a list of terms has none."
    elif re.match(r"(and|or)\b", rest, re.IGNORECASE) or re.search(r"\bnot$", before, re.IGNORECASE):
        hint = "Write '&' for and, '|' for or, and '!' for not."
    elif re.match(r"%in%|in\b", rest, re.IGNORECASE):
        hint = "Write a set as in 'x %in% c(1, 2)'."
    elif rest[0] == "%":
        hint = "Write a percentage as a fraction, such as 0.5."
    elif rest[0] in "<>":
        hint = "Make one comparison at a time, as in '1 < x & x < 3'."
    elif rest[0] in "+-*/^:(),&|":
        hint = "Look for a stray operator or bracket."
    else:
        hint = "Look for a missing operator, and put `backticks` round a name that has spaces or signs in it."
    where = f"after {quoted(before[-30:])}" if before else "at the start"
    return f"{what} has an unexpected {quoted(rest.split()[0], 20)} {where}. {hint}"


def _leaf(token: _Token) -> Node:
    text = token.text
    if token.kind == "number":
        return number(text, float(text))
    if token.kind == "text":
        return Text(text, unicodedata.normalize("NFC", text[1:-1].strip()))
    if token.kind == "backticked":
        return Name(text, text[1:-1].replace("``", "`"))
    if text in _TRUTHS:
        return Truth(text, _TRUTHS[text])
    return Dot(text) if text == "." else Name(text, text)
