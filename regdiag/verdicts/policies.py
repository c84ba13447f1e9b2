"""What the checks of a policy share."""

import numpy as np

from regdiag.design.layout import CodedTerm
from regdiag.design.policy import Policy
from regdiag.language.parser import spell_name
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools
from regdiag.numerics.ols import cells_of
from regdiag.sources.frame import Field
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change
from regdiag.verdicts.variables import columns_in


def policies_in_focus(case: Case) -> list[tuple[Policy, Bools]]:
    """Each with the effects that rest on it."""
    found = []
    for policy in () if case.rows.fit.is_exact else case.residuals.policies:
        columns = frozenset().union(*map(columns_in, policy.term.variables))
        if (effects := case.question.involving(columns)).any():
            found.append((policy, effects))
    return found


def absorbing_dummies(case: Case) -> Change | None:
    """The same model with its widest categories absorbed, if they may be the unit and the period of a policy.

    One of two levels is neither, but says which units are treated or which periods come after.
    """
    in_focus = [v for v in case.variables if case.question.is_about(v.node)]
    dummies = [v for v in case.variables if v.levels[2:] and v.column and v.is_straight and v not in in_focus]
    absorbed, switches = case.rows.absorbed_codes, [v for v in in_focus if v.distinct == 2]
    widest = sorted(dummies, key=lambda variable: -variable.distinct)[: max(0, 2 - len(absorbed))]
    if not (widest and switches) or len(codes := [*absorbed, *(v.values.astype(np.int64) for v in widest)]) < 2:
        return None
    cells, is_on = cells_of(*codes), np.all([v.values == v.values.max() for v in switches], axis=0)
    if np.intersect1d(cells[is_on], cells[~is_on]).size:
        return None
    absorb = " + ".join(filter(None, [case.options.absorb, *(spell_name(v.column[0]) for v in widest if v.column)]))
    return Change(option("absorb", absorb), replaced={v.text: () for v in widest}, options={"absorb": absorb})


def absorbing_the_panel(case: Case) -> Change | None:
    """For a pooled difference in differences, such as treated*after: with the unit and the period in their place."""
    is_switch = (v.distinct == 2 and not case.question.is_control(v.node) for v in case.variables)
    if case.spec.absorbed or not (case.question.has_focus and any(is_switch)):
        return None
    for unit in case.residuals.labels:
        if unit.period and (common := case.residuals.fixed_within(unit.period)):
            fixed = [*common, *case.residuals.fixed_within(unit)]
            stay = [v for v in fixed if any(map(_is_coded_by_its_parts, v.terms))]
            replaced = {term.label: () for v in fixed if v not in stay for term in v.own_terms}
            aliased = [name for v in stay for term in v.own_terms for name in term.names]
            absorb = f"{spell_name(unit.name)} + {spell_name(unit.period.name)}"
            options = {"absorb": absorb, "random": None}
            return Change(option("absorb", absorb), replaced=replaced, options=options, aliases=aliased)
    return None


def _is_coded_by_its_parts(term: CodedTerm) -> bool:
    """Without them in the formula, a product with a category would get a column for the baseline too."""
    return len(term.factors) > 1 and any(factor.levels for factor in term.factors)


def clusters_of(case: Case, policy: Policy) -> Field:
    """The widest clusters that hold whole units, as states hold people. Without any, the units."""
    rows = case.rows
    units = rows.codes(*policy.unit.columns)
    holding = [field for field in case.spec.clusters if cells_of(units, rows.codes(field)).max() == units.max()]
    return min(holding, key=lambda field: rows.codes(field).max(), default=policy.unit.columns[0])


def unit_of(policy: Policy) -> str:
    return ":".join(field.name for field in policy.unit.columns)


def time_of(case: Case, policy: Policy) -> str:
    return case.options.time or policy.period.columns[0].name
