"""Linear equations in a model's coefficients, for hypotheses and restrictions."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from regdiag.errors import UserError, did_you_mean
from regdiag.language.binding import Binder
from regdiag.language.evaluate import Scope, evaluate
from regdiag.language.functions import ELEMENTARY, standard_name
from regdiag.language.kinds import kind_of, require_number
from regdiag.language.parser import parse_equations, parse_expression
from regdiag.language.syntax import Call, Name, Node, Number, Operation, Prefix, names_in, walk
from regdiag.numerics.arrays import Floats
from regdiag.sources.frame import Frame, Kind

_TOKEN = re.compile(r"`[^`]*`|[0-9.]+[eE][-+]?[0-9]+|[\w.]+(?:\[[^\]]*\])?|.", re.DOTALL)
_LARGEST = 1e50  # squares must neither underflow nor overflow


def linear_equations(
    text: str, names: Sequence[str], option: str, terms: Mapping[str, Sequence[int]] | None = None
) -> tuple[Floats, Floats]:
    """R and r of Rβ = r. 'a = b = 0' is two equations, and a side that stands alone equals zero.

    `terms` has the coefficients of each whole term that may be set to zero by its name.
    """
    rows: list[Floats] = []
    whole = {label: columns for label, columns in (terms or {}).items() if label not in names}
    for sides in parse_equations(_quote_names(text, [*names, *whole], option), option):
        if named := [name for name in names_in(*sides) if name in whole]:
            if [side for side in sides if side != Number("", 0)] != [Name("", named[0])]:
                raise UserError(
                    f"{option}: {named[0]} is a whole term, and can only be set to zero, by itself. "
                    f"Otherwise name a coefficient, such as '{names[whole[named[0]][0]]}'."
                )
            rows += list(np.eye(len(names) + 1)[list(whole[named[0]])])
            continue
        forms = [_linear_form(side, names, option) for side in sides]
        with np.errstate(all="ignore"):
            rows += [left - right for left, right in pairwise(forms)] or forms
    table = np.array(rows)
    if not np.isfinite(table).all():
        raise UserError(f"{option} '{text}' holds a number that is infinite or undefined.")
    sizes = np.abs(table[:, :-1][table[:, :-1] != 0])
    if ((sizes > _LARGEST) | (sizes < 1 / _LARGEST)).any():
        raise UserError(f"{option} '{text}' has a multiplier outside {1 / _LARGEST:g} to {_LARGEST:g}. Rescale it.")
    if not table[:, :-1].any(axis=1).all():
        raise UserError(f"Each equation of {option} must involve a coefficient, as in '{names[-1]} = 0'.")
    return table[:, :-1], -table[:, -1]


def function_of_coefficients(text: str, names: Sequence[str], option: str) -> tuple[Node, dict[str, int]]:
    """Any arithmetic on the printed names, bound with those as its parameters, and the coefficient that each is."""
    tree = parse_expression(_quote_names(text, names, option), option)
    for node in walk(tree):
        if isinstance(node, Call) and standard_name(node.function) not in (*ELEMENTARY, "pmin", "pmax"):
            typed = node.text.replace("`", "")
            raise UserError(f"{option}: the model has no coefficient '{typed}'.{did_you_mean(typed, names)}")
    typed_names = [name for name in names_in(tree) if name != "pi" or "pi" in names]
    if not typed_names:
        raise UserError(f"{option} must involve a coefficient, as in 'double = 2 * {names[-1]}'.")
    places = {name: coefficient_index(name, names, option) for name in typed_names}
    function = Binder(has_column=lambda _: False, parameters=places).bind(tree)
    if kind_of(function, {}) is not Kind.NUMBER:
        raise UserError(f"{option} needs arithmetic on the coefficients, which '{text.strip()}' is not.")
    return function, places


def coefficient_index(typed: str, names: Sequence[str], option: str) -> int:
    """The coefficient with this printed name. Spaces, backticks and then case matter only if they must."""
    for simplify in (str, _squeezed, lambda name: _squeezed(name).casefold()):
        found = [index for index, name in enumerate(names) if simplify(name) == simplify(typed)]
        if len(found) == 1:
            return found[0]
    raise UserError(f"{option}: the model has no coefficient '{typed}'.{did_you_mean(typed, names)}")


def _squeezed(name: str) -> str:
    return re.sub(r"[\s`]", "", name)


def _quote_names(text: str, names: Sequence[str], option: str) -> str:
    """Put backticks round each printed name, since `x:g[a]` and `I(x^2)` would otherwise be parsed."""
    compound = sorted((name for name in names if not re.fullmatch(r"[\w.]+", name)), key=len, reverse=True)
    pieces, place = [], 0
    while token := _TOKEN.match(text, place):
        candidates = (name for name in compound if name[0] == text[place])
        matches = ((name, _loosely(name).match(text, place)) for name in candidates)
        name, match = next(((name, match) for name, match in matches if match), ("", token))
        if not name and "[" in token[0][1:] and token[0][0] != "`":
            name = names[coefficient_index(token[0], names, option)]
        pieces.append(f"`{name.replace('`', '``')}`" if name else token[0])
        place = match.end()
    return "".join(pieces)


def _loosely(name: str) -> re.Pattern[str]:
    """Matches the name however it is spaced, except within a level's brackets."""
    parts = re.findall(r"\[.*?\]|[\w.]+|\S", name, re.DOTALL)
    return re.compile(r"\s*".join(map(re.escape, parts)) + r"(?![\w.\[])")


def _linear_form(node: Node, names: Sequence[str], option: str) -> Floats:
    """The multiplier of each coefficient, and last the constant."""
    form = np.zeros(len(names) + 1)
    if isinstance(node, Name) and (node.name != "pi" or "pi" in names):
        form[coefficient_index(node.name, names, option)] = 1
        return form
    if not set(names_in(node)) - ({"pi"} - set(names)):
        constant = Binder(has_column=lambda _: False).bind(node)
        require_number(constant, {}, f"Each side of {option}")
        form[-1] = evaluate(constant, Scope(Frame({}, np.ones(1, dtype=np.int64))))[0]
        return form
    if isinstance(node, Prefix) and node.operator in "+-":
        return _linear_form(node.operand, names, option) * (-1 if node.operator == "-" else 1)
    if not isinstance(node, Operation):
        raise _not_linear(node, names, option)
    left = _linear_form(node.operands[0], names, option)
    for operator, operand in zip(node.operators, node.operands[1:], strict=True):
        right = _linear_form(operand, names, option)
        with np.errstate(all="ignore"):
            if operator in "+-":
                left = left + right if operator == "+" else left - right
            elif operator in "*/" and not right[:-1].any():
                left = left * right[-1] if operator == "*" else left / right[-1]
            elif operator == "*" and not left[:-1].any():
                left = right * left[-1]
            else:
                raise _not_linear(node, names, option)
    return left


def _not_linear(node: Node, names: Sequence[str], option: str) -> UserError:
    typed = node.text.replace("`", "")
    return UserError(f"{option}: '{typed}' is not a coefficient, or linear in them.{did_you_mean(typed, names)}")
