"""Ties names to columns and parameters, checks calls, and turns lags into references to shifted columns."""

import math
import re
from collections.abc import Callable, Collection

from msgspec import Struct

from regdiag.errors import LimitError, UserError, did_you_mean
from regdiag.language.calendar import CALENDAR
from regdiag.language.functions import SIGNATURES, TAKE_MISSING, TRANSFORMS, VARIADIC, standard_name
from regdiag.language.syntax import (
    COMPARISONS,
    Call,
    ColumnRef,
    Date,
    Dot,
    Name,
    Node,
    Number,
    Operation,
    Parameter,
    Prefix,
    Text,
    Truth,
    calls,
    number,
    walk,
)
from regdiag.language.terms import MAX_COLUMNS
from regdiag.language.vectors import INFINITIES, as_comparisons, bins, constant
from regdiag.mentions import option
from regdiag.records import replace
from regdiag.sources.cells.times import parse_time
from regdiag.sources.cells.typed_times import ZONE
from regdiag.sources.frame import PERIOD, Field, Role

CONSTANTS = {"pi": math.pi, "np.pi": math.pi, **dict.fromkeys(INFINITIES, math.inf)}

_FULL_DATE = r"\d{1,4}([-./ ])\w{1,9}\1\d{1,4}\b"
_UNQUOTED_DATE = r"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{4}"
_PLAIN_NUMBER = r"[-+]?[\d,]*\.?\d*([eE][-+]?\d+)?"
_FROM_DATA_ALONE = (*TRANSFORMS, "factor", "cut", "addNA")
_MAX_DIFFERENCES = 8  # each one doubles the expression


class Binder(Struct, frozen=True):
    has_column: Callable[[str], bool]
    time: str | None = None
    day_order: str | None = None
    parameters: Collection[str] = ()
    folds_case: bool = False

    def bind(self, node: Node, role: Role = Role.NUMBER, lag: int = 0) -> Node:
        """`role` is how a column is to be read if it alone makes up the expression."""
        match node:
            case Name(name=name) if name in self.parameters:
                return Parameter(node.text, name)
            case Name(name=name) if name in CONSTANTS and not self.has_column(name):
                return Number(node.text, CONSTANTS[name])
            case Name(name=name):
                as_time = name == self.time and role not in (Role.CATEGORY, Role.DATE)
                # Advice is spelt from these texts, and without its lag it would name another column.
                text = f"lag({node.text}{f', {lag}' * (lag > 1)})" if lag else node.text
                return ColumnRef(text, Field(name, Role.TIME if as_time else role, lag))
            case Text():
                return replace(node, ignores_case=self.folds_case)
            case Dot():
                raise UserError("'.' stands for the other columns only among a formula's terms, not in arithmetic.")
            case Prefix():
                return replace(node, operand=self.bind(node.operand, lag=lag))
            case Operation() if ":" in node.operators:
                raise UserError(f"':' is not arithmetic, as in '{node.text}'. To multiply, write '*'.")
            case Operation() if "%in%" in node.operators:
                return self.bind(as_comparisons(node), lag=lag)
            case Operation() if node.operators[0] in COMPARISONS:
                return self._comparison(node, lag)
            case Operation():
                return replace(node, operands=tuple(self.bind(operand, lag=lag) for operand in node.operands))
            case Call():
                return self._call(_with_keywords(node), role, lag)
        return node

    def _comparison(self, node: Operation, lag: int) -> Node:
        ordered = node.operators[0] not in ("==", "!=")
        literal = next((side for side in node.operands if isinstance(side, Text)), None)
        if bare := next((side.text for side in node.operands if re.fullmatch(_UNQUOTED_DATE, side.text)), None):
            raise UserError(f"In '{node.text}', {bare} is arithmetic. For the date, write \"{bare}\" in quotes.")
        if literal is None:
            numeric = ordered or any(isinstance(side, Number | Truth) for side in node.operands)
            role = Role.NUMBER if numeric else Role.VALUE
            names = [side.name for side in node.operands if isinstance(side, Name) and side.name not in self.parameters]
            if len(names) == 2 and (ordered or self.time in names):  # two columns, which may hold dates
                role = Role.TIME
            return replace(node, operands=tuple(self.bind(side, role, lag) for side in node.operands))
        on_time = any(isinstance(side, Name) and side.name == self.time for side in node.operands)
        may_be_time = ordered or on_time or re.match(_FULL_DATE, literal.value)
        moment = parse_time(literal.value, self.day_order) if may_be_time else None
        if moment is None and (ordered or on_time):
            raise UserError(f"In '{node.text}', {literal.text} is not a number or a date such as \"2020-12-31\".")
        if moment is None:
            return replace(node, operands=tuple(self.bind(side, Role.CATEGORY, lag) for side in node.operands))
        kind = number if re.fullmatch(_PLAIN_NUMBER, literal.value) else Date
        sides = [kind(side.text, moment) if side is literal else side for side in node.operands]
        role = Role.DATE if kind is Date and not re.search(ZONE, literal.value) else Role.TIME
        return replace(node, operands=tuple(self.bind(side, role, lag) for side in sides))

    def _call(self, call: Call, role: Role, lag: int) -> Node:
        if call.function in ("lag", "diff", "trend", "season") and self.time is None:
            raise UserError(f"{call.text} needs the rows' order. Add {option('time', placeholder='COLUMN')}.")
        if call.function == "trend":
            return ColumnRef(call.text, PERIOD._replace(lag=lag))
        first = call.arguments[0]
        if call.function == "season":
            whole_number(call, "k", least=2, default=2)
            return Call(call.text, "season", (first, ColumnRef("trend()", PERIOD._replace(lag=lag))), ("k", "x"))
        if call.function in CALENDAR:
            return replace(call, arguments=(self.bind(first, Role.DATE, lag),))
        if call.function == "lag":
            if isinstance(steps := call.argument("k"), Operation) and ":" in steps.operators:
                raise UserError(
                    f"In {call.text}, a range of lags runs between two whole numbers and makes several terms, "
                    "so it cannot be part of an expression."
                )
            shifted = self.bind(first, role, lag + whole_number(call, "k", least=0, most=10**9, default=1))
            return Call(call.text, "I", (shifted,), ("x",))
        if call.function == "diff":
            if sum(isinstance(node, Call) and node.function == "diff" for node in walk(call)) > _MAX_DIFFERENCES:
                raise LimitError(f"diff() is nested more than {_MAX_DIFFERENCES} deep.")
            earlier = lag + whole_number(call, "k", least=1, most=10**9, default=1)
            return Operation(call.text, ("-",), (self.bind(first, lag=lag), self.bind(first, lag=earlier)))
        if call.function in ("poly", "bs", "ns"):
            keyword = "degree" if call.function == "poly" else "df"
            whole_number(call, keyword, least=3 if call.function == "bs" else 1, most=MAX_COLUMNS, default=3)
        if not isinstance(call.argument("raw"), Truth | None):
            raise UserError(f"In {call.text}, raw must be TRUE or FALSE.")
        if call.argument("ref"):
            if not (level := constant(call.argument("ref"))):
                raise UserError(f'In {call.text}, put the level in quotes, as in ref="south".')
            call = replace(call, arguments=(first, level))
        if call.function == "addNA" and isinstance(first, Call) and standard_name(first.function) == "factor":
            factor = _with_keywords(first)
            inside = replace(call, arguments=factor.arguments[:1])
            return self._call(replace(factor, text=call.text, arguments=(inside, *factor.arguments[1:])), role, lag)
        if call.function == "cut":
            call = bins(call, first)
        roles = _argument_roles(call, role)
        arguments = [
            self.bind(argument, roles.get(keyword, Role.NUMBER), lag)
            for keyword, argument in zip(call.keywords, call.arguments, strict=True)
        ]
        if call.function in _FROM_DATA_ALONE and any(isinstance(node, Parameter) for node in walk(arguments[0])):
            raise UserError(f"{call.text} is learnt from the data alone, so it cannot hold a parameter.")
        bound = replace(call, arguments=tuple(arguments))
        decides_rows = call.function in (*TAKE_MISSING, "cut") or (call.function == "ifelse" and calls(first, "is.na"))
        if decides_rows and calls(bound, *TRANSFORMS):
            raise UserError(
                f"{call.text} decides which rows are used, so it cannot hold a function that is learnt from them. "
                "Use plain numbers, or put that function outside, as in scale(coalesce(x, 0))."
            )
        return bound


