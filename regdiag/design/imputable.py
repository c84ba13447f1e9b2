"""The policy that a model names, and the rows for which its untreated ones can stand in."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.design.layout import Layout, named_terms
from regdiag.design.policy import Policy, declared_policy
from regdiag.engine.groups import code_maxima
from regdiag.engine.plans import Plan, all_of
from regdiag.errors import UserError
from regdiag.formatting import listing
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools
from regdiag.sources.frame import Field


def policy_column(layout: Layout, text: str) -> int:
    terms = named_terms(text, layout, option("did"))
    if len(terms) > 1 or terms[0].width > 1:
        names = listing([name for term in terms for name in term.names])
        raise UserError(f"{option('did')} takes one 0/1 column, and {text} makes {names}.")
    return int(layout.slices[layout.terms.index(terms[0])].start)


def named_policy(design: Design) -> Plan[Policy]:
    """It refuses a term that is no policy."""
    text, layout = design.spec.model_text, design.model.layout
    column = policy_column(layout, text.policy or "")
    policy, name = (yield from declared_policy(design, column)), layout.names[column]
    if policy and policy.is_sound:
        return policy
    if policy is None:
        fault = f"{name} is not always 0 or 1. Compare it with its untreated value, as in I({name} > 0) for a dose"
    elif not policy.is_treated.any():
        fault = f"{name} is 0 in every row used"
    elif not policy.period_rows[:, 0].any():
        fault = f"{name} is 1 in every row used, so there are no untreated rows to compare with"
    elif policy.switches_off.any():
        fault = (
            f"{name} switches off again in {text.unit} {listing(policy.names_of(policy.switches_off))}. "
            f"Leave out the rows from then on with {option('where')}"
        )
    elif not policy.switches.any():
        fault = f"no {text.unit} has rows from both before and after {name} switches on"
    else:
        fault = f"{name} switches on everywhere at once, so no {text.time} has untreated rows to compare with"
    raise UserError(f"{option('did')} needs a policy that switches on for good in some units, but {fault}.")


class Imputable(Struct, frozen=True, eq=False):
    """Marks the rows whose level of every absorbed term has an untreated row."""

    fields: Sequence[Field]
    has_untreated: Sequence[Bools]

    @property
    def is_every_row(self) -> bool:
        return all(levels.all() for levels in self.has_untreated)

    def __call__(self, block: Block) -> Bools:
        terms = zip(self.fields, self.has_untreated, strict=True)
        return np.asarray(np.logical_and.reduce([levels[block.frame.columns[field]] for field, levels in terms]))


def imputable_rows(design: Design) -> Plan[Imputable]:
    """For the policy that the model names.

    The estimator refuses a term that is no policy. Where rows are to go, it is refused here, since the rest may be one.
    """
    column = policy_column(design.model.layout, design.spec.model_text.policy or "")
    imputable = yield from rows_imputable_for(design, design.model.layout, column)
    if not imputable.is_every_row:
        yield from named_policy(design)
    return imputable


def rows_imputable_for(design: Design, layout: Layout, column: int) -> Plan[Imputable]:
    """That column of the layout is 0 or 1."""
    fields = [term.field for term in design.effects]

    def has_untreated(field: Field, levels: int) -> Plan[Bools]:
        most = yield from code_maxima(
            lambda block: block.frame.columns[field], lambda block: 1 - layout.matrix(block)[:, column], levels
        )
        return np.asarray(most[:, 0] > 0)

    found = yield from all_of([has_untreated(term.field, term.count) for term in design.effects])
    return Imputable(fields, found)
