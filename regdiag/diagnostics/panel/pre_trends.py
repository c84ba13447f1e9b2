"""Whether the units that a policy will reach were already drifting apart from the others."""

import numpy as np

from regdiag.design.policy import FEW_UNITS, Policy, find_policies
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import Inapplicable, TestResult
from regdiag.engine.plans import Plan
from regdiag.errors import Undefined
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import infer
from regdiag.estimation.untreated import LEADS, untreated_rows
from regdiag.phrasing import count


def pre_trends(model: FittedModel) -> Plan[TestResult]:
    """Borusyak, Jaravel and Spiess's (2024): the Wald test of up to five leads, fitted to the untreated rows alone."""
    policies = yield from find_policies(model.design)
    if not policies:
        raise Inapplicable("no regressor is a policy: one of 0 and 1 that switches on for good in some units")
    policy, fit = policies[0], model.fit
    if not policy.is_ordered:
        raise Undefined("the periods' labels show no order")
    if (units := int(policy.switches.sum())) <= FEW_UNITS:
        raise Undefined(f"clustered errors are far too small with {count(units, 'treated unit')}")
    untreated = yield from untreated_rows(fit.model, policy.timing, fit.prior_weighting)
    leads = yield from untreated.with_leads()
    estimates = yield from untreated.run(infer(leads, _clustered(model.covariance, policy)))
    tested = np.flatnonzero(leads.basis.kept[-len(LEADS) :]) + len(leads.names) - len(LEADS)
    wald = estimates.test(np.eye(len(leads.names))[tested], np.zeros(len(tested)))
    return TestResult.wald(wald, policy=policy.name, leads=len(tested))


def _clustered(choice: CovarianceChoice, policy: Policy) -> CovarianceChoice:
    """As the model's errors are, or else by unit."""
    if choice.clusters and not choice.declared.resampling:
        return choice
    return CovarianceChoice("cluster", clusters=choice.clusters or policy.unit.columns[:1])