def _argument_roles(call: Call, role: Role) -> dict[str, Role]:
    """By keyword, for the arguments that need not be numbers. `role` is that of the whole call."""
    match call.function:
        case "I":
            return {"x": role}
        case "ifelse":
            return {"yes": role, "no": role}
        case "factor" | "addNA":
            return {"x": Role.CATEGORY}
        case "is.na":
            return {"x": Role.VALUE}
        case "coalesce" if not isinstance(last := constant(call.arguments[-1]), Number):
            return dict.fromkeys("xy", Role.CATEGORY if isinstance(last, Text) else role)
    return {}


def check_calls(node: Node) -> None:
    """Refuse an unknown function or a wrong argument, which needs no data."""
    if isinstance(node, Operation) and "%in%" in node.operators:
        node = as_comparisons(node)
    elif isinstance(node, Call) and (node := _with_keywords(node)).function == "cut":
        node = bins(node, node.arguments[0])
    for child in node.children:
        check_calls(child)


def whole_number(call: Call, keyword: str, *, least: int = 0, most: int = MAX_COLUMNS, default: int) -> int:
    argument = call.argument(keyword)
    if argument is None:
        return default
    if not (isinstance(argument, Number) and argument.value.is_integer() and least <= argument.value <= most):
        raise UserError(f"In {call.text}, {keyword} must be a whole number from {least} to {most:,}.")
    return int(argument.value)


def _with_keywords(call: Call) -> Call:
    """The call under its standard name, with every argument named and in the signature's order."""
    function = standard_name(call.function)
    if function == "c":
        raise UserError(f"{call.text} is a list, which belongs after %in% or in cut(). For categories, write C(x).")
    if function not in SIGNATURES:
        is_spline = "spline" in function or function in ("s", "rcs", "cr")  # as mgcv, rms and patsy have them
        advice = " For a spline, write ns(x, df=3)." if is_spline else did_you_mean(function, SIGNATURES)
        raise UserError(f"There is no function '{call.function}'.{advice}")
    if function in VARIADIC and len(call.arguments) > 2 and not any(call.keywords):
        return Call(call.text, function, call.arguments, ("x",) * len(call.arguments))
    signature = SIGNATURES[function]
    allowed = signature.required + signature.optional
    free = iter([keyword for keyword in allowed if keyword not in call.keywords])
    given = {keyword or next(free, ""): node for keyword, node in zip(call.keywords, call.arguments, strict=True)}
    if len(given) < len(call.arguments) or not set(signature.required) <= set(given) <= set(allowed):
        usage = ", ".join([*signature.required, *(f"{keyword}=…" for keyword in signature.optional)])
        raise UserError(f"{call.text} has the wrong arguments. Write {call.function}({usage}).")
    keywords = tuple(keyword for keyword in allowed if keyword in given)
    return Call(call.text, function, tuple(given[keyword] for keyword in keywords), keywords)
