"""From text to trees, with R's precedence."""

import functools
import re
import unicodedata
from typing import Any, NamedTuple

from lark import Lark, Token, Tree, UnexpectedInput

from regdiag.errors import LimitError, UserError
from regdiag.language.syntax import Call, Dot, Name, Node, Number, Operation, Prefix, Text, Truth
from regdiag.phrasing import quoted

MAX_LENGTH = 100_000
MAX_NESTING = 100

# Anything outside ASCII counts as a letter, except the signs that word processors put in place of operators and quotes.
_LETTER = r"[^\x00-\x40\x5b-\x5e\x60\x7b-\xa0\s−–—×÷“”‘’˜∼≤≥≠]"
_PLAIN_NAME = rf"(?:{_LETTER}|\.(?![0-9]))(?:{_LETTER}|[0-9.])*"
_TRUTHS = {"TRUE": True, "FALSE": False, "True": True, "False": False}

_GRAMMAR = r"""
formula: either TILDE either
expression: either
equations: equation (COMMA equation)*
equation: sum ((EQUALS | SAME) sum)*

?either: both (OR both)*
?both: negation (AND negation)*
?negation: NOT negation -> prefix
    | comparison
?comparison: sum ((COMPARE | SAME) sum)?
?sum: product (SIGN product)*
?product: interaction (TIMES interaction)*
?interaction: signed (COLON signed)*
?signed: SIGN signed -> prefix
    | power
?power: atom (POWER signed)?
?atom: NUMBER -> number
    | STRING -> text
    | (NAME | BACKTICKED) -> name
    | NAME OPEN (argument (COMMA argument)*)? CLOSE -> call
    | OPEN either CLOSE -> group
argument: (NAME EQUALS)? either

TILDE: "~"
COMMA: ","
COLON: ":"
OPEN: "("
CLOSE: ")"
OR: /\|\|?/
AND: /&&?/
NOT: /!(?!=)/
SAME: "=="
EQUALS: /=(?!=)/
COMPARE: /!=|[<>]=?/
SIGN: /[-+]/
TIMES: /\*(?!\*)|\//
POWER: /\^|\*\*/
NUMBER: /(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?/
STRING: /"[^"]*"|'[^']*'/
BACKTICKED: /`(?:[^`]|``)+`/
NAME: /NAME_PATTERN/
%ignore /\s+/
"""


def parse_formula(text: str, what: str = "The formula") -> tuple[Node, Node]:
    if "~" not in text:
        raise UserError(f"{what} {quoted(text)} has no '~'. Write it as 'y ~ a + b', in quotes.")
    response, _, right_side = _parse(text, "formula", what).children
    builder = _Builder(text, what)
    return builder.build(response).node, builder.build(right_side).node


def parse_expression(text: str, what: str) -> Node:
    return _Builder(text, what).build(_parse(text, "expression", what).children[0]).node


def parse_equations(text: str, what: str) -> list[list[Node]]:
    """The sides of each equation in a comma list."""
    builder = _Builder(text, what)
    equations = _parse(text, "equations", what).children[::2]
    return [[builder.build(side).node for side in equation.children[::2]] for equation in equations]


def spell_name(column: str) -> str:
    """A column's name as a formula needs it."""
    plain = re.fullmatch(_PLAIN_NAME, column) and column not in (".", *_TRUTHS)
    return column if plain else f"`{column.replace('`', '``')}`"


@functools.cache
def _parser(start: str) -> Lark:
    # lark would turn the \x escapes into the characters themselves, some of which mean something in a class.
    pattern = re.sub(r"\\x(5b|5e)", lambda escape: "\\" + chr(int(escape[1], 16)), _PLAIN_NAME)
    grammar = _GRAMMAR.replace("NAME_PATTERN", pattern)
    return Lark(grammar, parser="lalr", lexer="basic", start=start)


def _parse(text: str, start: str, what: str) -> Any:
    if len(text) > MAX_LENGTH:
        raise LimitError(
            f"{what} has {len(text):,} characters; the limit is {MAX_LENGTH:,}. '.' stands for all columns."
        )
    try:
        return _parser(start).parse(text)
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        raise UserError(_explain(text, len(text) if ended else error.pos_in_stream or 0, what)) from None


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
    elif re.match(r"%in%|in\b", rest):
        hint = "Test each value by itself, as in 'x == 1 | x == 2'."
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


class _Built(NamedTuple):
    node: Node
    start: int
    end: int


class _Builder:
    def __init__(self, source: str, what: str) -> None:
        self._source = source
        self._what = what

    def build(self, tree: Tree[Token], nesting: int = 0) -> _Built:
        parts: list[Any] = tree.children
        nesting += tree.data in ("group", "call", "prefix", "power")
        if nesting > MAX_NESTING:
            raise LimitError(f"{self._what} is nested too deeply; the limit is {MAX_NESTING} levels.")
        if tree.data in ("number", "text", "name"):
            return _Built(_leaf(parts[0]), parts[0].start_pos, parts[0].end_pos)
        if tree.data == "group":
            return _Built(self.build(parts[1], nesting).node, parts[0].start_pos, parts[2].end_pos)
        if tree.data == "prefix":
            operand = self.build(parts[1], nesting)
            return self._made(Prefix, parts[0].start_pos, operand.end, str(parts[0]), operand.node)
        if tree.data == "call":
            given = [argument.children for argument in parts[2:-1:2]]
            arguments = tuple(self.build(argument[-1], nesting).node for argument in given)
            keywords = tuple(str(argument[0]) if len(argument) > 1 else "" for argument in given)
            return self._made(Call, parts[0].start_pos, parts[-1].end_pos, str(parts[0]), arguments, keywords)
        operands = [self.build(operand, nesting) for operand in parts[::2]]
        operators = tuple({"**": "^", "&&": "&", "||": "|"}.get(operator, str(operator)) for operator in parts[1::2])
        nodes = tuple(operand.node for operand in operands)
        return self._made(Operation, operands[0].start, operands[-1].end, operators, nodes)

    def _made(self, kind: type[Node], start: int, end: int, *contents: Any) -> _Built:
        return _Built(kind(self._source[start:end], *contents), start, end)


def _leaf(token: Token) -> Node:
    text = str(token)
    if token.type == "NUMBER":
        return Number(text, float(text))
    if token.type == "STRING":
        return Text(text, unicodedata.normalize("NFC", text[1:-1].strip()))
    if token.type == "BACKTICKED":
        return Name(text, text[1:-1].replace("``", "`"))
    if text in _TRUTHS:
        return Truth(text, _TRUTHS[text])
    return Dot(text) if text == "." else Name(text, text)
