"""Functions whose constants are learnt from the rows used, and then frozen: scale, center, poly, bs and ns."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from regdiag.engine.columns import extent
from regdiag.engine.gather import quantiles
from regdiag.engine.plans import Plan, together, total
from regdiag.errors import UserError
from regdiag.language.binding import whole_number
from regdiag.language.functions import TRANSFORMS
from regdiag.language.syntax import Call, Node, Truth
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.numerics.splines import b_splines, natural_splines

Learnt: TypeAlias = Mapping[str, Sequence[float]]
"""Each transform's constants, by `key_of` its call."""

Column: TypeAlias = Callable[[Any], Floats]


def is_transform(node: Node) -> TypeGuard[Call]:
    return isinstance(node, Call) and node.function in TRANSFORMS


def key_of(call: Call) -> str:
    """A call shares its constants with its lags, or diff(scale(x)) would subtract values on two scales."""
    return call.text


def width_of(call: Call, learnt: Learnt) -> int:
    if call.function in ("bs", "ns"):
        return len(learnt[key_of(call)]) + (1 if call.function == "bs" else -1)
    return asked_width(call)


def asked_width(call: Call) -> int:
    """A spline has fewer columns than this if some of its knots coincide."""
    return whole_number(call, "degree" if call.function == "poly" else "df", default=3 if call.function == "bs" else 1)


def learn(call: Call, x: Column, n: int) -> Plan[list[float]]:
    if _is_raw(call):
        return []
    if call.function in ("bs", "ns"):
        return (yield from _learn_knots(call, x, n))
    spread = yield from extent(x)
    rough_mean = float(spread.mean[0])
    mean = rough_mean + float((yield from total(lambda block: (x(block) - rough_mean).sum()))) / n
    if call.function == "center":
        return [mean]
    if spread.low[0] == spread.high[0]:
        raise _constant(call)
    if call.function == "poly":
        return (yield from _learn_recurrence(call, x, n, mean, float(spread.high[0] - spread.low[0])))
    squares = yield from total(lambda block: ((x(block) - mean) ** 2).sum())
    return [mean, float(np.sqrt(squares / (n - 1)))]


def apply_transform(call: Call, x: Floats, learnt: Learnt) -> Floats:
    constants = np.asarray(learnt[key_of(call)], dtype=float)
    if call.function == "center":
        return np.asarray(x - constants[0])
    if call.function == "scale":
        return np.asarray((x - constants[0]) / constants[1])
    if call.function == "poly":
        powers = range(1, asked_width(call) + 1)
        return side_by_side(*([x**power for power in powers] if _is_raw(call) else _polynomials(x, constants)[1:]))
    return b_splines(x, constants) if call.function == "bs" else natural_splines(x, constants)


def _is_raw(call: Call) -> bool:
    return call.argument("raw") == Truth("", True)


def _constant(call: Call) -> UserError:
    return UserError(f"{call.text} is undefined, because {call.arguments[0].text} is the same in every row used.")


def _learn_knots(call: Call, x: Column, n: int) -> Plan[list[float]]:
    """The smallest value, knots at evenly spaced quantiles, and the largest value."""
    interior = asked_width(call) - (3 if call.function == "bs" else 1)
    spread, knots = yield from together(extent(x), quantiles(x, np.linspace(0, 1, interior + 2), n))
    low, high = float(spread.low[0]), float(spread.high[0])
    if low == high:
        raise _constant(call)
    return [low, *(float(knot) for knot in knots if low < knot < high), high]


def _polynomials(x: Floats, constants: Floats) -> list[Floats]:
    """Orthonormal polynomials by their three-term recurrence. The constants are the mean, √n, and then a centre
    (measured from the mean) and a length for each degree."""
    centred, length = x - constants[0], 0.0
    earlier: Floats = np.zeros(len(x))
    polynomials: list[Floats] = [np.full(len(x), 1 / constants[1])]
    for centre, next_length in constants[2:].reshape(-1, 2):
        following = ((centred - centre) * polynomials[-1] - length * earlier) / next_length
        earlier, length = polynomials[-1], next_length
        polynomials.append(following)
    return polynomials


def _learn_recurrence(call: Call, x: Column, n: int, mean: float, span: float) -> Plan[list[float]]:
    """Stieltjes' procedure: one pass for each degree."""
    constants, centre = [mean, float(np.sqrt(n))], 0.0
    for degree in range(1, asked_width(call) + 1):

        def moments(block: Any, unscaled: Floats = np.array([*constants, centre, 1.0])) -> Floats:  # noqa: B008
            squares = _polynomials(x(block), unscaled)[-1] ** 2
            return np.array([squares.sum(), squares @ ((x(block) - mean) / span)])

        square, moment = yield from total(moments)
        constants += [centre, float(np.sqrt(square))]
        if not constants[-1] > 1e-7 * constants[3]:
            raise UserError(f"{call.text} needs more distinct values. The highest degree possible is {degree - 1}.")
        centre = float(moment / square) * span
    return constants
