"""Treated units that were drifting apart from the others before their policy."""

import numpy as np

from regdiag.design.policy import Policy
from regdiag.diagnostics.panel.pre_trends import before_the_switch, last_columns_wald
from regdiag.engine.plans import all_of, attempt
from regdiag.errors import Undefined
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import infer
from regdiag.estimation.untreated import LEADS
from regdiag.formatting import number, p_clause
from regdiag.language.parser import spell_name
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools
from regdiag.traits import Trait
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change
from regdiag.verdicts.check import Check, Finding, Stage, no_fault, not_checked, worst_of
from regdiag.verdicts.policies import clusters_of, policies_in_focus, time_of, unit_of

_MANY_UNITS = 200  # on each side, beyond which cr2 and cr1 agree


class ParallelTrends(Check):
    """On the untreated rows alone, up to five leads are tested together, and so is one steady drift of the units that
    will switch. Both tests use `cr2`, since `cr1` rejects far too often with ten or twenty treated units. No cure is
    sure, so the effect is unknown, and the checked figures are those with a trend for each unit."""

    assumption, stage, share_of_alpha = "parallel-trends", Stage.DIFFERENCES, 0.4
    needs_residuals, needs_panel = False, True

    def find(self, case: Case, alpha: float) -> Finding | None:
        policies = policies_in_focus(case)
        if policies and not (case.has(Trait.ORDINARY) or case.has(Trait.IMPUTES)):
            return not_checked("the periods before a policy are tested under least squares only")
        return worst_of(_trends(case, policy, effects, alpha / len(policies)) for policy, effects in policies)


def _trends(case: Case, policy: Policy, effects: Bools, alpha: float) -> Finding:
    sample, treated = case.residuals.sample, int(policy.switches.sum())
    is_large = min(treated, policy.unit.count - treated or treated) > _MANY_UNITS
    choice = CovarianceChoice("cluster" if is_large else "cr2", clusters=(clusters_of(case, policy),))
    try:
        untreated = sample.run(before_the_switch(case.rows.fit, policy))
        fits = sample.run(all_of([attempt(untreated.with_leads()), attempt(untreated.with_drift())]), "Testing trends")
        if isinstance(fits[0], Undefined):
            raise fits[0]
    except Undefined as failure:
        return not_checked(f"the trends before {policy.name} have no test, as {failure}")
    tested = [fit for fit in fits if not isinstance(fit, Undefined)]
    p_values = []
    for estimates, width in zip(
        sample.run(untreated.run(all_of([infer(fit, choice) for fit in tested]))), (len(LEADS), 1), strict=False
    ):
        try:
            p_values.append(last_columns_wald(estimates, width).p_value)
        except Undefined:
            p_values.append(np.inf)
    if np.isinf(min(p_values)):
        return not_checked(f"too few clusters have rows before {policy.name} switches on")
    if (p_value := min(p_values) * int(np.isfinite(p_values).sum())) >= case.residuals.alpha:
        return no_fault()
    if np.argmin(p_values):
        drift = float(tested[1].coefficients[-1])
        # The rows after a switch lie, on average, half of all the periods later than those before it.
        bias, seen = drift * len(policy.period_rows) / 2, f"drifting by {number(drift)} a period from the others"
    else:
        bias = float(np.ptp(np.nan_to_num(np.append(tested[0].coefficients[-len(LEADS) :], 0))))
        seen = f"moving by up to {number(bias)} against the others"
    text = f"Before {policy.name}, its units were already {seen} ({p_clause(p_value)})."
    if not (overturns := effects & (abs(bias / policy.timing.coding.step) > case.answers.tolerances)).any():
        return Finding(f"{text} That is too little to matter.", "caution")
    if p_value >= alpha:
        return Finding(f"{text} That may yet be chance.", "caution")
    return Finding(text, overturns=overturns, stand_ins=_with_unit_trends(case, policy), is_unknown=True)


def _with_unit_trends(case: Case, policy: Policy) -> list[Change]:
    """On the time as it stands, or on its count of periods if it is no number."""
    unit, time = ":".join(spell_name(field.name) for field in policy.unit.columns), time_of(case, policy)
    changes = []
    for slope, options in ((spell_name(time), {}), ("trend()", {"unit": unit_of(policy), "time": time})):
        absorb = " + ".join(filter(None, [case.options.absorb, f"{unit}[{slope}]"]))
        label = f"a trend for each {unit}, {option('absorb', absorb)}"
        changes.append(Change(label, options={"absorb": absorb, **options}))
    return changes
