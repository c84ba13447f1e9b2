"""The text of --absorb: terms of labels, each of which may have slopes in brackets, as in fixest."""

import re

from regdiag.errors import UserError
from regdiag.language.parser import parse_expression, spell_name
from regdiag.language.syntax import Call, ColumnRef, Dot, Name, Node
from regdiag.language.terms import Term, expand
from regdiag.mentions import option
from regdiag.sources.frame import Field, Role

_WITH_SLOPES = re.compile(r"(?P<labels>(?:`[^`]*`|[^`+\[\]])+)\[(?P<slopes>(?:`[^`]*`|[^`\[\]])*)\]|`[^`]*`")


def absorbed_terms(text: str) -> dict[Term, tuple[Node, ...]]:
    """Each term, with the expressions on which its levels have slopes. Those are not yet tied to columns."""
    terms: dict[Term, tuple[Node, ...]] = dict.fromkeys(
        _terms(_WITH_SLOPES.sub(lambda found: found["labels"] or found[0], text)), ()
    )
    for found in _WITH_SLOPES.finditer(text):
        for term in _terms(found["labels"]) if found["labels"] else ():
            terms[term] = tuple(dict.fromkeys([*terms.get(term, ()), *_slopes(found["slopes"])]))
    return terms


def _terms(text: str) -> list[Term]:
    def labels(variable: Node) -> Node:
        match variable:
            case Name(name=name) | Call(function="factor" | "C", arguments=(Name(name=name),)):
                return ColumnRef(spell_name(name), Field(name, Role.GROUP))
        raise UserError(f"{option('absorb')} takes columns, as in 'firm + state:year', and {variable.text} is not one.")

    terms = expand(parse_expression(text, option("absorb")), [Dot(".")])
    if not terms.terms or terms.offsets:
        raise UserError(f"{option('absorb')} takes columns, as in 'firm + state:year'.")
    return [tuple(map(labels, term)) for term in terms.as_typed]


def _slopes(text: str) -> tuple[Node, ...]:
    listed = parse_expression(f"slopes({text})", option("absorb")) if text.strip() else None
    if not isinstance(listed, Call) or any(not isinstance(slope, Name | Call) for slope in listed.arguments):
        raise UserError(f"{option('absorb')} takes slopes on numbers, as in 'firm[year]' or 'firm[year, I(year^2)]'.")
    return tuple(listed.arguments)
