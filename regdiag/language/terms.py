"""R's term algebra: what + - : * / ^ and . mean on the right of a formula."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TypeAlias

from msgspec import Struct

from regdiag.errors import LimitError, UserError
from regdiag.language.syntax import Call, Dot, Name, Node, Number, Operation, Prefix, Text, Truth

MAX_COLUMNS = 2_000
_MAX_UNPRUNED_TERMS = 10 * MAX_COLUMNS  # a later '-' may still take some away

Term: TypeAlias = tuple[Node, ...]
"""The variables that are multiplied, in the order in which the formula first names them."""


class Terms(Struct, frozen=True, dict=True):
    terms: tuple[Term, ...]
    """In R's order: main effects, then pairs, and so on."""
    as_typed: tuple[Term, ...]
    intercept: bool
    offsets: tuple[Node, ...]
    removed_in_vain: tuple[Term, ...]

    @cached_property
    def variables(self) -> list[Node]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))


def label(term: Term) -> str:
    return ":".join(variable.text for variable in term)


def expand(right_side: Node, dot: Sequence[Node] = ()) -> Terms:
    algebra = _Algebra(dot)
    typed = algebra.terms_of(right_side, adding=True)
    if len(typed) > MAX_COLUMNS:
        raise _too_many()
    terms = [algebra.variables_of(bits) for bits in typed]
    offsets = [term for term in terms if any(map(_is_offset, term))]
    if mixed := [term for term in offsets if len(term) > 1]:
        raise UserError(f"An offset cannot be part of an interaction, as in {label(mixed[0])}.")
    terms = [term for term in terms if term not in offsets]
    return Terms(
        tuple(sorted(terms, key=len)),
        tuple(terms),
        algebra.intercept,
        tuple(term[0] for term in offsets),
        tuple(map(algebra.variables_of, algebra.removed_in_vain)),
    )


def _is_offset(variable: Node) -> bool:
    return isinstance(variable, Call) and variable.function == "offset"


def _lags(lagged: Node, steps: Operation) -> list[Node]:
    """The terms of lag(x, 1:4). Lag 0 is x itself."""
    ends = [end.value for end in steps.operands if isinstance(end, Number)]
    if not all(end.is_integer() for end in ends):
        raise UserError(f"The range of lags {steps.text} must run between two whole numbers, as in 1:4.")
    if max(ends) - min(ends) > MAX_COLUMNS:
        raise _too_many()
    itself = lagged if isinstance(lagged, Name | Call) else Call(f"I({lagged.text})", "I", (lagged,), ("",))
    return [
        Call(f"lag({lagged.text}, {k})", "lag", (lagged, Number(str(k), float(k))), ("", "")) if k else itself
        for k in range(int(min(ends)), int(max(ends)) + 1)
    ]


def _too_many() -> LimitError:
    return LimitError(f"The formula has more terms than the limit of {MAX_COLUMNS:,} design columns.")


def _distinct(terms: Iterable[int]) -> dict[int, None]:
    found: dict[int, None] = {}
    for term in terms:
        found[term] = None
        if len(found) > _MAX_UNPRUNED_TERMS:
            raise _too_many()
    return found


class _Algebra:
    """A term is a set of bits, one for each variable, and a dict serves as an ordered set of terms."""

    def __init__(self, dot: Sequence[Node]) -> None:
        self._dot = dot
        self._bits: dict[Node, int] = {}
        self.intercept = True
        self.removed_in_vain: list[int] = []

    def variables_of(self, term: int) -> Term:
        known, found = list(self._bits), []
        while term:
            found.append(known[(lowest := term & -term).bit_length() - 1])
            term ^= lowest
        return tuple(found)

    def terms_of(self, node: Node, adding: bool) -> dict[int, None]:
        match node:
            case Number(value=0 | 1):
                self.intercept = adding == bool(node.value)
                return {}
            case Dot():
                return _distinct(map(self._bit, self._dot))
            case Prefix(operator="+"):
                return self.terms_of(node.operand, adding)
            case Prefix(operator="-"):
                self.removed_in_vain += self.terms_of(node.operand, not adding)
                return {}
            case Operation(operators=("^",), operands=(base, exponent)):
                return self._power(node, self.terms_of(base, adding), exponent)
            case Operation() if node.operators[0] in "+-*/:":
                return self._combine(node, adding)
            case Call(
                function="lag", arguments=(lagged, Operation(operators=(":",), operands=(Number(), Number())) as steps)
            ):
                return _distinct(map(self._bit, _lags(lagged, steps)))
            case Number() | Text() | Truth():
                raise UserError(f"{node.text} is not a term. Name a column, in `backticks` if need be, or use I(…).")
            case Operation() | Prefix():
                raise UserError(f"'{node.text}' is not a term. For a condition write I({node.text}).")
        return {self._bit(node): None}

    def _bit(self, variable: Node) -> int:
        if len(self._bits) > _MAX_UNPRUNED_TERMS:
            raise _too_many()
        return self._bits.setdefault(variable, 1 << len(self._bits))

    def _combine(self, node: Operation, adding: bool) -> dict[int, None]:
        left = self.terms_of(node.operands[0], adding)
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            right = self.terms_of(operand, adding != (operator == "-"))
            if operator == "+":
                left |= right
            elif operator == "-":
                self.removed_in_vain += [term for term in right if term not in left] if len(right) == 1 else []
                for term in right:
                    left.pop(term, None)
            elif not (left and right) or (len(left) == 1 and left == right):
                arithmetic = node.text.replace(":", "*")
                raise UserError(f"In a formula, '{node.text}' is not arithmetic. For that, write I({arithmetic}).")
            elif operator == "/":
                outer = sum(bit for bit in self._bits.values() if any(term & bit for term in left))
                left |= _distinct(outer | term for term in right)
            elif len(left) * len(right) > MAX_COLUMNS**2:
                raise _too_many()
            else:
                products = _distinct(first | second for first in left for second in right)
                left = products if operator == ":" else left | right | products
        return left

    def _power(self, node: Node, base: dict[int, None], exponent: Node) -> dict[int, None]:
        if len(base) < 2:
            raise UserError(f"In a formula, '{node.text}' is not a power. For that, write I({node.text}).")
        if not (isinstance(exponent, Number) and exponent.value >= 1 and exponent.value.is_integer()):
            raise UserError(f"The order of '{node.text}' must be a whole number. For a power, write I({node.text}).")
        terms = base
        for _ in range(int(min(exponent.value, len(base))) - 1):
            terms = _distinct(first | second for first in base for second in terms)
        return terms
