"""Which terms of a formula are endogenous, and which instruments come from outside it."""

from collections.abc import Sequence

from msgspec import Struct

from regdiag.errors import UserError, did_you_mean
from regdiag.language.syntax import Node, fields_in
from regdiag.language.terms import Term, Terms, label
from regdiag.mentions import option
from regdiag.records import replace


class Instruments(Struct, frozen=True):
    endogenous: tuple[Term, ...]
    """As the formula has them."""
    terms: Terms
    """The formula's exogenous terms, and then the outside instruments."""
    outside: tuple[Term, ...]


def sort_instruments(response: Node, formula: Terms, listed: Terms, offered: Terms) -> Instruments:
    """`listed` and `offered` are the two sides of the option. A control that is also offered is just a control."""
    in_formula = {frozenset(term): term for term in formula.terms}
    if not listed.terms or listed.offsets or offered.offsets:
        raise UserError(f"{option('instrument')} takes endogenous terms ~ outside instruments, as in 'educ ~ nearc4'.")
    for term in listed.terms:
        if frozenset(term) not in in_formula:
            raise UserError(
                f"{option('instrument')} lists {label(term)} as endogenous, but it is not a term of the formula."
                f"{did_you_mean(label(term), map(label, formula.terms))}"
            )
    is_listed = set(map(frozenset, listed.terms))
    endogenous = tuple(term for term in formula.terms if frozenset(term) in is_listed)
    exogenous = tuple(term for term in formula.terms if frozenset(term) not in is_listed)
    for term in endogenous:
        if user := _user_of(term, exogenous):
            raise UserError(
                f"{label(user)} is made from {label(term)}, so it is endogenous too. "
                f"List it on the left of {option('instrument')}, and give it an instrument of its own."
            )
    for term in (*endogenous, (response,)):
        if user := _user_of(term, offered.terms):
            what = "the response" if term == (response,) else "endogenous"
            made_from = "it" if user == term else f"it is made from {label(term)}, which"
            raise UserError(f"{label(user)} cannot be an instrument: {made_from} is {what}.")
    outside = tuple(term for term in offered.terms if frozenset(term) not in in_formula)
    if not outside:
        raise UserError(f"{option('instrument')} needs an instrument that is not a term of the formula.")
    every = (*exogenous, *outside)
    return Instruments(
        endogenous, replace(formula, terms=every, as_typed=every, offsets=(), removed_in_vain=()), outside
    )


def _user_of(term: Term, others: Sequence[Term]) -> Term | None:
    """One of the others, if together they use every column of the term, and not only its lags.

    Sharing some is no fault: a real price and a real income are both divided by the price index.
    """
    latest: dict[str, int] = {}
    for field in fields_in(*term):
        latest[field.name] = min(field.lag, latest.get(field.name, field.lag))
    shared = {other: {(field.name, field.lag) for field in fields_in(*other)} & set(latest.items()) for other in others}
    if not latest or set().union(*shared.values()) != set(latest.items()):
        return None
    return max(others, key=lambda other: len(shared[other]))
