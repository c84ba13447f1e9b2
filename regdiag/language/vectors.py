"""Constants that are listed with c(): the members of a set, and the breaks and labels of bins."""

import math
from itertools import pairwise

import numpy as np

from regdiag.errors import LimitError, UserError
from regdiag.language.syntax import Call, Cut, Name, Node, Number, Operation, Prefix, Text, Truth, number
from regdiag.language.terms import MAX_COLUMNS
from regdiag.numerics.arrays import Floats
from regdiag.numerics.arrow import Texts, from_numpy, texts

INFINITIES = ("Inf", "np.inf")


def constant(node: Node | None) -> Number | Text | Truth | None:
    """The node as one literal, with any sign taken in."""
    match node:
        case Number() | Text() | Truth():
            return node
        case Name(name=name) if name in INFINITIES:
            return Number(node.text, math.inf)
        case Prefix(operator="+" | "-" as sign) if isinstance(size := constant(node.operand), Number):
            return size if sign == "+" else number(f"-{size.text}", -size.value)
    return None


def members(vector: Node, owner: Node) -> list[Number | Text | Truth]:
    """Of c(…), of a range such as 1:4, or of one constant."""
    match vector:
        case Call(function="c") if not any(vector.keywords):
            return [member for argument in vector.arguments for member in members(argument, owner)]
        case Operation(operators=(":",)):
            match list(map(constant, vector.operands)):
                case [Number(value=first), Number(value=last)] if first.is_integer() and last.is_integer():
                    if abs(last - first) > MAX_COLUMNS:
                        raise LimitError(f"{vector.text} is longer than the limit of {MAX_COLUMNS:,}. Use < and >.")
                    step = 1 if first <= last else -1
                    return [Number(str(value), float(value)) for value in range(int(first), int(last) + step, step)]
    if literal := constant(vector):
        return [literal]
    raise UserError(
        f"In {owner.text}, {vector.text} is not a constant. List numbers or quoted labels, "
        'as in c(0, 18, Inf) or c("a", "b").'
    )


def as_comparisons(membership: Operation) -> Node:
    """x %in% c(a, b) is x == a | x == b, but false where x is missing."""
    subject, vector, *more = membership.operands
    if more or not (listed := members(vector, membership)):
        raise UserError(f"'{membership.text}' needs one set of values, as in x %in% c(1, 2).")
    tests = tuple(Operation(f"{subject.text} == {member.text}", ("==",), (subject, member)) for member in listed)
    either = Operation(membership.text, ("|",) * (len(tests) - 1), tests) if len(tests) > 1 else tests[0]
    return Call(membership.text, "coalesce", (either, Truth("FALSE", False)), ("", ""))


def bins(call: Call, x: Node) -> Cut:
    """The call, whose arguments are named, as bins of x."""
    listed = members(call.arguments[1], call)
    breaks = tuple(member.value for member in listed if isinstance(member, Number))
    if len(breaks) < max(2, len(listed)):
        raise UserError(f"{call.text} needs two or more numbers as its breaks, as in cut(age, c(0, 18, 65, Inf)).")
    for (low, high), (earlier, later) in zip(pairwise(breaks), pairwise(listed), strict=True):
        if low >= high:
            raise UserError(
                f"In {call.text}, the breaks must rise, but {later.text} follows {earlier.text}. "
                "List each once, from the lowest."
            )
    is_right_closed, includes_lowest = _switch(call, "right", True), _switch(call, "include.lowest", False)
    ends = [repr(end + 0.0).removesuffix(".0").replace("inf", "Inf") for end in breaks]
    labels = [f"({low},{high}]" if is_right_closed else f"[{low},{high})" for low, high in pairwise(ends)]
    if includes_lowest:
        outer = 0 if is_right_closed else -1
        labels[outer] = f"[{labels[outer][1:-1]}]"
    if named := call.argument("labels"):
        given = members(named, call)
        if len(given) != len(labels) or any(isinstance(label, Truth) for label in given):
            raise UserError(f"{call.text} needs a label in quotes for each of its {len(labels)} bins.")
        labels = [label.value if isinstance(label, Text) else label.text for label in given]
    return Cut(call.text, "cut", (x,), ("x",), breaks, tuple(labels), is_right_closed, includes_lowest)


def binned(cut: Cut, x: Floats) -> Texts:
    """Each value's label, and null outside the breaks."""
    places = np.searchsorted(cut.breaks, x, "left" if cut.is_right_closed else "right") - 1
    if cut.includes_lowest:
        places[x == cut.breaks[0]], places[x == cut.breaks[-1]] = 0, len(cut.labels) - 1
    return texts(cut.labels).take(from_numpy(places, (places < 0) | (places >= len(cut.labels))))


def _switch(call: Call, keyword: str, default: bool) -> bool:
    if not isinstance(setting := call.argument(keyword) or Truth("", default), Truth):
        raise UserError(f"In {call.text}, {keyword} must be TRUE or FALSE.")
    return setting.value
