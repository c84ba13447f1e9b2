"""What the checks of a policy share."""

from regdiag.design.policy import Policy
from regdiag.numerics.arrays import Bools
from regdiag.numerics.ols import cells_of
from regdiag.sources.frame import Field
from regdiag.verdicts.case import Case
from regdiag.verdicts.variables import columns_in


def policies_in_focus(case: Case) -> list[tuple[Policy, Bools]]:
    """Each with the effects that rest on it."""
    found = []
    for policy in case.residuals.policies:
        columns = frozenset().union(*map(columns_in, policy.term.variables))
        if (effects := case.question.involving(columns)).any():
            found.append((policy, effects))
    return found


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
