"""Groups whose own levels move with a regressor."""

from collections.abc import Sequence

import numpy as np

from regdiag.formatting import listing, number, p_clause
from regdiag.language.parser import spell_name
from regdiag.mentions import option
from regdiag.numerics.arrays import lengths, ratio
from regdiag.traits import Trait
from regdiag.verdicts.additions import NEARLY
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change
from regdiag.verdicts.check import Check, Finding, Stage, in_doubt
from regdiag.verdicts.mundlak import MOST_MEANS, Mundlak, group_means
from regdiag.verdicts.unused import Label
from regdiag.verdicts.variables import Variable

_MOST_TESTED = 10
_ROWS_FOR_A_DUMMY = 30  # with fewer, dummies bias a logit


class GroupLevels(Check):
    """Groups' levels. Mundlak's (1978) test, along each effect: the groups' means of the regressors belong in the
    model. Only the unit of a true panel, or the column of `--random`, is absorbed, and only if every effect varies
    within it. For another label, the finding says what absorbing it would do. A near miss widens the checked
    interval."""

    assumption, stage, share_of_alpha = "form", Stage.MEAN, 0.2

    def find(self, case: Case, alpha: float) -> Finding | None:
        if case.rows.is_series or not case.rows.fit.is_linear:
            return None
        absorbed = {term[0].name for term in case.spec.absorbed if len(term) == 1}
        labels = [label for label in case.residuals.labels if label.name not in absorbed]
        found = [
            found for label in labels if (found := _levels(case, label, alpha / (1 if label.is_unit else len(labels))))
        ]
        return max(found, key=lambda finding: (bool(finding.changes), finding.gain), default=None)


def _levels(case: Case, label: Label, alpha: float) -> Finding | None:
    mundlak = Mundlak.of(case, label)
    if not mundlak or mundlak.p_if_errors_cancel(case.residuals.alpha) is not None:
        return None
    rows, fit, loadings = label.rows, mundlak.fit, case.residuals.loadings_in(label.rows)
    varies = lengths(loadings - group_means(rows, label, loadings)) > 0.05 * lengths(loadings)
    directions = mundlak.directions(loadings)
    directions[:, lengths(directions) < 1e-6 * lengths(loadings)] = 0
    shifts = -fit.residuals @ directions
    sizes = np.nan_to_num(ratio(np.abs(shifts), case.answers.tolerances)) * varies
    largest = [j for j in np.argsort(-sizes)[:_MOST_TESTED].tolist() if sizes[j] > NEARLY]
    tested = min(_MOST_TESTED, int(varies.sum()))
    p_values = {j: tested * mundlak.p_value(directions[:, j]) for j in largest}
    if not p_values or p_values[j := min(p_values, key=p_values.__getitem__)] >= tested * case.residuals.alpha:
        return None
    name, value = case.question.names[j], case.answers.values[j]
    fixed = case.residuals.fixed_within(label)
    lost = [variable.text for variable in fixed if case.question.is_about(variable.node)]
    changes = _absorbing(case, label, fixed) if label.is_unit and not lost else []
    if p_values[j] >= alpha:
        doubt = f"Each {label.name} may have a level of its own, which goes with {name}."
        return in_doubt(doubt, changes[-1 if case.has(Trait.LINK) else 0]) if changes else None
    text = f"Each {label.name} has a level of its own, which goes with {name} ({p_clause(p_values[j])})."
    if changes:
        return Finding(text, changes=changes, gain=np.inf)
    if label.is_unit and (stand_ins := _absorbing(case, label, fixed)):
        cost = f"Absorbing it loses {listing(lost, 3)}, so the cure needs {option('focus', name)}."
        return Finding(f"{text} {cost}", stand_ins=stand_ins, gain=np.inf)
    cost = f", and lose {listing(lost, 3)}" if lost else ""
    would = f"Comparing within each would move it from {number(value)} to about {number(value + shifts[j])}{cost}."
    return Finding(f"{text} {would}", "caution", gain=float(sizes[j]))


def _absorbing(case: Case, label: Label, fixed: Sequence[Variable]) -> list[Change]:
    """The effects take the place of the controls that are fixed. Dummies serve an estimator that cannot absorb."""
    column, replaced = spell_name(label.name), {term.label: () for variable in fixed for term in variable.own_terms}
    absorb = " + ".join(filter(None, [case.options.absorb, column]))
    dropped = {"random": None} if case.spec.random and case.spec.random.name == label.name else {}
    instead = f" in place of {option('random')}" if dropped else ""
    changes = [Change(option("absorb", absorb) + instead, replaced=replaced, options={"absorb": absorb, **dropped})]
    groups = int(label.codes.max()) + 1
    if groups <= MOST_MEANS and (not case.has(Trait.LINK) or case.rows.fit.n >= _ROWS_FOR_A_DUMMY * groups):
        changes.append(Change(f"factor({column}){instead}", [f"factor({column})"], replaced, options=dropped))
    return changes
